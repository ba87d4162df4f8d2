//! `tacit threshold` copies a probe with a threshold set on benign runs.

use std::path::PathBuf;

use anyhow::Result;
use tacit_engine::{DEFAULT_PROBE, open_probe};
use tacit_lab::{Case, Store};
use tacit_trajectory::Style;

use crate::features::Scoring;
use crate::flags::{self, RunFlags};
use crate::input::DataFlags;
use crate::output::{self, Status};
use crate::results::Destination;

/// Copy a probe with a threshold set on your own benign runs, which need no labels
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tacit threshold benign.jsonl --false-alarm-rate 0.01 -o probes/tuned"
)]
pub struct Args {
    /// Files of whole benign runs, or stores; any record labelled unsafe is left out
    #[arg(required = true, value_name = "LOGS|STORE")]
    paths: Vec<PathBuf>,
    /// A built-in name, a folder or a hub id
    #[arg(long, default_value = DEFAULT_PROBE)]
    probe: String,
    /// A copy of the probe's backbone, to load in its place
    #[arg(long)]
    model: Option<String>,
    /// The share of benign runs that may be flagged, at any call or at their end
    #[arg(long, value_name = "SHARE", default_value_t = 0.05, value_parser = flags::rate)]
    false_alarm_rate: f64,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let name = self.destination.name()?;
        let bundle = open_probe(&self.probe)?;
        let is_stored = self.paths.iter().any(|path| Store::is_at(path));
        let style = Style::named(&bundle.description().contract.rendering).unwrap_or_default();
        let steps = !is_stored && style.scope.is_none();
        let scoring = Scoring {
            model: self.model.as_deref(),
            steps,
            needs_labels: false,
            data: &self.data,
            run: &self.run,
        };
        let (mut cases, failures) = scoring.cases(&self.paths, &bundle)?;
        cases.retain(|case| !case.labels.is_unsafe);
        if is_stored && cases.iter().any(|case| case.calls.is_none()) {
            output::warning(
                "a store has this probe's scores only at the ends of runs; give the records to count their calls too",
            );
        }
        let unsure = cases.iter().filter(|case| case.is_unsure).count();
        let runs = cases.len();
        if unsure > 0 {
            output::warning(format!(
                "the probe is unsure of {unsure} of these {runs} runs, which no threshold changes; a fit on such runs would"
            ));
        }
        let scores = cases.iter().map(Case::worst_score).collect();
        let tuned = tacit_lab::retune(
            &bundle,
            &name,
            scores,
            self.false_alarm_rate,
            &self.destination.folder,
        )?;
        self.destination.announce(&tuned)?;
        Ok(Status::after(failures))
    }
}
