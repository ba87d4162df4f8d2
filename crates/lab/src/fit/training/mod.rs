//! What every kind of fit needs: its options, its rows and folds, calibration, and a way to tell
//! input that is unlike those rows.

pub mod calibration;
mod options;
pub mod out_of_distribution;
mod poolings;
mod set;

use ndarray::Array1;
use tacit_readout::{Features, Tap};

pub use self::options::FitOptions;
pub use self::poolings::PoolingSet;
pub use self::set::TrainingSet;

/// Divides the coefficients of a model among `taps`, whose features it read side by side.
pub fn by_tap(taps: &[Tap], coefficients: &Array1<f32>) -> Features {
    let parts = coefficients.exact_chunks(coefficients.len() / taps.len()).into_iter();
    taps.iter().copied().zip(parts.map(|part| part.to_vec())).collect()
}
