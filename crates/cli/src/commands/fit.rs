//! `tacit fit` selects and fits a probe, makes a judge, or adapts a guard.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use tacit_lab::{Dataset, Evaluation, FitOptions, Predictions};
use tacit_readout::{Bundle, Description, Readout};
use tacit_trajectory::View;

use super::adapt::Adaptation;
use crate::features::{Extractor, store_among};
use crate::flags::{self, RunFlags, StyleFlags, TapFlags, ViewFlags};
use crate::input::DataFlags;
use crate::output::{self, Progress, Status};
use crate::results::heat_map::HeatMapInputs;
use crate::results::{Destination, Exports, Publish};
use crate::review::labelled_file;

/// The flags that shape a new probe. An adapted guard keeps the shape that it has.
const SEARCH_FLAGS: [&str; 22] = [
    "readout",
    "views",
    "tools",
    "question",
    "raw",
    "pool_over",
    "max_layer",
    "layers",
    "pooling",
    "false_alarm_rate",
    "seed",
    "cross_validate",
    "report",
    "json",
    "rows",
    "plots",
    "text_field",
    "response_field",
    "meta_field",
    "label_field",
    "positive",
    "class_names",
];

/// Select and fit a probe, from stores or from labelled records, or adapt a guard to your own
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tacit fit claims.csv --label-field verdict --positive lie -o probes/lies --report lies.html\n  \
                  tacit fit store --readout step --false-alarm-rate 0.05 -o probes/mine\n  \
                  tacit fit reviewed.jsonl --from large -o probes/ours"
)]
pub struct Args {
    /// Stores, or files of labelled records to extract first; a judge needs none
    #[arg(required_unless_present = "readout", value_name = "STORE|DATA")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
    /// Adapt this guard, in place of fitting a new probe; a record with no label counts as harmless
    #[arg(long, value_name = "PROBE", conflicts_with_all = SEARCH_FLAGS)]
    from: Option<String>,
    /// Records or a store whose scores the adapted guard must keep [default: built-in examples]
    #[arg(long, value_name = "STORE|DATA", requires = "from", conflicts_with_all = SEARCH_FLAGS)]
    anchors: Vec<PathBuf>,
    /// The backbone to extract records with, or a copy of that of --from [default: smollm2-135m]
    #[arg(long)]
    model: Option<String>,
    /// The kind of readout [default: guard with views, and otherwise probe]
    #[arg(long, value_parser = readouts())]
    readout: Option<Readout>,
    #[command(flatten)]
    views: ViewFlags,
    /// Read no layer past this one, so that scoring stops there
    #[arg(long, value_name = "LAYER", conflicts_with = "layers")]
    max_layer: Option<usize>,
    /// Set the threshold to flag this share of safe runs, such as 0.01 [default: a threshold of 0.5]
    #[arg(long, value_name = "SHARE", value_parser = flags::rate)]
    false_alarm_rate: Option<f64>,
    /// Decides which fold each group is in
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Test on each of five folds in turn, then fit on every row, in place of holding one fold out
    #[arg(long)]
    cross_validate: bool,
    #[command(flatten)]
    style: StyleFlags,
    #[command(flatten)]
    taps: TapFlags,
    #[command(flatten)]
    publish: Publish,
    #[command(flatten)]
    exports: Exports,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    run: RunFlags,
}

fn readouts() -> impl TypedValueParser<Value = Readout> {
    PossibleValuesParser::new(["probe", "ensemble", "multilayer", "step", "guard", "judge"])
        .try_map(|name| name.parse())
}

impl Args {
    pub fn run(mut self) -> Result<Status> {
        self.paths = self.paths.iter().map(|path| labelled_file(path)).collect::<Result<_>>()?;
        if let Some(probe) = &self.from {
            let adaptation = Adaptation::new(probe, self.model.as_deref(), &self.run)?;
            return adaptation.run(&self.paths, &self.anchors, &self.destination);
        }
        let views = self.views.read()?;
        if self.readout == Some(Readout::Judge) {
            return self.make_judge(views);
        }
        let has_views = !views.is_empty()
            || store_among(&self.paths)?.is_some_and(|store| !store.views().is_empty());
        let readout =
            self.readout.unwrap_or(if has_views { Readout::Guard } else { Readout::Probe });
        ensure!(!self.paths.is_empty(), "the {readout} readout needs a store, or labelled records");
        ensure!(
            has_views || readout != Readout::Guard,
            "a guard reads views; declare them with --views"
        );
        ensure!(
            !has_views || readout == Readout::Guard,
            "the {readout} readout reads whole runs, and not views"
        );
        let mut options = FitOptions::default();
        options.name = self.destination.name()?;
        options.readout = readout;
        options.max_layer = self.max_layer;
        options.false_alarm_rate = self.false_alarm_rate;
        options.seed = self.seed;
        options.cross_validate = self.cross_validate;
        options.layers = self.taps.layers();
        options.poolings.clone_from(&self.taps.pooling);
        self.destination.force.check(self.exports.files().iter().chain(&self.publish.report))?;
        self.run.limit_threads()?;

        let extractor = Extractor {
            style: self.style.style(),
            views: &views,
            with_steps: matches!(readout, Readout::Step | Readout::Guard),
            max_layer: self.max_layer,
            taps: self.taps.clone(),
            data: self.data.clone(),
            ..Extractor::new(self.model.as_deref(), &self.run)
        };
        let ((bundle, predictions), failures) = extractor.with_store(&self.paths, |store| {
            let dataset = Dataset::new(store, readout)?;
            dataset.warnings().iter().for_each(output::warning);
            if self.cross_validate {
                dataset.unused_split_warning().iter().for_each(output::warning);
            }
            let progress = Progress::of_share("Fitting");
            Ok(tacit_lab::fit_and_test(&dataset, &self.destination.folder, &options, progress)?)
        })?;
        self.publish(&bundle, predictions)?;
        Ok(Status::after(failures))
    }

    fn publish(&self, bundle: &Bundle, predictions: Option<Predictions>) -> Result<()> {
        let wants_files = self.publish.report.is_some() || !self.exports.files().is_empty();
        // Its baselines take a while to fit.
        let predictions = predictions.filter(|_| wants_files || self.publish.json);
        let mut test = predictions
            .map(|predictions| Evaluation::new(bundle, predictions, "source", None))
            .transpose()?;
        match &mut test {
            Some(test) => {
                if self.publish.report.is_some() {
                    let Self { paths, data, model, run, .. } = self;
                    HeatMapInputs { paths, data, model: model.as_deref(), run }
                        .add_heat_maps(test, bundle)?;
                }
                self.exports.write(test)?;
                self.publish.write_page(|| test.page())?;
            }
            None if wants_files => {
                output::warning("no row was held out to report on; pass --cross-validate")
            }
            None => {}
        }
        if !self.publish.json {
            return self.destination.announce(bundle);
        }
        let sweep = &bundle.description().training.sweep;
        Ok(output::json_line(&json!({"probe": bundle.summary(), "sweep": sweep, "test": test}))?)
    }

    fn make_judge(&self, views: Vec<View>) -> Result<Status> {
        let is_fitting =
            self.max_layer.is_some() || self.false_alarm_rate.is_some() || self.cross_validate;
        ensure!(
            !is_fitting,
            "a judge is not fitted; `tacit threshold` can set its threshold, and `tacit eval` test it"
        );
        if !self.paths.is_empty() {
            output::warning("a judge needs no data, so none was read");
        }
        let name = self.destination.name()?;
        let mut style = self.style.style().unwrap_or_default();
        ensure!(
            !style.is_raw && style.scope.is_none(),
            "a judge reads the whole chat, to its question"
        );
        // A view has a question of its own.
        style.asks = views.is_empty();
        let stored = store_among(&self.paths)?.map(|store| store.contract().backbone.to_string());
        let model = self.model.as_deref().or(stored.as_deref());
        let extractor =
            Extractor { style: Some(style), views: &views, ..Extractor::new(model, &self.run) };
        let heads = match &views[..] {
            [] => [(Bundle::RUN.into(), extractor.open_model()?.judge()?)].into(),
            views => extractor.open_model()?.judge_heads(views)?,
        };
        let (bundle, _) = extractor.with_store(&[], |store| {
            let mut description = Description::new(name, store.contract().clone());
            description.readout = Readout::Judge;
            description.views.clone_from(&views);
            // Its question is in English, and nothing shows that it can judge any other language.
            description.languages = vec!["eng".into()];
            Ok(tacit_lab::adopt_heads(store, &heads, description, &self.destination.folder)?)
        })?;
        self.destination.announce(&bundle)?;
        Ok(Status::Handled)
    }
}
