//! A probe's scores, with the splits on which a baseline would be its equal.

use std::collections::HashSet;

use tacit_readout::{Bundle, Readout};

use super::case::Case;
use crate::dataset::Split;
use crate::fit::refit_and_test;
use crate::relatives::{Joined, extensions};
use crate::{Dataset, Error, FitOptions, Result, scoring};

const HELD_OUT: &str =
    "The rows that the probe was not fitted on. The baselines were fitted on the others.";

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
            return Ok(Self {
                cases,
                splits: vec![split],
                method: HELD_OUT,
                rows_fitted_on: 0,
                warnings,
            });
        }
        let rows_fitted_on = if held_out { 0 } else { fitted_on };
        cases.retain(|case| !held_out || !seen.holds(case));
        if rows_fitted_on > 0 {
            warnings.push(format!(
                "the probe's training data has {fitted_on} of these {rows} rows, or their groups, which flatters it; \
                 `held_out` leaves them out"
            ));
        }
        join_extensions(&mut cases);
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
        let mut trial = Self::of_folds(dataset, cases, splits)?;
        if let Refit::EachSource = refit {
            trial.method = "Each source, by a probe and baselines selected and fitted on the other sources, threshold included.";
        }
        Ok(trial)
    }

    /// `cases` are all the rows of `dataset`, in order, each from the split that tests it.
    pub(crate) fn of_folds(
        dataset: &Dataset,
        mut cases: Vec<Case>,
        splits: Vec<Split>,
    ) -> Result<Self> {
        scoring::add_texts(dataset.store, &dataset.rows, &mut cases)?;
        let method = "Each of five grouped folds, by a probe and baselines selected and fitted on the other four, threshold included.";
        let mut warnings = dataset.warnings().to_vec();
        warnings.extend(dataset.unused_split_warning());
        Ok(Self { cases, splits, method, rows_fitted_on: 0, warnings })
    }

    /// Takes the cases of one `split`'s training rows, and of its test rows.
    pub(crate) fn of_split(
        dataset: &Dataset,
        training: Vec<Case>,
        test: Vec<Case>,
        split: &Split,
    ) -> Result<Self> {
        let rows =
            Vec::from_iter(split.training.iter().chain(&split.test).map(|&row| dataset.rows[row]));
        let splits = vec![Split::testing(rows.len(), |row| row >= training.len())];
        let mut cases = Vec::from_iter(training.into_iter().chain(test));
        scoring::add_texts(dataset.store, &rows, &mut cases)?;
        Ok(Self {
            cases,
            splits,
            method: HELD_OUT,
            rows_fitted_on: 0,
            warnings: dataset.warnings().to_vec(),
        })
    }

    /// The cases that are measured.
    pub(crate) fn tested(&self) -> Vec<Case> {
        let rows = self.splits.iter().flat_map(|split| &split.test);
        rows.map(|&row| self.cases[row].clone()).collect()
    }
}

/// Puts rows that go on from one another in one group, or the baselines would learn each from the rest.
fn join_extensions(cases: &mut [Case]) {
    let Some(texts) = cases.iter().map(|case| case.text.as_deref()).collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let mut joined = Joined::default();
    for (short, long) in extensions(&texts) {
        joined.join(&cases[short].labels.group, &cases[long].labels.group);
    }
    let groups =
        Vec::from_iter(cases.iter().map(|case| joined.first_of(&case.labels.group).to_owned()));
    cases.iter_mut().zip(groups).for_each(|(case, group)| case.labels.group = group);
}
