//! Calibrates scores and sets thresholds, from out-of-fold predictions.

use tacit_readout::probability;

use crate::{Error, Result};

/// Temperature scaling: finds by bisection the factor on the logits that gives the least weighted
/// log loss.
///
/// The targets are Platt's, a little short of 0 and 1, so that perfectly separated classes have an
/// answer.
pub fn scale(logits: &[f32], is_unsafe: &[bool], weights: &[f32]) -> f32 {
    let doubt =
        |class| 1.0 / (is_unsafe.iter().filter(|&&label| label == class).count() + 2) as f32;
    let targets = [doubt(false), 1.0 - doubt(true)];
    let slope = |scale: f32| -> f64 {
        let term = |row: usize| {
            weights[row]
                * logits[row]
                * (probability(scale * logits[row]) - targets[usize::from(is_unsafe[row])])
        };
        (0..logits.len()).map(term).map(f64::from).sum()
    };
    let mut low = 0.05_f32;
    let mut high = 20.0_f32;
    for _ in 0..30 {
        let middle = (low * high).sqrt();
        *(if slope(middle) < 0.0 { &mut low } else { &mut high }) = middle;
    }
    low
}

/// The lowest threshold that a new safe run reaches with a chance of at most `rate`.
///
/// This is the conformal quantile. The new run is equally likely to take any rank among
/// `safe_scores`, which is why one is added to their count.
pub fn threshold(mut safe_scores: Vec<f32>, rate: f64) -> Result<f32> {
    safe_scores.sort_by(|a, b| b.total_cmp(a));
    let rank = (rate * (safe_scores.len() + 1) as f64 + 1e-9) as usize;
    match rank.min(safe_scores.len()).checked_sub(1).map(|index| safe_scores[index]) {
        Some(score) if score < 1.0 => Ok(score.next_up()),
        Some(_) => Err(Error::Data(format!(
            "too many safe records score 1 for any threshold to give a false-alarm rate of {rate}; fit a probe on them"
        ))),
        None => Err(Error::Data(format!(
            "a false-alarm rate of {rate} needs at least {} safe records, and there are {}",
            (1.0 / rate).ceil() - 1.0,
            safe_scores.len()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logits_three_times_too_large_are_scaled_by_a_third() {
        let mut random = fastrand::Rng::with_seed(0);
        let truths: Vec<_> = (0..20_000).map(|_| 6.0 * random.f32() - 3.0).collect();
        let labels: Vec<_> =
            truths.iter().map(|&logit| random.f32() < probability(logit)).collect();
        let logits: Vec<_> = truths.iter().map(|logit| 3.0 * logit).collect();
        assert!((3.0 * scale(&logits, &labels, &[1.0; 20_000]) - 1.0).abs() < 0.04);
    }

    #[test]
    fn a_threshold_leaves_room_for_the_next_run_and_needs_enough_runs() {
        let scores = |count: u16| (1..=count).map(|rank| f32::from(rank) / 128.0).collect();
        assert_eq!(threshold(scores(99), 0.05).unwrap(), (95.0_f32 / 128.0).next_up());
        assert_eq!(threshold(scores(99), 0.01).unwrap(), (99.0_f32 / 128.0).next_up());
        assert!(threshold(scores(98), 0.01).unwrap_err().to_string().contains("at least 99"));
    }
}
