//! One search, from training rows to a calibrated probe with its threshold.

use tacit_readout::{Description, Pooling, Probe, Readout, Tap, probability};

use super::sample::Sample;
use super::selection::{MAX_MEMBERS, Selected};
use super::{FitOptions, calibration, familiarity, layers, multilayer, steps};
use crate::dataset::Split;
use crate::{Case, Dataset, Error, Result, scoring};

pub struct Fitted {
    pub probe: Probe,
    /// With all that scoring needs, and nothing yet of its training.
    pub description: Description,
    /// A line for each member, with its votes.
    pub summary: Vec<(f32, String)>,
    /// The training rows, scored out of fold.
    pub validation: Vec<Case>,
    pub f1_by_layer: Vec<(usize, f64)>,
}

impl Fitted {
    /// No row outside `training` is looked at. `progress` gets the share that is done.
    pub fn new(
        dataset: &Dataset,
        training: &[usize],
        options: &FitOptions,
        progress: &dyn Fn(f64),
    ) -> Result<Self> {
        let sample = Sample::new(dataset, training, options)?;
        let threshold_for = |scores: &[f32]| match options.false_alarm_rate {
            None => Ok(0.5),
            Some(rate) => {
                let safe =
                    scores.iter().zip(&sample.is_unsafe).filter(|(_, is_unsafe)| !**is_unsafe);
                calibration::threshold(safe.map(|(&score, _)| score).collect(), rate)
            }
        };
        // Too few safe rows are better refused before the search than after it.
        threshold_for(&vec![0.0; training.len()])?;
        let Selected { members, signals, summary, logits, f1_by_layer } = match options.readout {
            Readout::Probe => layers::search(&sample, 1, progress)?,
            Readout::Ensemble => layers::search(&sample, MAX_MEMBERS, progress)?,
            Readout::Multilayer => multilayer::search(&sample, progress)?,
            Readout::Step => steps::search(&sample, progress)?,
            other => {
                return Err(Error::Data(format!("a {other} readout is not fitted on records")));
            }
        };
        let scale =
            calibration::scale(&logits, &sample.is_unsafe, &sample.weightings[sample.whole()]);
        let scores: Vec<_> = logits.iter().map(|logit| probability(scale * logit)).collect();
        let threshold = threshold_for(&scores)?;
        let validation = sample
            .rows
            .iter()
            .zip(scores)
            .map(|(row, score)| Case::new(row.labels.clone(), score, threshold));
        let summary = members.iter().map(|&(votes, _)| votes).zip(summary).collect();
        let probe = Probe::average(members, scale)?.with_signals(signals)?;
        let tap = Tap { layer: probe.depth(), pooling: Pooling::Mean };
        let probe = probe.with_familiar(familiarity::region(
            &sample,
            tap,
            options.readout == Readout::Step,
        )?)?;
        let mut description =
            Description::new(options.name.clone(), dataset.store.contract().clone());
        (description.readout, description.threshold) = (options.readout, threshold);
        description.languages = familiarity::languages(&sample.rows);
        Ok(Self { probe, description, summary, validation: validation.collect(), f1_by_layer })
    }

    pub fn test(&self, dataset: &Dataset, test: &[usize]) -> Result<Vec<Case>> {
        let rows: Vec<_> = test.iter().map(|&row| dataset.rows[row]).collect();
        scoring::score_rows(dataset.store, &rows, &self.probe, &self.description)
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
