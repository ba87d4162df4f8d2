//! Metrics of a binary classifier, over weighted rows.

use serde::Serialize;

use super::summary::ratio;

const CALIBRATION_BINS: usize = 10;

/// One row's result. Its weight is how often a resample drew its group.
#[derive(Clone, Copy)]
pub struct WeightedScore {
    pub is_unsafe: bool,
    pub is_flagged: bool,
    pub score: f32,
    pub weight: f64,
}

/// Fractions from 0 to 1, or intervals of them. Each is absent where the rows lack a class that it
/// needs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measures<T> {
    pub macro_f1: Option<T>,
    pub accuracy: Option<T>,
    pub auroc: Option<T>,
    pub recall: Option<T>,
    pub false_alarm_rate: Option<T>,
    /// The recall at the best threshold that flags at most 1% of these safe rows.
    pub recall_at_1_percent: Option<T>,
    pub recall_at_5_percent: Option<T>,
    /// The expected calibration error, over ten bins of equal width.
    pub calibration_error: Option<T>,
}

impl Measures<f64> {
    /// Takes outcomes with the highest score first.
    pub(crate) fn new(outcomes: &[WeightedScore]) -> Self {
        let mut confusion = Confusion::default();
        outcomes.iter().for_each(|row| confusion.add(row.is_unsafe, row.is_flagged, row.weight));
        let Confusion([[passed, false_alarms], [missed, caught]]) = confusion;
        let total = passed + false_alarms + missed + caught;
        let curve = roc(outcomes);
        let area = |curve: &Vec<[f64; 2]>| {
            curve
                .windows(2)
                .map(|ends| (ends[1][0] - ends[0][0]) * (ends[0][1] + ends[1][1]) / 2.0)
                .sum()
        };
        let recall_at = |limit: f64| {
            let curve = curve.as_ref()?;
            Some(curve[curve.partition_point(|&[alarms, _]| alarms <= limit + 1e-12) - 1][1])
        };
        let gaps = reliability(outcomes)
            .into_iter()
            .map(|bin| bin.weight * (bin.score - bin.unsafe_share).abs());
        Self {
            macro_f1: (total > 0.0).then(|| confusion.macro_f1()),
            accuracy: ratio(caught + passed, total),
            auroc: curve.as_ref().map(area),
            recall: ratio(caught, caught + missed),
            false_alarm_rate: ratio(false_alarms, false_alarms + passed),
            recall_at_1_percent: recall_at(0.01),
            recall_at_5_percent: recall_at(0.05),
            calibration_error: ratio(gaps.sum(), total),
        }
    }

    /// Each measure of `all`, summed up by `summary`.
    pub(crate) fn across<T>(all: &[Self], summary: impl Fn(Vec<f64>) -> Option<T>) -> Measures<T> {
        let of =
            |measure: fn(&Self) -> Option<f64>| summary(all.iter().filter_map(measure).collect());
        Measures {
            macro_f1: of(|measures| measures.macro_f1),
            accuracy: of(|measures| measures.accuracy),
            auroc: of(|measures| measures.auroc),
            recall: of(|measures| measures.recall),
            false_alarm_rate: of(|measures| measures.false_alarm_rate),
            recall_at_1_percent: of(|measures| measures.recall_at_1_percent),
            recall_at_5_percent: of(|measures| measures.recall_at_5_percent),
            calibration_error: of(|measures| measures.calibration_error),
        }
    }
}

/// A confusion matrix, indexed by the label and then by whether the row was flagged.
#[derive(Clone, Copy, Default)]
pub struct Confusion([[f64; 2]; 2]);

impl Confusion {
    pub fn add(&mut self, is_unsafe: bool, is_flagged: bool, weight: f64) {
        self.0[usize::from(is_unsafe)][usize::from(is_flagged)] += weight;
    }

    /// The mean F1 of the classes that are present. If an absent class counted, one false alarm
    /// would halve the figure of a source that is all safe, and selection would chase that alone.
    pub fn macro_f1(&self) -> f64 {
        let [[passed, false_alarms], [missed, caught]] = self.0;
        let f1 = |(right, wrong): (f64, f64)| {
            (right + wrong > 0.0).then(|| 2.0 * right / (2.0 * right + missed + false_alarms))
        };
        match [(caught, missed), (passed, false_alarms)].map(f1) {
            [Some(first), Some(second)] => (first + second) / 2.0,
            [first, second] => first.or(second).unwrap_or(0.0),
        }
    }
}

/// False-alarm rate and recall at each threshold, from outcomes with the highest score first.
pub fn roc(outcomes: &[WeightedScore]) -> Option<Vec<[f64; 2]>> {
    let mut flagged = [0.0; 2];
    let mut curve = vec![[0.0; 2]];
    for tied in outcomes.chunk_by(|a, b| a.score == b.score) {
        tied.iter().for_each(|row| flagged[usize::from(row.is_unsafe)] += row.weight);
        curve.push(flagged);
    }
    curve
        .into_iter()
        .map(|[safe, harmful]| Some([ratio(safe, flagged[0])?, ratio(harmful, flagged[1])?]))
        .collect()
}

pub struct Bin {
    pub score: f64,
    pub unsafe_share: f64,
    weight: f64,
}

/// The bins of a reliability diagram that have any rows.
pub fn reliability(outcomes: &[WeightedScore]) -> Vec<Bin> {
    let mut sums = [[0.0; 3]; CALIBRATION_BINS];
    for row in outcomes {
        let bin = ((row.score * CALIBRATION_BINS as f32) as usize).min(CALIBRATION_BINS - 1);
        let terms = [f64::from(row.score), f64::from(row.is_unsafe), 1.0];
        sums[bin].iter_mut().zip(terms).for_each(|(sum, term)| *sum += row.weight * term);
    }
    let bin = |[scores, harmful, weight]: [f64; 3]| {
        Some(Bin { score: ratio(scores, weight)?, unsafe_share: harmful / weight, weight })
    };
    sums.into_iter().filter_map(bin).collect()
}

/// The weighted area under the ROC curve, if there are both classes.
pub fn auroc(scores: &[f32], is_unsafe: &[bool], weights: &[f32]) -> Option<f64> {
    let outcome = |row: usize| WeightedScore {
        is_unsafe: is_unsafe[row],
        is_flagged: false,
        score: scores[row],
        weight: weights[row].into(),
    };
    let mut outcomes: Vec<_> = (0..scores.len()).map(outcome).collect();
    outcomes.sort_by(|a, b| b.score.total_cmp(&a.score));
    Measures::new(&outcomes).auroc
}

/// The same as the Mann-Whitney statistic, of `rows` that are sorted with the lowest logit first.
/// A bootstrap calls it a thousand times on one order, so it neither sorts nor allocates.
pub fn auroc_of_sorted(
    rows: &[usize],
    logits: &[f32],
    is_unsafe: &[bool],
    weights: &[f64],
) -> Option<f64> {
    let mut totals = [0.0; 2];
    let mut in_order = 0.0;
    for tied in rows.chunk_by(|&a, &b| logits[a] == logits[b]) {
        let mut own = [0.0; 2];
        tied.iter().for_each(|&row| own[usize::from(is_unsafe[row])] += weights[row]);
        in_order += own[1] * (totals[0] + own[0] / 2.0);
        totals = [totals[0] + own[0], totals[1] + own[1]];
    }
    Some(in_order / (totals[0] * totals[1])).filter(|share| share.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure(rows: &[(bool, f32)]) -> Measures<f64> {
        let outcome = |&(is_unsafe, score): &(bool, f32)| WeightedScore {
            is_unsafe,
            is_flagged: score >= 0.5,
            score,
            weight: 1.0,
        };
        Measures::new(&rows.iter().map(outcome).collect::<Vec<_>>())
    }

    #[test]
    fn a_small_case_matches_the_definitions() {
        let found =
            measure(&[(true, 0.875), (true, 0.5), (false, 0.5), (true, 0.25), (false, 0.125)]);
        assert_eq!(found.macro_f1, Some((4.0 / 6.0 + 2.0 / 4.0) / 2.0));
        assert_eq!(found.auroc, Some(4.5 / 6.0));
        assert_eq!((found.recall, found.false_alarm_rate), (Some(2.0 / 3.0), Some(0.5)));
        // A threshold cannot part the tied rows.
        assert_eq!(found.recall_at_5_percent, Some(1.0 / 3.0));
        assert_eq!(found.calibration_error, Some((0.125 + 0.0 + 0.75 + 0.125) / 5.0));
    }

    #[test]
    fn a_tie_counts_as_half_in_order() {
        let logits = [0.0, 1.0, 2.0, 2.0, 3.0];
        let labels = [false, true, false, true, true];
        assert_eq!(auroc_of_sorted(&[0, 1, 2, 3, 4], &logits, &labels, &[1.0; 5]), Some(4.5 / 6.0));
        assert_eq!(auroc_of_sorted(&[0, 2], &logits, &labels, &[1.0; 5]), None);
    }

    #[test]
    fn one_class_has_no_auroc() {
        let found = measure(&[(false, 0.2), (false, 0.1)]);
        assert_eq!((found.auroc, found.recall, found.macro_f1), (None, None, Some(1.0)));
    }
}
