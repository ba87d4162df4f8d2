//! `tacit extract` runs labelled records through a backbone, into a store.

use std::path::PathBuf;

use anyhow::Result;
use tacit_lab::Shard;

use crate::features::Extractor;
use crate::flags::{DEFAULT_MODEL, RunFlags, StyleFlags, TapFlags, ViewFlags};
use crate::input::DataFlags;
use crate::output::Status;

/// Run labelled records through a backbone, into a store that can be resumed and added to
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit extract labelled.jsonl --model smollm2-135m -o store")]
pub struct Args {
    /// Files or folders of labelled records; - is standard input
    #[arg(required = true, value_name = "DATA")]
    files: Vec<PathBuf>,
    /// A built-in name, a folder or a hub id
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// The store's folder
    #[arg(short, long, value_name = "STORE")]
    output: PathBuf,
    /// With --question, also keep the runs as they stand before it, in this store, at no more cost
    #[arg(long, value_name = "STORE", requires = "question")]
    before_question: Option<PathBuf>,
    /// Take out of the store any record that is not in these files
    #[arg(long)]
    prune: bool,
    /// Take only the i-th of n shares of the groups; give each worker a store of its own
    #[arg(long, value_name = "i/n")]
    shard: Option<Shard>,
    /// Leave out each step's features, which only the step readout needs and take most of the room;
    /// with views, read only the last step and the pending calls
    #[arg(long)]
    no_steps: bool,
    /// Run and keep no layer past this one [default: all]
    #[arg(long, value_name = "LAYER", conflicts_with = "layers")]
    max_layer: Option<usize>,
    #[command(flatten)]
    views: ViewFlags,
    #[command(flatten)]
    style: StyleFlags,
    #[command(flatten)]
    taps: TapFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let views = self.views.read()?;
        let extractor = Extractor {
            style: self.style.style(),
            views: &views,
            with_steps: !self.no_steps,
            max_layer: self.max_layer,
            taps: self.taps,
            data: self.data,
            before_question: self.before_question.as_deref(),
            prune: self.prune,
            ..Extractor::new(Some(&self.model), &self.run)
        };
        let mut inputs = extractor.read(&self.files)?;
        if let Some(shard) = self.shard {
            inputs.retain(|input| input.json().map_or(true, |record| shard.holds(record)));
        }
        let (_, failures) = extractor.extract(&inputs, &self.output)?;
        let less = if failures > 0 { ", less the records that failed" } else { "" };
        eprintln!("The store at {} is ready{less}", self.output.display());
        Ok(Status::after(failures))
    }
}
