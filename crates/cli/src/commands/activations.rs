use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use tacit_engine::{Engine, Failure};
use tacit_readout::{Features, Pooling, Tap};
use tacit_trajectory::{Json, Trajectory, Warning};

use crate::flags::{DEFAULT_MODEL, RunFlags};
use crate::input::{self, Input};
use crate::{Status, output};

/// Write pooled hidden states, one JSON line a record
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit activations run.json --layers 3,12 --pooling last")]
pub struct Args {
    /// Files of trajectories; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// openai, responses, anthropic, gemini, langchain, sharegpt or otel
    #[arg(long, default_value = "auto")]
    format: tacit_trajectory::Format,
    /// A built-in name, a folder or a hub id
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// Hidden states as transformers numbers them: 0 is the embedding [default: all]
    #[arg(long, value_delimiter = ',')]
    layers: Vec<usize>,
    /// last, mean or both
    #[arg(long, value_delimiter = ',', default_value = "last,mean")]
    pooling: Vec<Pooling>,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Serialize)]
struct Activations {
    id: Json,
    token_ids: Vec<u32>,
    features: Features,
    warnings: Vec<Warning>,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let inputs = input::read_as(self.format, &self.files);
        let model = self.run.open_model(&self.model)?;
        let layers =
            if self.layers.is_empty() { (0..=model.layers()).collect() } else { self.layers };
        let engine = Engine::load(model, &Tap::grid(layers, &self.pooling), &self.run.settings())?;
        let outcomes = input::in_order(inputs.iter().map(|input| read(&engine, input)));
        Ok(output::results(outcomes, true, |activations| output::json_line(&activations))?)
    }
}

async fn read(engine: &Engine, input: &Input) -> Result<Activations, Failure> {
    let (token_ids, warnings) = input.read(|json| engine.tokens(&Trajectory::from_json(json)?))?;
    let features = engine.features(&token_ids).await.map_err(|error| input.failure(error))?;
    Ok(Activations { id: input.id(), token_ids, features, warnings })
}
