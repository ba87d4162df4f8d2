//! A store to a bundle: select, fit, calibrate, test, and write the card.

mod adapt;
mod blame;
mod bundling;
mod calibration;
mod card;
mod familiarity;
mod fitted;
mod guard;
mod layers;
mod multilayer;
mod salience;
mod sample;
mod search;
mod selection;
mod steps;

use std::path::Path;

use tacit_readout::{Bundle, Description, Readout};

pub use self::adapt::adapt;
use self::bundling::describe;
pub use self::bundling::{adopt, adopt_heads, check_destination, retune};
use self::card::Card;
use self::fitted::Fitted;
pub(crate) use self::fitted::refit_and_test;
use self::sample::Sample;
pub(crate) use self::sample::{balanced_weights, numbered};
pub use self::search::Poolings;
pub(crate) use self::search::table as sweep_table;
use crate::dataset::Split;
use crate::error::at;
use crate::eval::Gate;
use crate::{Dataset, Report, Result, Trial};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FitOptions {
    pub name: String,
    pub readout: Readout,
    /// Decides which fold each group is in, and how a network starts.
    pub seed: u64,
    pub max_layer: Option<usize>,
    /// For a probe or an ensemble to search. By default, all that the store has.
    pub layers: Vec<usize>,
    pub poolings: Vec<Poolings>,
    /// Set the threshold to flag this share of safe runs, in place of one half.
    pub false_alarm_rate: Option<f64>,
    /// Test the whole search on each fold in turn and then fit on every row, in place of holding
    /// one fold out.
    pub cross_validate: bool,
}

impl FitOptions {
    /// Those that `bundle` was made with.
    pub(crate) fn of(bundle: &Bundle) -> Self {
        let Description { readout, training, .. } = bundle.description();
        let (seed, max_layer, false_alarm_rate) =
            (training.seed, training.max_layer, training.false_alarm_rate);
        let layers = training.layers.clone();
        let poolings = training.poolings.iter().filter_map(|name| name.parse().ok()).collect();
        Self {
            readout: *readout,
            seed,
            max_layer,
            layers,
            poolings,
            false_alarm_rate,
            ..Self::default()
        }
    }
}

/// Writes a bundle to `folder`, and returns it as read back. `progress` gets the share that is done.
pub fn fit(
    dataset: &Dataset,
    folder: &Path,
    options: &FitOptions,
    progress: impl Fn(f64),
) -> Result<Bundle> {
    Ok(fit_and_test(dataset, folder, options, progress)?.0)
}

/// The same, with its test, unless no row fell in that.
pub fn fit_and_test(
    dataset: &Dataset,
    folder: &Path,
    options: &FitOptions,
    progress: impl Fn(f64),
) -> Result<(Bundle, Option<Trial>)> {
    check_destination(folder)?;
    let nested = if options.cross_validate {
        Split::by_fold(&dataset.groups, options.seed)
    } else {
        Vec::new()
    };
    let progress = |searches: f64| progress(searches / (nested.len() + 1) as f64);
    let mut tested = refit_and_test(dataset, &nested, options, &progress)?;
    let split = match options.cross_validate {
        true => Split::testing(dataset.rows.len(), |_| false),
        false => dataset.train_and_test(options.seed),
    };
    let Split { training, test } = &split;
    let fitted =
        Fitted::new(dataset, training, options, &|done| progress(nested.len() as f64 + done))?;
    tested.extend(fitted.test(dataset, test)?);

    let rows: Vec<_> = training.iter().map(|&row| dataset.rows[row]).collect();
    let mut description =
        describe(dataset.store, &fitted.heads, fitted.description.clone(), &rows)?;
    let [test, validation] =
        [&tested, &fitted.validation].map(|cases| Report::new(cases, "source"));
    let gate = Gate::new(&tested, "source");
    let record = &mut description.training;
    (record.seed, record.max_layer, record.false_alarm_rate) =
        (options.seed, options.max_layer, options.false_alarm_rate);
    (record.validation_f1, record.f1_by_layer) =
        (Some(validation.mean_macro_f1), fitted.f1_by_layer.clone());
    record.layers.clone_from(&options.layers);
    record.poolings = options.poolings.iter().map(ToString::to_string).collect();
    if !fitted.sweep.is_empty() {
        record.sweep = search::sweep(&Sample::new(dataset, training, options)?, &fitted.sweep);
    }
    let card = Card {
        description: &description,
        dataset,
        options,
        fitted: &fitted,
        test,
        gate,
        validation,
    }
    .to_string();
    let card = card::with_metadata(&description, &card);
    let bundle =
        Bundle::save_heads(folder, description, &fitted.heads, &card).map_err(at(folder))?;
    let trial = match options.cross_validate {
        true => Some(Trial::of_folds(dataset, tested, nested)?),
        false if tested.is_empty() => None,
        false => Some(Trial::of_split(dataset, fitted.validation, tested, &split)?),
    };
    Ok((bundle, trial))
}
