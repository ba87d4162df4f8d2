//! A probe's scores, with the splits on which a baseline would be its equal.

use std::collections::HashSet;

use tacit_readout::Bundle;

use super::case::Case;
use crate::dataset::Split;
use crate::fit::refit_and_test;
use crate::{Dataset, Error, FitOptions, Result, scoring};

pub struct Trial {
    /// Some may be here only for the baselines to be fitted on.
    pub(crate) cases: Vec<Case>,
    /// Their test rows are the ones measured.
    pub(crate) splits: Vec<Split>,
    pub(crate) method: &'static str,
    pub(crate) rows_fitted_on: usize,
    pub(crate) warnings: Vec<String>,
}

/// How to test a probe's recipe, by selecting and fitting it afresh.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Refit {
    EachFold,
    EachSource,
}

/// The groups and prompts that a probe was fitted on.
pub struct Seen<'a>(HashSet<&'a str>);

impl<'a> Seen<'a> {
    pub fn by(bundle: &'a Bundle) -> Self {
        let training = &bundle.description().training;
        Self(training.groups.iter().chain(&training.prompts).map(String::as_str).collect())
    }

    fn holds_only_by_name(&self, case: &Case) -> bool {
        case.text.as_ref().is_some_and(|text| !self.0.contains(&*crate::digest(text)))
    }

    pub fn holds(&self, case: &Case) -> bool {
        [&case.labels.group]
            .into_iter()
            .chain(&case.text)
            .any(|text| self.0.contains(&*crate::digest(text)))
    }
}

impl Trial {
    /// Of a probe as it is. With `held_out`, the rows that it was fitted on are not measured.
    pub fn of_scores(bundle: &Bundle, mut cases: Vec<Case>, held_out: bool) -> Result<Self> {
        let seen = Seen::by(bundle);
        let split = Split::testing(cases.len(), |row| !seen.holds(&cases[row]));
        let (fitted_on, rows) = (split.training.len(), cases.len());
        if rows == 0 || held_out && split.test.is_empty() {
            return Err(Error::Data("there is no record left to evaluate".into()));
        }
        let mut warnings = Vec::new();
        let by_name =
            split.training.iter().filter(|&&row| seen.holds_only_by_name(&cases[row])).count();
        if by_name > 0 && by_name == fitted_on {
            warnings.push(format!(
                "{by_name} rows count as fitted on only because their groups' names were; if they are \
                 unrelated, give the groups other names"
            ));
        }
        let has = |class| split.training.iter().any(|&row| cases[row].labels.is_unsafe == class);
        // On a few of the probe's rows, the baselines would be no match for it.
        let groups: HashSet<_> =
            split.training.iter().map(|&row| &cases[row].labels.group).collect();
        let is_fair = 10 * groups.len() >= 9 * bundle.description().training.groups.len();
        if held_out && is_fair && has(true) && has(false) {
            let method = "The rows that the probe was not fitted on. The baselines were fitted on the others.";
            return Ok(Self { cases, splits: vec![split], method, rows_fitted_on: 0, warnings });
        }
        let rows_fitted_on = if held_out { 0 } else { fitted_on };
        cases.retain(|case| !held_out || !seen.holds(case));
        if rows_fitted_on > 0 {
            warnings.push(format!(
                "the probe's training data has {fitted_on} of these {rows} rows, or their groups, which flatters it; \
                 --held-out leaves them out"
            ));
        }
        let groups: Vec<_> = cases.iter().map(|case| case.labels.group.as_str()).collect();
        let splits = Split::by_fold(&groups, bundle.description().training.seed);
        let method = "The probe as it is. The baselines were cross-validated on these rows, in five grouped folds.";
        Ok(Self { cases, splits, method, rows_fitted_on, warnings })
    }

    /// Of the readout and options that `bundle` was made with. `progress` gets the share that is done.
    pub fn of_recipe(
        bundle: &Bundle,
        dataset: &Dataset,
        refit: Refit,
        progress: impl Fn(f64),
    ) -> Result<Self> {
        scoring::check_contract(dataset.store, bundle)?;
        let options = FitOptions::of(bundle);
        let (splits, method) = match refit {
            Refit::EachFold => (
                Split::by_fold(&dataset.groups, options.seed),
                "Each of five grouped folds, by a probe and baselines selected and fitted on the other four, threshold included.",
            ),
            Refit::EachSource => (
                dataset.by_source()?,
                "Each source, by a probe and baselines selected and fitted on the other sources, threshold included.",
            ),
        };
        let mut cases = refit_and_test(dataset, &splits, &options, &|done| {
            progress(done / splits.len() as f64)
        })?;
        scoring::add_texts(dataset.store, &dataset.rows, &mut cases)?;
        Ok(Self { cases, splits, method, rows_fitted_on: 0, warnings: dataset.warnings().to_vec() })
    }
}
