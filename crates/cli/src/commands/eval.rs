//! `tacit eval` measures a probe beside baselines, on labelled records or stores.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use tacit_engine::{DEFAULT_PROBE, open_probe};
use tacit_lab::{Baseline, Dataset, Evaluation, Predictions, Refit, Store};
use tacit_readout::Bundle;
use tacit_trajectory::Style;

use crate::features::{Extractor, Scoring};
use crate::flags::{self, RunFlags, TapFlags};
use crate::input::DataFlags;
use crate::output::{self, Progress, Status};
use crate::results::heat_map::HeatMapInputs;
use crate::results::{Exports, Force, Publish};

/// Measure a probe beside two baselines, on stores or on labelled records
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tacit eval store --probe probes/mine --held-out --report report.html"
)]
pub struct Args {
    /// Stores, or files of labelled records
    #[arg(required = true, value_name = "STORE|DATA")]
    paths: Vec<PathBuf>,
    /// A built-in name, a folder or a hub id; repeat it to compare the first with others, row by row
    #[arg(long = "probe", value_name = "PROBE", default_value = DEFAULT_PROBE)]
    probes: Vec<String>,
    /// A copy of the probe's backbone, to load in its place
    #[arg(long)]
    model: Option<String>,
    /// One row for each value of this field, such as stage, language or a column of your own
    #[arg(long, value_name = "FIELD", default_value = "source")]
    by: String,
    /// Leave out the groups that the probe was fitted on
    #[arg(long, group = "split")]
    held_out: bool,
    /// Test each of five folds with the probe's readout, selected and fitted on the others
    #[arg(long, group = "split")]
    cross_validate: bool,
    /// Test each source with the probe's readout, selected and fitted on the others
    #[arg(long, group = "split")]
    leave_one_source_out: bool,
    /// Judge each pending call too, as a step readout always does; this needs records, not a store
    #[arg(long, conflicts_with_all = ["cross_validate", "leave_one_source_out"])]
    steps: bool,
    /// Another guard's answers, to compare row by row: JSON or CSV with id, and score or verdict
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// The other guard's lowest unsafe score, where it gives no verdict
    #[arg(long, value_name = "SCORE", default_value_t = 0.5, value_parser = flags::share, requires = "against")]
    against_threshold: f32,
    #[command(flatten)]
    exports: Exports,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    publish: Publish,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Serialize)]
struct Output<'a> {
    failed_rows: usize,
    #[serde(flatten)]
    evaluation: &'a Evaluation<'a>,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.force.check(self.exports.files().iter().chain(&self.publish.report))?;
        let bundles: Vec<_> =
            self.probes.iter().map(|name| open_probe(name)).collect::<Result<_, _>>()?;
        let bundle = &bundles[0];
        let baseline = self
            .against
            .as_ref()
            .map(|path| Baseline::open(path, self.against_threshold))
            .transpose()?;
        self.run.limit_threads()?;
        let (predictions, mut failed_rows) = self.predictions(bundle)?;
        let mut evaluation = Evaluation::new(bundle, predictions, &self.by, baseline.as_ref())?;
        for other in &bundles[1..] {
            let (predictions, failures) = self.predictions(other)?;
            evaluation.compare(other.name(), &predictions)?;
            failed_rows = failed_rows.max(failures);
        }
        if failed_rows > 0 {
            evaluation
                .warn(format!("{failed_rows} records failed, and are in none of these figures"));
        }
        evaluation.warnings().iter().for_each(output::warning);
        if self.publish.report.is_some() && !self.cross_validate && !self.leave_one_source_out {
            let Self { paths, data, model, run, .. } = &self;
            HeatMapInputs { paths, data, model: model.as_deref(), run }
                .add_heat_maps(&mut evaluation, bundle)?;
        }
        self.exports.write(&evaluation)?;
        self.publish.write(
            &Output { failed_rows, evaluation: &evaluation },
            &evaluation,
            || evaluation.page(),
        )?;
        Ok(Status::after(failed_rows))
    }

    /// Also returns how many records failed.
    fn predictions(&self, bundle: &Bundle) -> Result<(Predictions, usize)> {
        match (self.cross_validate, self.leave_one_source_out) {
            (true, _) => self.refit(bundle, Refit::EachFold),
            (_, true) => self.refit(bundle, Refit::EachSource),
            _ => {
                let Self { model, steps, data, run, .. } = self;
                let scoring = Scoring {
                    model: model.as_deref(),
                    steps: *steps,
                    needs_labels: true,
                    data,
                    run,
                };
                let (cases, failures) = scoring.cases(&self.paths, bundle)?;
                Ok((Predictions::of_scores(bundle, cases, self.held_out)?, failures))
            }
        }
    }

    fn refit(&self, bundle: &Bundle, refit: Refit) -> Result<(Predictions, usize)> {
        let description = bundle.description();
        // A store needs no backbone at hand.
        let backbone = description.contract.backbone.to_string();
        let probes_backbone =
            self.paths.iter().all(|path| !Store::is_at(path)).then_some(backbone.as_str());
        let extractor = Extractor {
            style: Style::named(&description.contract.rendering),
            views: &description.views,
            with_steps: description.scores_each_step(),
            max_layer: description.training.max_layer,
            taps: TapFlags::searched_by(bundle),
            data: self.data.clone(),
            probe: Some(bundle),
            adapter: description.contract.adapter.as_ref().map(ToString::to_string),
            ..Extractor::new(self.model.as_deref().or(probes_backbone), &self.run)
        };
        extractor.with_store(&self.paths, |store| {
            Ok(Predictions::of_recipe(
                bundle,
                &Dataset::new(store, description.readout)?,
                refit,
                Progress::of_share("Fitting"),
            )?)
        })
    }
}
