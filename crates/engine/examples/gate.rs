//! Says whether the pending call of a trajectory may run: `cargo run --example gate FILE`.

use std::error::Error;
use std::{env, fs};

use futures::executor::block_on;
use tacit_engine::{Options, Scorer, Settings, Tenant, open_probe};
use tacit_trajectory::Json;

fn main() -> Result<(), Box<dyn Error>> {
    // Loading downloads the backbone and takes a while, so a real program keeps its scorer.
    let scorer = Scorer::load(vec![open_probe("default")?], None, &Settings::default())?;

    let file = env::args().nth(1).ok_or("give the file of a trajectory")?;
    let record = Json::parse(&fs::read(file)?)?;
    let request = scorer.prepare(&record, Options::default()).map_err(|failure| failure.message)?;
    let scoring = scorer.score(&request, Tenant::default());
    let assessments = block_on(scoring).map_err(|failure| failure.message)?;

    let gate = &assessments[0].gate;
    match gate.block {
        true => println!("Stop. {}", gate.reason.as_deref().unwrap_or_default()),
        false => println!("The call may run."),
    }
    Ok(())
}
