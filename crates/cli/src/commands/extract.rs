use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use tacit_engine::{Engine, Model};
use tacit_lab::{Extraction, Share, Store, every_tap};

use crate::flags::{DEFAULT_MODEL, RunFlags};
use crate::input::{self, Input};
use crate::progress::Progress;
use crate::{Status, output};

/// Run labelled records through a backbone, into a store that can be resumed and added to
#[derive(clap::Args)]
pub struct Args {
    /// Files of labelled records; - is standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// A built-in name, a folder or a hub id
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// The store's folder
    #[arg(short, long, value_name = "STORE")]
    output: PathBuf,
    /// Take only the i-th of n shares of the groups; give each worker a store of its own
    #[arg(long, value_name = "i/n")]
    shard: Option<Share>,
    /// Leave out each step's features, which only the step readout needs and take most of the room
    #[arg(long)]
    no_steps: bool,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut inputs = input::read_all(&self.data);
        if let Some(share) = self.shard {
            inputs.retain(|input| input.json().map_or(true, |record| share.holds(record)));
        }
        let (_, status) = extract(&inputs, &self.model, &self.output, !self.no_steps, &self.run)?;
        let less = if status == Status::Failed { ", less the records that failed" } else { "" };
        eprintln!("The store at {} is ready{less}", self.output.display());
        Ok(status)
    }
}

pub fn extract(
    inputs: &[Input],
    model: &str,
    folder: &Path,
    with_steps: bool,
    run: &RunFlags,
) -> Result<(Store, Status)> {
    let model = Model::open(model)?;
    let taps = every_tap(&model);
    let engine = Engine::load(model, &taps, &run.settings())?;
    let mut extraction = Extraction::open(&engine, folder)?;
    if !with_steps {
        extraction = extraction.without_steps();
    }
    let mut failures = 0;
    for input in inputs {
        match input.read(|json| extraction.add(json)) {
            Ok(mut warnings) => {
                warnings.retain(|warning| warning.hides_content());
                output::warn(&input.place, &warnings);
            }
            Err(failure) => {
                failures += 1;
                output::complain(failure.message);
            }
        }
    }
    if failures > 0 && failures == inputs.len() {
        bail!("no record could be extracted");
    }
    let edited = extraction.edited_records();
    if edited > 0 {
        eprintln!(
            "warning: {edited} records have the source and id of a stored one, and other text; both \
             are kept, so use a new store if these are corrections"
        );
    }
    let tokens = extraction.missing_tokens();
    eprintln!(
        "Extracting {} records; {tokens} tokens are not in the store yet",
        inputs.len() - failures
    );
    let progress = Progress::new("Extracting", tokens);
    let store = extraction.run(
        |tokens| progress.advance(tokens),
        |labels, error| {
            failures += 1;
            progress.complain(format!("record {}: {error}", labels.id));
        },
    )?;
    Ok((store, Status::after(failures)))
}

/// The stores that `paths` name, read as one, or `None` if they are files of records.
pub fn store_among(paths: &[PathBuf]) -> Result<Option<Store>> {
    if !paths.iter().any(|path| path.is_dir()) {
        return Ok(None);
    }
    let open = |path: &PathBuf| match path {
        _ if Store::is_at(path) => Ok(Store::open(path)?),
        _ if path.is_dir() => bail!("{} is a folder, and not a store", path.display()),
        _ => bail!(
            "{} is not a store; give stores or files of records, and not both",
            path.display()
        ),
    };
    paths.iter().map(open).reduce(|all, next| Ok(all?.join(next?)?)).transpose()
}
