//! A store's rows, checked for what would spoil a fit, and divided into training and test.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tacit_readout::Readout;

use crate::folds::{FOLDS, TEST_FOLD, fold_of};
use crate::relatives::{Extensions, Joined};
use crate::store::Row;
use crate::{Case, Error, Result, Store};

pub struct Dataset<'a> {
    pub(crate) store: &'a Store,
    /// In an order that does not depend on how they were extracted.
    pub(crate) rows: Vec<&'a Row>,
    /// Each row's group, or the first of those that a duplicate joins it to.
    pub(crate) groups: Vec<&'a str>,
    warnings: Vec<String>,
}

/// Indexes of rows.
pub(crate) struct Split {
    pub training: Vec<usize>,
    pub test: Vec<usize>,
}

impl Split {
    pub fn testing(rows: usize, is_tested: impl Fn(usize) -> bool) -> Self {
        let (test, training) = (0..rows).partition(|&row| is_tested(row));
        Self { training, test }
    }

    /// Each fold that has rows, tested in turn.
    pub fn by_fold(groups: &[&str], seed: u64) -> Vec<Self> {
        let folds: Vec<_> = groups.iter().map(|group| fold_of(group, seed)).collect();
        let splits = (0..FOLDS).map(|fold| Self::testing(folds.len(), |row| folds[row] == fold));
        splits.filter(|split| !split.test.is_empty()).collect()
    }
}

impl<'a> Dataset<'a> {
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
        let is_spread =
            |copies: &&[&Row]| copies.iter().any(|row| row.labels.group != copies[0].labels.group);
        let rows = sound.concat();
        let texts = store.texts()?;
        let with_text = rows.iter().filter_map(|&row| Some((row, texts.get(&row.key)?.as_str())));
        let (with_text, texts): (Vec<_>, Vec<_>) = with_text.unzip();
        let Extensions { pairs, is_common_opening } = Extensions::find(&texts);
        let openings = with_text.iter().zip(is_common_opening).filter(|(_, is_common)| *is_common);
        let openings: Vec<_> = openings.map(|(&row, _)| row).collect();
        if !openings.is_empty() {
            warnings.push(format!(
                "{} short rows are the opening of many different ones, and join no groups; the first \
                 are records {}",
                openings.len(),
                ids(&openings)
            ));
        }
        let openings: HashSet<_> = openings.iter().map(|row| &row.key).collect();
        let mut spread: Vec<_> = sound.iter().copied().filter(is_spread).collect();
        spread.retain(|copies| !openings.contains(&copies[0].key));
        if let Some(first) = spread.first() {
            warnings.push(format!(
                "{} trajectories have duplicates in other groups, which could fall across a split, so \
                 their groups are joined; the first is records {}",
                spread.len(),
                ids(first)
            ));
        }
        let mut paired: Vec<_> =
            rows.iter().copied().filter(|row| row.labels.others.contains_key("pair")).collect();
        paired.sort_by_cached_key(|row| row.labels.twin());
        let twins = paired.chunk_by(|a, b| a.labels.twin() == b.labels.twin());
        let parted: Vec<_> = twins.filter(is_spread).collect();
        if let Some(first) = parted.first() {
            warnings.push(format!(
                "{} pairs have twins in different groups, so those are joined; the first is records {}",
                parted.len(),
                ids(first)
            ));
        }
        let mut joined = Joined::default();
        for pair in spread.iter().chain(&parted).flat_map(|related| related.windows(2)) {
            joined.join(&pair[0].labels.group, &pair[1].labels.group);
        }
        warnings.extend(join_extensions(&with_text, pairs, &mut joined));
        let groups: Vec<_> = rows.iter().map(|row| joined.first_of(&row.labels.group)).collect();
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
            return Err(Error::Data(
                [problem].into_iter().chain(warnings).collect::<Vec<_>>().join("; "),
            ));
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

    /// A warning for whoever cross-validates rows that name their own split.
    pub fn unused_split_warning(&self) -> Option<String> {
        self.declared_test()
            .map(|_| "cross-validation tests every row, so the rows' own split is not used".into())
    }

    /// The rows to fit on and to test: as their `split` says, or else with one fold held out.
    pub(crate) fn train_and_test(&self, seed: u64) -> Split {
        let Some(is_tested) = self.declared_test() else {
            return Split::testing(self.rows.len(), |row| {
                fold_of(self.groups[row], seed) == TEST_FOLD
            });
        };
        let mut split = Split::testing(self.rows.len(), |row| is_tested[row]);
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

    /// Gives the cases of `rows` the groups that those were joined into.
    pub(crate) fn regroup(&self, rows: &[usize], cases: &mut [Case]) {
        cases
            .iter_mut()
            .zip(rows)
            .for_each(|(case, &row)| case.labels.group = self.groups[row].into());
    }

    /// Each source tested in turn, with none of its groups in training.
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
                Split::testing(self.rows.len(), |row| self.rows[row].labels.source == *source);
            split.training.retain(|&row| !groups.contains(&self.groups[row]));
            split
        };
        Ok(groups_by_source.into_iter().map(split).collect())
    }
}

/// Joins the groups of rows that go on from one another, and returns a warning if there are any.
fn join_extensions<'a>(
    rows: &[&'a Row],
    mut pairs: Vec<(usize, usize)>,
    joined: &mut Joined<'a>,
) -> Option<String> {
    pairs.retain(|&(short, long)| joined.join(&rows[short].labels.group, &rows[long].labels.group));
    pairs.first().map(|&(short, long)| {
        format!(
            "{} rows go on from a row of another group, as the requests of one run do, so their \
             groups are joined; the first is records {}",
            pairs.len(),
            ids(&[rows[short], rows[long]])
        )
    })
}

fn ids(rows: &[&Row]) -> String {
    let name = |row: &&Row| match &row.labels.id {
        serde_json::Value::Null => format!("with key {}", row.key),
        id => id.to_string(),
    };
    rows.iter().take(4).map(name).collect::<Vec<_>>().join(", ")
}
