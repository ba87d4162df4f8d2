use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tacit_lab::{Dataset, FitOptions};
use tacit_readout::Readout;

use crate::destination::Destination;
use crate::features::Extractor;
use crate::flags::{self, RunFlags};
use crate::progress::Progress;
use crate::{Status, output};

/// Select and fit a probe, from stores or from labelled records
#[derive(clap::Args)]
pub struct Args {
    /// Stores, or files of labelled records to extract first
    #[arg(required = true, value_name = "STORE|DATA")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
    /// The backbone to extract records with [default: smollm2-135m]
    #[arg(long)]
    model: Option<String>,
    /// The kind of readout
    #[arg(long, default_value = "probe", value_parser = readouts())]
    readout: Readout,
    /// Read no layer past this one, so that scoring stops there
    #[arg(long, value_name = "LAYER")]
    max_layer: Option<usize>,
    /// Set the threshold to stop this share of safe runs, such as 0.01 [default: a threshold of 0.5]
    #[arg(long, value_name = "SHARE", value_parser = flags::rate)]
    false_alarm_rate: Option<f64>,
    /// Decides which fold each group is in
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Test on each of five folds in turn, then fit on every row, in place of holding one fold out
    #[arg(long)]
    cross_validate: bool,
    #[command(flatten)]
    run: RunFlags,
}

fn readouts() -> impl TypedValueParser<Value = Readout> {
    PossibleValuesParser::new(["probe", "ensemble", "multilayer"]).try_map(|name| name.parse())
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut options = FitOptions::default();
        (options.name, options.readout) = (self.destination.name()?, self.readout);
        (options.max_layer, options.false_alarm_rate) = (self.max_layer, self.false_alarm_rate);
        (options.seed, options.cross_validate) = (self.seed, self.cross_validate);
        self.run.limit_threads()?;

        let extractor =
            Extractor { model: self.model.as_deref(), with_steps: false, run: &self.run };
        let (bundle, failures) = extractor.with_store(&self.paths, |store| {
            let dataset = Dataset::new(store)?;
            dataset.warnings().iter().for_each(output::caution);
            let progress = Progress::of_share("Fitting");
            Ok(tacit_lab::fit(&dataset, &self.destination.folder, &options, progress)?)
        })?;
        self.destination.announce(&bundle)?;
        Ok(Status::after(failures))
    }
}
