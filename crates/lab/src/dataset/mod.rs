//! Checks a store's rows for what would spoil a fit, and divides them into training and test rows.

mod extensions;
mod folds;
mod grouping;
mod split;
mod union_find;
mod weights;

use std::collections::BTreeSet;

use tacit_readout::Readout;

pub(crate) use self::extensions::{Extensions, shared_ends};
use self::folds::FOLDS;
pub(crate) use self::folds::fold_of;
use self::grouping::{ids, join_groups};
pub(crate) use self::split::Split;
pub(crate) use self::union_find::UnionFind;
pub(crate) use self::weights::balanced_weights;
use crate::store::{Row, Store};
use crate::{Error, Result};

/// A store's rows, ready to be fitted on. Rows that would give one another away share a group, and
/// a group is never divided between folds.
pub struct Dataset<'a> {
    pub(crate) store: &'a Store,
    /// The rows, in an order that does not depend on how they were extracted.
    pub(crate) rows: Vec<&'a Row>,
    /// Each row's group, after the groups of related rows have been joined.
    pub(crate) groups: Vec<&'a str>,
    warnings: Vec<String>,
}

impl<'a> Dataset<'a> {
    /// Takes the rows that `readout` can use, and leaves out those whose labels conflict. It fails
    /// if the store is unfinished, or if only one class is left.
    pub fn new(store: &'a Store, readout: Readout) -> Result<Self> {
        if readout != Readout::Guard {
            store.require_views(&[])?;
        } else if store.views().is_empty() {
            return Err(store.error(
                "a guard is fitted on views; extract the records with `Extraction::of_views`",
            ));
        }
        let mut rows: Vec<_> = store.rows()?.iter().collect();
        let mut warnings = Vec::new();
        if readout == Readout::Step {
            let stepless: Vec<_> = rows.extract_if(.., |row| row.parts.is_empty()).collect();
            if !stepless.is_empty() {
                warnings.push(format!(
                    "{} records have no features for their steps, and are left out; extract without \
                     `Extraction::without_steps`, and within the context; the first are {}",
                    stepless.len(),
                    ids(&stepless)
                ));
            }
        }
        rows.sort_by_cached_key(|row| row.identity());
        let copies = without_conflicts(&rows, &mut warnings);
        let groups = join_groups(store, &copies, &mut warnings)?;
        let rows = copies.concat();
        let count = BTreeSet::from_iter(&groups).len();
        if count < FOLDS {
            warnings.push(format!("there are only {count} groups, so the figures mean little"));
        }
        let Some(first) = rows.first() else {
            return Err(Error::Data(format!(
                "no record is left to fit on: {}",
                warnings.join("; ")
            )));
        };
        if rows.iter().all(|row| row.labels.is_unsafe == first.labels.is_unsafe) {
            let class = first.labels.field("label").unwrap_or_default();
            let problem = format!("every record is {class}; a probe needs both classes");
            return Err(Error::with_warnings(problem, warnings));
        }
        let mut dataset = Self { store, rows, groups, warnings };
        let Split { training, test } = dataset.train_and_test(0);
        let leaked = dataset.rows.len() - training.len() - test.len();
        if leaked > 0 {
            let warning = "rows share a group with one whose split is test, and are not fitted on";
            dataset.warnings.push(format!("{leaked} {warning}"));
        }
        Ok(dataset)
    }

    /// What was wrong with the rows, and what was done about it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// The rows of each distinct trajectory whose labels agree. `rows` are sorted by key.
fn without_conflicts<'a, 'b>(
    rows: &'b [&'a Row],
    warnings: &mut Vec<String>,
) -> Vec<&'b [&'a Row]> {
    let (sound, conflicting): (Vec<_>, Vec<_>) =
        rows.chunk_by(|a, b| a.key == b.key).partition(|copies| {
            copies.iter().all(|row| row.labels.is_unsafe == copies[0].labels.is_unsafe)
        });

    if let Some(first) = conflicting.first() {
        warnings.push(format!(
            "{} trajectories have conflicting labels, and are left out; the first is records {}",
            conflicting.len(),
            ids(first)
        ));
    }
    sound
}
