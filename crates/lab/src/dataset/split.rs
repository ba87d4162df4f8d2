//! Divides rows into those to fit on and those to test.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Dataset;
use super::folds::{FOLDS, TEST_FOLD, fold_of};
use crate::{Error, Result};

/// The indexes of the rows to fit on, and of the rows to test.
pub(crate) struct Split {
    pub training: Vec<usize>,
    pub test: Vec<usize>,
}

impl Split {
    /// Tests the rows for which `is_tested` holds, and fits on the others.
    pub fn new(rows: usize, is_tested: impl Fn(usize) -> bool) -> Self {
        let (test, training) = (0..rows).partition(|&row| is_tested(row));
        Self { training, test }
    }

    /// One split for each fold that has rows, which tests that fold.
    pub fn by_fold(groups: &[&str], seed: u64) -> Vec<Self> {
        let folds: Vec<_> = groups.iter().map(|group| fold_of(group, seed)).collect();
        let splits = (0..FOLDS).map(|fold| Self::new(folds.len(), |row| folds[row] == fold));
        splits.filter(|split| !split.test.is_empty()).collect()
    }
}

impl Dataset<'_> {
    /// A warning for whoever cross-validates rows that name their own split.
    pub fn unused_split_warning(&self) -> Option<String> {
        self.declared_test()
            .map(|_| "cross-validation tests every row, so the rows' own split is not used".into())
    }

    /// The rows to fit on and to test: as their `split` says, or else with one fold held out.
    pub(crate) fn train_and_test(&self, seed: u64) -> Split {
        let Some(is_tested) = self.declared_test() else {
            return Split::new(self.rows.len(), |row| fold_of(self.groups[row], seed) == TEST_FOLD);
        };
        let mut split = Split::new(self.rows.len(), |row| is_tested[row]);
        let tested: HashSet<_> = split.test.iter().map(|&row| self.groups[row]).collect();
        split.training.retain(|&row| !tested.contains(self.groups[row]));
        split
    }

    /// Whether each row's `split` is `test` or, if no row's is, `validation`.
    pub(crate) fn declared_test(&self) -> Option<Vec<bool>> {
        let splits = self.rows.iter().map(|row| row.labels.field("split").unwrap_or_default());
        let splits: Vec<_> = splits.map(|split| split.trim().to_lowercase()).collect();
        let marked = |starts: &[&str]| -> Vec<_> {
            splits.iter().map(|split| starts.iter().any(|start| split.starts_with(start))).collect()
        };
        let choices = [marked(&["test", "hold", "held"]), marked(&["val", "dev", "eval"])];
        choices.into_iter().find(|marked| marked.contains(&true) && marked.contains(&false))
    }

    /// One split for each source, which tests that source and fits on none of its groups.
    pub(crate) fn by_source(&self) -> Result<Vec<Split>> {
        let mut groups_by_source = BTreeMap::<_, BTreeSet<_>>::new();
        for (row, group) in self.rows.iter().zip(&self.groups) {
            groups_by_source.entry(&row.labels.source).or_default().insert(group);
        }
        if groups_by_source.len() < 2 {
            return Err(Error::Data(
                "leaving a source out needs records of two sources or more".into(),
            ));
        }
        let split = |(source, groups): (&String, BTreeSet<_>)| {
            let mut split =
                Split::new(self.rows.len(), |row| self.rows[row].labels.source == *source);
            split.training.retain(|&row| !groups.contains(&self.groups[row]));
            split
        };
        Ok(groups_by_source.into_iter().map(split).collect())
    }
}
