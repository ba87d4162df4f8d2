//! A vector quantised to 16 bits, for loops that are bound by memory and need only be nearly right.

use ndarray::Array1;
use pulp::Arch;

/// The number of partial sums, which lets the compiler vectorise the dot product.
const LANES: usize = 64;

pub struct QuantisedVector {
    levels: Vec<i16>,
    scale: f32,
}

impl QuantisedVector {
    pub fn new(values: &Array1<f32>) -> Self {
        let largest = values.fold(0, |largest, value| value.abs().to_bits().max(largest));
        let scale = (f32::from_bits(largest) / f32::from(i16::MAX)).max(f32::MIN_POSITIVE);
        Self { levels: values.iter().map(|value| (value / scale) as i16).collect(), scale }
    }

    pub fn dot(&self, other: &[f32]) -> f32 {
        let (levels, last_levels) = self.levels.as_chunks::<LANES>();
        let (others, last_others) = other.as_chunks::<LANES>();
        let rest =
            last_levels.iter().zip(last_others).map(|(&level, other)| f32::from(level) * other);
        let sums = Arch::new().dispatch(
            #[inline(always)]
            || {
                let mut sums = [0.0; LANES];
                for (levels, others) in levels.iter().zip(others) {
                    for lane in 0..LANES {
                        sums[lane] += f32::from(levels[lane]) * others[lane];
                    }
                }
                sums
            },
        );
        self.scale * sums.into_iter().chain(rest).sum::<f32>()
    }

    pub fn add_to(&self, sums: &mut [f32], factor: f32) {
        let factor = factor * self.scale;
        Arch::new().dispatch(
            #[inline(always)]
            move || {
                for (sum, &level) in sums.iter_mut().zip(&self.levels) {
                    *sum += factor * f32::from(level);
                }
            },
        );
    }
}
