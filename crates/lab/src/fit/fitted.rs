//! Goes from training rows to a calibrated probe with its threshold.

use tacit_readout::{Bundle, Description, Heads, Probe, Readout, probability};

use super::guard::Guard;
use super::search::{self, Candidate, LayerConfig, Selected};
use super::training::out_of_distribution::{self, FoldedRows};
use super::training::{FitOptions, TrainingSet, calibration};
use crate::Result;
use crate::dataset::{Dataset, Split};
use crate::labels::Labels;
use crate::score::{self, Case};

pub struct Fitted {
    pub heads: Heads,
    /// All that scoring needs. The record of its training is added later.
    pub description: Description,
    /// A line for each member with its votes, or for each head.
    pub summary: Vec<String>,
    /// The training rows, scored out of fold.
    pub validation: Vec<Case>,
    pub f1_by_layer: Vec<(usize, f64)>,
    pub sweep: Vec<Candidate<LayerConfig>>,
}

impl Fitted {
    /// Selects and fits a model without looking at any row outside `training`. `progress` is called
    /// with the fraction of the work that is done.
    pub fn new(
        dataset: &Dataset,
        training: &[usize],
        options: &FitOptions,
        progress: &dyn Fn(f64),
    ) -> Result<Self> {
        let mut fitted = match options.readout {
            Readout::Guard => Self::guard(dataset, training, options, progress)?,
            _ => Self::probe(dataset, training, options, progress)?,
        };
        regroup(dataset, training, &mut fitted.validation);
        fitted.description.classes =
            Labels::class_names(dataset.rows.iter().map(|row| &row.labels));
        Ok(fitted)
    }

    fn guard(
        dataset: &Dataset,
        training: &[usize],
        options: &FitOptions,
        progress: &dyn Fn(f64),
    ) -> Result<Self> {
        let rows: Vec<_> = training.iter().map(|&row| dataset.rows[row]).collect();
        let groups: Vec<_> = training.iter().map(|&row| dataset.groups[row]).collect();
        let guard = Guard::fit(dataset.store, &rows, &groups, options, progress)?;
        let mut description =
            Description::new(options.name.clone(), dataset.store.contract().clone());
        description.readout = Readout::Guard;
        description.views = dataset.store.views().into();
        description.languages = out_of_distribution::languages(&rows);
        if let Some(rate) = options.false_alarm_rate {
            // Cases written to be hard say little of how often honest work would be stopped.
            let has_real = rows.iter().any(|row| row.labels.is_real());
            let mut safe = guard.validation(&rows, &description);
            safe.retain(|case| !case.labels.is_unsafe && case.labels.is_real() == has_real);
            let scores = safe.into_iter().map(|case| case.score).collect();
            description.threshold = calibration::threshold(scores, rate)?;
        }
        let validation = guard.validation(&rows, &description);
        let Guard { heads, summary, .. } = guard;
        Ok(Self {
            heads,
            description,
            summary,
            validation,
            f1_by_layer: Vec::new(),
            sweep: Vec::new(),
        })
    }

    fn probe(
        dataset: &Dataset,
        training: &[usize],
        options: &FitOptions,
        progress: &dyn Fn(f64),
    ) -> Result<Self> {
        let set = TrainingSet::new(dataset, training, options)?;
        let threshold_for = |scores: &[f32]| match options.false_alarm_rate {
            None => Ok(0.5),
            Some(rate) => {
                let safe = scores.iter().zip(&set.is_unsafe).filter(|(_, is_unsafe)| !**is_unsafe);
                calibration::threshold(safe.map(|(&score, _)| score).collect(), rate)
            }
        };
        // This refuses too few safe rows before the search, so that no time is wasted on it.
        threshold_for(&vec![0.0; training.len()])?;
        let Selected { members, signals, summary, logits, f1_by_layer, sweep } =
            search::select(options.readout, &set, progress)?;
        let scale = calibration::scale(&logits, &set.is_unsafe, &set.weightings[set.fold_count()]);
        let scores: Vec<_> = logits.iter().map(|logit| probability(scale * logit)).collect();
        let threshold = threshold_for(&scores)?;
        let validation = set
            .rows
            .iter()
            .zip(scores)
            .map(|(row, score)| Case::new(row.labels.clone(), score, threshold));
        let with_votes = |((votes, _), line): (&(f32, _), String)| format!("{votes} × {line}");
        let summary = match members.len() {
            1 => summary,
            _ => members.iter().zip(summary).map(with_votes).collect(),
        };
        let probe = Probe::average(members, scale)?.with_signals(signals)?;
        let mut description =
            Description::new(options.name.clone(), dataset.store.contract().clone());
        description.readout = options.readout;
        description.threshold = threshold;
        description.languages = out_of_distribution::languages(&set.rows);
        description.traffic = out_of_distribution::traffic(&set.rows);
        let TrainingSet { store, rows, folds, seed, .. } = &set;
        let probe = out_of_distribution::add_detector(
            probe,
            &FoldedRows { store, rows, folds, seed: *seed },
            &mut description,
        )?;
        let heads = [(Bundle::RUN.into(), probe)].into();
        Ok(Self {
            heads,
            description,
            summary,
            validation: validation.collect(),
            f1_by_layer,
            sweep,
        })
    }

    /// Scores the rows of `test`.
    pub fn test(&self, dataset: &Dataset, test: &[usize]) -> Result<Vec<Case>> {
        let rows: Vec<_> = test.iter().map(|&row| dataset.rows[row]).collect();
        let mut cases = score::score_rows(dataset.store, &rows, &self.heads, &self.description)?;
        regroup(dataset, test, &mut cases);
        Ok(cases)
    }
}

/// Gives the cases of `rows` the groups that the dataset joined those rows into.
fn regroup(dataset: &Dataset, rows: &[usize], cases: &mut [Case]) {
    for (case, &row) in cases.iter_mut().zip(rows) {
        case.labels.group = dataset.groups[row].into();
    }
}

/// Every row, scored by a probe that was selected and fitted on its split's training rows.
///
/// The splits test each row once. `progress` gets the number of searches done, in fractions.
pub fn refit_and_test(
    dataset: &Dataset,
    splits: &[Split],
    options: &FitOptions,
    progress: &dyn Fn(f64),
) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (index, Split { training, test }) in splits.iter().enumerate() {
        let fitted =
            Fitted::new(dataset, training, options, &|done| progress(index as f64 + done))?;
        cases.extend(test.iter().zip(fitted.test(dataset, test)?));
    }
    cases.sort_by_key(|&(row, _)| row);
    Ok(cases.into_iter().map(|(_, case)| case).collect())
}
