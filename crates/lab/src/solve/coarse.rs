//! A vector kept in 16 bits, for loops that wait on memory and need only be nearly right.

use ndarray::Array1;
use pulp::Arch;

/// Sums kept apart, so that the compiler may add them in parallel.
const LANES: usize = 64;

pub struct Coarse {
    steps: Vec<i16>,
    unit: f32,
}

impl Coarse {
    pub fn new(values: &Array1<f32>) -> Self {
        let largest = values.fold(0, |largest, value| value.abs().to_bits().max(largest));
        let unit = (f32::from_bits(largest) / f32::from(i16::MAX)).max(f32::MIN_POSITIVE);
        Self { steps: values.iter().map(|value| (value / unit) as i16).collect(), unit }
    }

    pub fn dot(&self, other: &[f32]) -> f32 {
        let ((steps, last_steps), (others, last_others)) =
            (self.steps.as_chunks::<LANES>(), other.as_chunks::<LANES>());
        let rest = last_steps.iter().zip(last_others).map(|(&step, other)| f32::from(step) * other);
        let sums = Arch::new().dispatch(
            #[inline(always)]
            || {
                let mut sums = [0.0; LANES];
                for (steps, others) in steps.iter().zip(others) {
                    for lane in 0..LANES {
                        sums[lane] += f32::from(steps[lane]) * others[lane];
                    }
                }
                sums
            },
        );
        self.unit * sums.into_iter().chain(rest).sum::<f32>()
    }

    pub fn add_to(&self, sums: &mut [f32], factor: f32) {
        let factor = factor * self.unit;
        Arch::new().dispatch(
            #[inline(always)]
            move || {
                for (sum, &step) in sums.iter_mut().zip(&self.steps) {
                    *sum += factor * f32::from(step);
                }
            },
        );
    }
}
