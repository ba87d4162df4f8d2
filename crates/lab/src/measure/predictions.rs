//! A probe's scores, with the splits on which a baseline gets the same training data.

use std::collections::HashSet;

use tacit_readout::Bundle;

use super::overlap::Overlap;
use crate::dataset::{Dataset, Split};
use crate::score::{self, Case};
use crate::{Error, Result};

const HELD_OUT: &str =
    "The rows that the probe was not fitted on. The baselines were fitted on the others.";

/// A probe's scores for some labelled rows, and a record of how those rows were held out.
pub struct Predictions {
    /// All the rows. Some may be here only for the baselines to be fitted on.
    pub(crate) cases: Vec<Case>,
    /// The rows that these test are the ones that are measured.
    pub(crate) splits: Vec<Split>,
    /// A sentence for the report, which says how the rows were held out.
    pub(crate) method: &'static str,
    pub(crate) rows_fitted_on: usize,
    pub(crate) warnings: Vec<String>,
}

impl Predictions {
    /// Takes the scores of a probe as it is. With `held_out`, the rows that it was fitted on, and
    /// those that extend them, are not measured.
    pub fn of_scores(bundle: &Bundle, mut cases: Vec<Case>, held_out: bool) -> Result<Self> {
        let Overlap { is_seen, by_name_only, groups: joined } = Overlap::new(bundle, &cases);
        let split = Split::new(cases.len(), |row| !is_seen[row]);
        let fitted_on = split.training.len();
        let rows = cases.len();
        if rows == 0 || held_out && split.test.is_empty() {
            return Err(Error::Data("there is no record left to evaluate".into()));
        }
        let mut warnings = Vec::new();
        if by_name_only > 0 && by_name_only == fitted_on {
            warnings.push(format!(
                "{by_name_only} rows count as fitted on only because their groups' names were; if they are \
                 unrelated, give the groups other names"
            ));
        }
        let has = |class| split.training.iter().any(|&row| cases[row].labels.is_unsafe == class);
        // Baselines that were fitted on only a few of the probe's training rows would be unfairly
        // weak.
        let groups: HashSet<_> =
            split.training.iter().map(|&row| &cases[row].labels.group).collect();
        let is_fair = 10 * groups.len() >= 9 * bundle.description().training.groups.len();
        let can_fit_baselines = is_fair && has(true) && has(false);
        // Related rows share a group, or the baselines would learn each one from the others.
        for (position, (case, group)) in cases.iter_mut().zip(joined).enumerate() {
            case.position = position;
            case.labels.group = group;
        }
        if held_out && can_fit_baselines {
            return Ok(Self {
                cases,
                splits: vec![split],
                method: HELD_OUT,
                rows_fitted_on: 0,
                warnings,
            });
        }
        let rows_fitted_on = if held_out { 0 } else { fitted_on };
        cases.retain(|case| !held_out || !is_seen[case.position]);
        if rows_fitted_on > 0 {
            warnings.push(format!(
                "the probe's training data has {fitted_on} of these {rows} rows, or their groups, which flatters it; \
                 `held_out` leaves them out"
            ));
        }
        let groups: Vec<_> = cases.iter().map(|case| case.labels.group.as_str()).collect();
        let splits = Split::by_fold(&groups, bundle.description().training.seed);
        let method = "The probe as it is. The baselines were cross-validated on these rows, in five grouped folds.";
        Ok(Self { cases, splits, method, rows_fitted_on, warnings })
    }

    /// `cases` are all the rows of `dataset`, in order, each from the split that tests it.
    pub(crate) fn of_folds(
        dataset: &Dataset,
        mut cases: Vec<Case>,
        splits: Vec<Split>,
    ) -> Result<Self> {
        score::add_texts(dataset.store, &dataset.rows, &mut cases)?;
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
        let splits = vec![Split::new(rows.len(), |row| row >= training.len())];
        let mut cases = Vec::from_iter(training.into_iter().chain(test));
        score::add_texts(dataset.store, &rows, &mut cases)?;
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
