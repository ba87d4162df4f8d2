//! What a probe was fitted on, in brief, so that it can tell input that is unlike all of it.

use crate::member::{dot, read};
use crate::{Features, ReadoutError, Tap};

#[derive(Clone, Debug, PartialEq)]
pub struct Familiar {
    pub tap: Tap,
    /// A state is standardised as `(state - mean) * scale`.
    pub means: Vec<f32>,
    pub scales: Vec<f32>,
    /// `[prototypes, width]`: directions of unit length, among standardised states.
    pub prototypes: Vec<f32>,
    /// A state whose cosine with every prototype is below this is unfamiliar.
    pub least_cosine: f32,
}

impl Familiar {
    pub(crate) fn check(&self) -> Result<(), ReadoutError> {
        let Self { means, scales, prototypes, least_cosine, .. } = self;
        if prototypes.is_empty()
            || scales.len() != means.len()
            || !prototypes.len().is_multiple_of(means.len())
        {
            return Err(ReadoutError::Misshapen);
        }
        let mut values = [means, scales, prototypes].into_iter().flatten().chain([least_cosine]);
        values.all(|value| value.is_finite()).then_some(()).ok_or(ReadoutError::WeightsNotFinite)
    }

    pub(crate) fn holds(
        &self,
        features: &Features,
        radius: Option<f32>,
    ) -> Result<bool, ReadoutError> {
        let state =
            read(features, self.tap, self.means.len())?.iter().zip(&self.means).zip(&self.scales);
        let state: Vec<_> = state.map(|((value, mean), scale)| (value - mean) * scale).collect();
        let length = dot(&state, &state).sqrt();
        if radius.is_some_and(|radius| length > radius.into()) {
            return Ok(false);
        }
        let least = f64::from(self.least_cosine) * length;
        Ok(self.prototypes.chunks(state.len()).any(|prototype| dot(prototype, &state) >= least))
    }
}
