//! Makes a bundle from a dataset: it selects a model, fits it, calibrates it, tests it and writes
//! its card.
//!
//! Selection never sees the rows that the result is tested on. Each folder here imports only from
//! those before it in this order: training, search, guard, bundle, adapt.

mod adapt;
mod bundle;
mod card;
mod fitted;
mod guard;
mod search;
mod training;

use std::path::Path;

use tacit_readout::Bundle;

pub use self::adapt::adapt;
pub use self::bundle::{adopt, adopt_heads, check_destination, retune};
use self::bundle::{describe, with_metadata};
use self::card::FitCard;
use self::fitted::Fitted;
pub(crate) use self::fitted::refit_and_test;
pub(crate) use self::search::sweep_table;
use self::training::TrainingSet;
pub use self::training::{FitOptions, PoolingSet};
use crate::Result;
use crate::dataset::{Dataset, Split};
use crate::error::in_file;
use crate::measure::{GateRates, Predictions, Report};

/// Fits a probe, writes its bundle to `folder`, and returns that as read back. `progress` is called
/// with the fraction of the work that is done.
pub fn fit(
    dataset: &Dataset,
    folder: &Path,
    options: &FitOptions,
    progress: impl Fn(f64),
) -> Result<Bundle> {
    Ok(fit_and_test(dataset, folder, options, progress)?.0)
}

/// Does what [`fit`] does, and also returns the probe's predictions for its test rows, if there
/// were any.
pub fn fit_and_test(
    dataset: &Dataset,
    folder: &Path,
    options: &FitOptions,
    progress: impl Fn(f64),
) -> Result<(Bundle, Option<Predictions>)> {
    check_destination(folder)?;
    let nested = if options.cross_validate {
        Split::by_fold(&dataset.groups, options.seed)
    } else {
        Vec::new()
    };
    let progress = |searches: f64| progress(searches / (nested.len() + 1) as f64);
    let mut tested = refit_and_test(dataset, &nested, options, &progress)?;
    let split = match options.cross_validate {
        true => Split::new(dataset.rows.len(), |_| false),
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
    let gate = GateRates::new(&tested, "source");
    let record = &mut description.training;
    record.seed = options.seed;
    record.max_layer = options.max_layer;
    record.false_alarm_rate = options.false_alarm_rate;
    record.validation_f1 = Some(validation.mean_macro_f1);
    record.f1_by_layer = fitted.f1_by_layer.clone();
    record.layers.clone_from(&options.layers);
    record.poolings = options.poolings.iter().map(ToString::to_string).collect();
    if !fitted.sweep.is_empty() {
        record.sweep = search::sweep(&TrainingSet::new(dataset, training, options)?, &fitted.sweep);
    }
    let card = FitCard {
        description: &description,
        dataset,
        options,
        fitted: &fitted,
        test,
        gate,
        validation,
    }
    .to_string();
    let card = with_metadata(&description, &card);
    let bundle =
        Bundle::save_heads(folder, description, &fitted.heads, &card).map_err(in_file(folder))?;
    let predictions = match options.cross_validate {
        true => Some(Predictions::of_folds(dataset, tested, nested)?),
        false if tested.is_empty() => None,
        false => Some(Predictions::of_split(dataset, fitted.validation, tested, &split)?),
    };
    Ok((bundle, predictions))
}
