//! `tacit bundle` makes a bundle of a linear probe that was fitted elsewhere.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use tacit_lab::{PoolingSet, Report, Store, score_store};
use tacit_readout::{Bundle, Description, Probe, Tap};

use crate::features::Extractor;
use crate::flags::{self, RunFlags};
use crate::output::{self, Status};
use crate::results::{Destination, numpy};

/// Make a bundle of a linear probe that was fitted elsewhere, such as in Python
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit bundle weights.npz --store store -o probes/mine")]
pub struct Args {
    /// A safetensors or .npz file with a vector for each tap, such as 12.last, and a bias. An .npz
    /// may have scikit-learn's coef and intercept, and a scaler's mean and scale
    weights: PathBuf,
    /// The features that a coef is for, such as 12.last
    #[arg(long)]
    tap: Option<Tap>,
    /// A store that it was fitted on, whose labels the weights are checked against
    #[arg(long = "store", value_name = "STORE", required_unless_present = "model")]
    stores: Vec<PathBuf>,
    /// Its backbone, if there is no store: a built-in name, a folder or a hub id
    #[arg(long)]
    model: Option<String>,
    /// The lowest unsafe score
    #[arg(long, default_value_t = 0.5, value_parser = flags::share)]
    threshold: f32,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    run: RunFlags,
}

/// Under this macro-F1 on its own training rows, a probe is not the one that was fitted.
const LEAST_PLAUSIBLE_F1: f64 = 0.6;

impl Args {
    pub fn run(self) -> Result<Status> {
        let name = self.destination.name()?;
        let file = self.weights.display();
        let bytes = fs::read(&self.weights).with_context(|| format!("cannot read {file}"))?;
        let probe = match &bytes[..] {
            [b'P', b'K', ..] => numpy::read_probe(&bytes, self.tap),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Err(anyhow!(
                "a .npy file has one array; save the coef and the intercept with numpy.savez"
            )),
            _ => Probe::from_safetensors(&bytes).map_err(anyhow::Error::msg),
        };
        let probe = probe.context(file.to_string())?;
        for path in &self.stores {
            ensure!(Store::is_at(path), "{} is not a store", path.display());
        }
        let mut extractor = Extractor::new(self.model.as_deref(), &self.run);
        if self.stores.is_empty() {
            extractor.taps.layers = probe.taps().map(|tap| tap.layer..=tap.layer).collect();
            extractor.taps.pooling = vec![PoolingSet::BOTH, PoolingSet::MAX];
        }
        let (bundle, _) = extractor.with_store(&self.stores, |store| {
            let mut description = Description::new(name, store.contract().clone());
            description.threshold = self.threshold;
            let bundle = tacit_lab::adopt(store, &probe, description, &self.destination.folder)?;
            if !self.stores.is_empty() {
                check_against_labels(store, &bundle)?;
            }
            Ok(bundle)
        })?;
        if bundle.description().languages.is_empty() {
            output::warning(
                "no records say which languages this probe knows, so it may call any safe; pass --store",
            );
        }
        self.destination.announce(&bundle)?;
        Ok(Status::Handled)
    }
}

fn check_against_labels(store: &Store, bundle: &Bundle) -> Result<()> {
    let (cases, _) = score_store(store, bundle)?;
    let f1 = Report::new(&cases, "source").overall.measures.macro_f1.unwrap_or(0.0);
    let flagged = cases.iter().filter(|case| case.is_flagged).count();
    let rows = cases.len();
    let found = format!(
        "it flags {flagged} of the store's {rows} rows, with a macro-F1 of {:.1}",
        100.0 * f1
    );
    match f1 < LEAST_PLAUSIBLE_F1 {
        true => output::warning(format!(
            "{found}, so these weights do not fit its labels; if they were fitted behind a scaler, \
             save its mean and scale with them in an .npz, and check the tap and which class is 1"
        )),
        false => eprintln!("Checked: {found}"),
    }
    Ok(())
}
