//! Tests the way that a probe was made, by making it again without the rows that it is tested on.

use tacit_readout::{Bundle, Readout};

use crate::dataset::{Dataset, Split};
use crate::fit::{FitOptions, refit_and_test};
use crate::measure::Predictions;
use crate::{Error, Result, score};

/// Which rows are held out in turn when a probe is selected and fitted afresh.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Refit {
    /// Each of five grouped folds.
    EachFold,
    /// Each source, which shows how the probe does on a kind of data that it has not seen.
    EachSource,
}

impl Predictions {
    /// Predicts every row by nested cross-validation, with the readout and options that `bundle`
    /// was made with. `progress` is called with the fraction of the work that is done.
    pub fn of_recipe(
        bundle: &Bundle,
        dataset: &Dataset,
        refit: Refit,
        progress: impl Fn(f64),
    ) -> Result<Self> {
        score::check_contract(dataset.store, bundle)?;
        if bundle.description().training.validation_f1.is_none()
            && bundle.description().readout == Readout::Probe
        {
            return Err(Error::Data(format!(
                "probe {} was fitted elsewhere, so it cannot be fitted again on folds; evaluate it \
                 as it is, on rows that it has not seen",
                bundle.name()
            )));
        }
        let options = FitOptions::of(bundle);
        let splits = match refit {
            Refit::EachFold => Split::by_fold(&dataset.groups, options.seed),
            Refit::EachSource => dataset.by_source()?,
        };
        let cases = refit_and_test(dataset, &splits, &options, &|done| {
            progress(done / splits.len() as f64)
        })?;
        let mut predictions = Self::of_folds(dataset, cases, splits)?;
        if let Refit::EachSource = refit {
            predictions.method = "Each source, by a probe and baselines selected and fitted on the other sources, threshold included.";
        }
        Ok(predictions)
    }
}
