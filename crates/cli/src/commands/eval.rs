use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;
use tacit_engine::{DEFAULT_PROBE, Failure, Options, Scorer, open_probe};
use tacit_lab::{Labels, Report, Scored, score_store, was_fitted_on};
use tacit_readout::Bundle;

use super::extract::store_among;
use crate::flags::RunFlags;
use crate::input::{self, Input};
use crate::progress::Progress;
use crate::{Status, output};

/// Measure a probe on a store, or on labelled records
#[derive(clap::Args)]
pub struct Args {
    /// A store, or files of labelled records
    #[arg(required = true, value_name = "STORE|DATA")]
    paths: Vec<PathBuf>,
    /// A built-in name, a folder or a hub id
    #[arg(long, default_value = DEFAULT_PROBE)]
    probe: String,
    /// A copy of the probe's backbone, to load in its place
    #[arg(long)]
    model: Option<String>,
    /// One row for each value of this field, such as language or meta.suite
    #[arg(long, value_name = "FIELD", default_value = "source")]
    by: String,
    /// Leave out the groups that the probe was fitted on
    #[arg(long)]
    held_out: bool,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Serialize)]
struct Evaluation {
    probe: serde_json::Value,
    failed_rows: usize,
    rows_fitted_on: usize,
    #[serde(flatten)]
    report: Report,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let bundle = open_probe(&self.probe)?;
        let (mut scored, failed_rows) = match store_among(&self.paths)? {
            Some(store) => (score_store(&store, &bundle)?, 0),
            None => self.score_records(&bundle)?,
        };
        scored.retain(|(labels, _)| self.wants(&bundle, labels));
        if scored.is_empty() {
            bail!("there is no record left to evaluate");
        }
        if scored.iter().all(|(labels, _)| labels.field(&self.by).is_none()) {
            bail!("no record has the field {}; try source, language or meta.NAME", self.by);
        }
        let rows_fitted_on =
            scored.iter().filter(|(labels, _)| was_fitted_on(&bundle, labels)).count();
        if rows_fitted_on > 0 {
            eprintln!(
                "warning: the probe was fitted on the groups of {rows_fitted_on} of these {} rows, which \
                 flatters it; --held-out leaves them out",
                scored.len()
            );
        }
        let rows = scored.iter().map(|(labels, score)| (labels, *score));
        let report = Report::new(rows, bundle.description().threshold, &self.by);
        match self.json {
            true => output::json_line(&Evaluation {
                probe: bundle.summary(),
                failed_rows,
                rows_fitted_on,
                report,
            })?,
            false => output::line(report.to_string().trim_end())?,
        }
        Ok(Status::after(failed_rows))
    }

    fn wants(&self, bundle: &Bundle, labels: &Labels) -> bool {
        !(self.held_out && was_fitted_on(bundle, labels))
    }

    /// The scored rows, and how many failed.
    fn score_records(&self, bundle: &Bundle) -> Result<(Vec<Scored>, usize)> {
        let mut inputs = input::read_all(&self.paths);
        inputs.retain(|input| {
            input.read(Labels::of).map_or(true, |labels| self.wants(bundle, &labels))
        });
        let scorer =
            Scorer::load(vec![bundle.clone()], self.model.as_deref(), &self.run.settings())?;
        let progress = Progress::new("Scoring", inputs.len());
        let outcomes = input::in_order(inputs.iter().map(|input| score(&scorer, input)))
            .inspect(|_| progress.advance(1));
        let complain = |failure: Failure| progress.complain(failure.message);
        let scored: Vec<_> =
            outcomes.filter_map(|outcome| outcome.map_err(complain).ok()).collect();
        let failed = inputs.len() - scored.len();
        Ok((scored, failed))
    }
}

async fn score(scorer: &Scorer, input: &Input) -> Result<Scored, Failure> {
    let labels = input.read(Labels::of)?;
    Ok((labels, input.score(scorer, &Options::default()).await?[0].judgement.score))
}
