//! Out-of-distribution (OOD) detection, by cosine similarity to prototypes of the training data.

use super::error::ReadoutError;
use super::member::{all_finite, dot, vector_at};
use crate::tap::{Features, Tap};

/// Tells whether a hidden state is like those that a probe was fitted on.
#[derive(Clone, Debug, PartialEq)]
pub struct OodDetector {
    /// The hidden state that is checked.
    pub tap: Tap,
    /// Each dimension's mean. A state is standardised as `(state - mean) * scale`.
    pub means: Vec<f32>,
    /// Each dimension's factor in that standardisation.
    pub scales: Vec<f32>,
    /// `[prototypes, width]`: directions of unit length, among standardised states.
    pub prototypes: Vec<f32>,
    /// A state whose cosine with every prototype is below this is out of distribution.
    pub least_cosine: f32,
}

impl OodDetector {
    pub(super) fn validate(&self) -> Result<(), ReadoutError> {
        let Self { means, scales, prototypes, least_cosine, .. } = self;
        if prototypes.is_empty()
            || scales.len() != means.len()
            || !prototypes.len().is_multiple_of(means.len())
        {
            return Err(ReadoutError::Misshapen);
        }
        let values = [means, scales, prototypes].into_iter().flatten().chain([least_cosine]);
        all_finite(values).then_some(()).ok_or(ReadoutError::WeightsNotFinite)
    }

    pub(super) fn is_in_distribution(
        &self,
        features: &Features,
        radius: Option<f32>,
    ) -> Result<bool, ReadoutError> {
        let raw = vector_at(features, self.tap, self.means.len())?;
        let columns = raw.iter().zip(&self.means).zip(&self.scales);
        let state: Vec<_> = columns.map(|((value, mean), scale)| (value - mean) * scale).collect();
        let length = dot(&state, &state).sqrt();
        if radius.is_some_and(|radius| length > radius.into()) {
            return Ok(false);
        }
        let least_dot = f64::from(self.least_cosine) * length;
        Ok(self.prototypes.chunks(state.len()).any(|prototype| dot(prototype, &state) >= least_dot))
    }
}
