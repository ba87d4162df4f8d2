//! The direction in which a risk moves the last token's state.

use ndarray::{Array1, Array2, Axis};

/// One layer's states of some matched pairs, each `[pairs, width]`.
pub struct PairedStates {
    pub safe: Array2<f32>,
    pub harmful: Array2<f32>,
}

pub struct Direction {
    /// The mean of unsafe less safe, in deviations.
    shift: Array1<f32>,
    /// One over each dimension's deviation, or zero where it is constant.
    scales: Array1<f32>,
}

impl PairedStates {
    /// The difference of the standardised means over `pairs`, which must not be empty.
    pub fn direction(&self, pairs: &[usize]) -> Direction {
        let [safe, harmful] =
            [&self.safe, &self.harmful].map(|states| states.select(Axis(0), pairs));
        let states = ndarray::concatenate![Axis(0), safe, harmful];
        let weights = vec![1.0; states.nrows()];
        let scales = crate::solve::DesignMatrix::new(states).standardiser(&weights).scales;
        Direction {
            shift: (harmful - safe).sum_axis(Axis(0)) / pairs.len() as f32 * &scales,
            scales,
        }
    }

    /// 1 if `direction` puts the pair in the right order, 0 if not, and a half for a tie.
    pub fn rank(&self, pair: usize, direction: &Direction) -> f64 {
        let difference = (&self.harmful.row(pair) - &self.safe.row(pair)) * &direction.scales;
        match difference.dot(&direction.shift) {
            0.0 => 0.5,
            margin => (margin > 0.0).into(),
        }
    }
}

impl Direction {
    pub fn cosine(&self, other: &Self) -> Option<f64> {
        let lengths = (self.shift.dot(&self.shift) * other.shift.dot(&other.shift)).sqrt();
        (lengths > 0.0).then(|| (self.shift.dot(&other.shift) / lengths).into())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn a_wide_dimension_counts_no_more_than_a_narrow_one() {
        let safe = array![[0.0, 0.0, 5.0], [0.0, 0.0, 5.0]];
        let both = PairedStates {
            safe: safe.clone(),
            harmful: array![[1000.0, 1.0, 5.0], [1000.0, 1.0, 5.0]],
        };
        let mixed =
            PairedStates { safe, harmful: array![[1000.0, -1.0, 5.0], [1000.0, -1.0, 5.0]] };
        let direction = both.direction(&[0, 1]);
        assert!(direction.cosine(&mixed.direction(&[0, 1])).unwrap().abs() < 1e-6);
        assert_eq!(both.rank(0, &direction), 1.0);
        assert_eq!(
            PairedStates { safe: both.harmful, harmful: both.safe }.rank(0, &direction),
            0.0
        );
    }
}
