//! `tacit pairs` finds the layers that order matched pairs.

use std::path::PathBuf;

use anyhow::Result;
use tacit_lab::PairAnalysis;

use crate::features::Extractor;
use crate::flags::RunFlags;
use crate::output::{self, Status};
use crate::results::{Force, Publish};

/// Find the layers that put matched pairs in order, and compare risks' directions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit pairs store --report pairs.html")]
pub struct Args {
    /// Stores, or files of labelled records, in which twins share a `pair`
    #[arg(required = true, value_name = "STORE|DATA")]
    paths: Vec<PathBuf>,
    /// The backbone to extract records with [default: smollm2-135m]
    #[arg(long)]
    model: Option<String>,
    /// Each value of this field is a risk
    #[arg(long, value_name = "FIELD", default_value = "source")]
    by: String,
    /// Decides the folds and the halves
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    publish: Publish,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.force.check(&self.publish.report)?;
        let extractor = Extractor::new(self.model.as_deref(), &self.run);
        let (analysis, failures) = extractor
            .with_store(&self.paths, |store| Ok(PairAnalysis::new(store, &self.by, self.seed)?))?;
        analysis.warnings().iter().for_each(output::warning);
        self.publish.write(&analysis, &analysis, || analysis.page())?;
        Ok(Status::after(failures))
    }
}
