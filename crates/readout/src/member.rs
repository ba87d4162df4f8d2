//! The models that a probe averages. Any standardisation is folded into their weights.

use std::collections::BTreeMap;

use crate::{Features, ReadoutError, Tap};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Member {
    /// Logistic regression.
    Linear { weights: Features, bias: f32 },
    /// One hidden layer of rectified units, over some dimensions of each tap.
    Network { inputs: BTreeMap<Tap, Inputs>, hidden_bias: Vec<f32>, output: Vec<f32>, bias: f32 },
}

/// What a network reads at one tap.
#[derive(Clone, Debug, PartialEq)]
pub struct Inputs {
    /// One for each dimension of the tap.
    pub is_read: Vec<bool>,
    /// `[dimensions read, hidden units]`.
    pub weights: Vec<f32>,
}

impl Member {
    pub(crate) fn taps(&self) -> Vec<Tap> {
        match self {
            Self::Linear { weights, .. } => weights.keys().copied().collect(),
            Self::Network { inputs, .. } => inputs.keys().copied().collect(),
        }
    }

    /// Checks its weights, and returns whether any input can move its output.
    pub(crate) fn check(&self) -> Result<bool, ReadoutError> {
        let (first, rest, bias): (Vec<&[f32]>, Vec<&[f32]>, _) = match self {
            Self::Linear { weights, bias } => {
                (weights.values().map(Vec::as_slice).collect(), vec![], bias)
            }
            Self::Network { inputs, hidden_bias, output, bias } => {
                let units = output.len();
                let fits = |inputs: &Inputs| {
                    inputs.weights.len()
                        == units * inputs.is_read.iter().filter(|&&read| read).count()
                };
                if units == 0 || hidden_bias.len() != units || !inputs.values().all(fits) {
                    return Err(ReadoutError::Misshapen);
                }
                (
                    inputs.values().map(|inputs| &inputs.weights[..]).collect(),
                    vec![output, hidden_bias],
                    bias,
                )
            }
        };
        if !first
            .iter()
            .chain(&rest)
            .copied()
            .flatten()
            .chain([bias])
            .all(|value| value.is_finite())
        {
            return Err(ReadoutError::WeightsNotFinite);
        }
        let is_used = |weights: &&[f32]| weights.iter().any(|&weight| weight != 0.0);
        Ok(first.iter().any(is_used) && rest.first().is_none_or(is_used))
    }

    pub(crate) fn logit(&self, features: &Features) -> Result<f64, ReadoutError> {
        let logit = match self {
            Self::Linear { weights, bias } => {
                let terms = weights
                    .iter()
                    .map(|(&tap, weights)| Ok(dot(weights, read(features, tap, weights.len())?)));
                terms.sum::<Result<f64, _>>()? + f64::from(*bias)
            }
            Self::Network { inputs, hidden_bias, output, bias } => {
                let mut hidden: Vec<_> = hidden_bias.iter().copied().map(f64::from).collect();
                for (&tap, Inputs { is_read, weights }) in inputs {
                    let values = read(features, tap, is_read.len())?.iter().zip(is_read);
                    let values =
                        values.filter_map(|(&value, &read)| read.then_some(f64::from(value)));
                    for (value, weights) in values.zip(weights.chunks(hidden.len())) {
                        hidden
                            .iter_mut()
                            .zip(weights)
                            .for_each(|(sum, &weight)| *sum += value * f64::from(weight));
                    }
                }
                // Rectifying would turn a NaN into a zero.
                if !hidden.iter().all(|sum| sum.is_finite()) {
                    return Err(ReadoutError::NotFinite);
                }
                let terms = hidden
                    .iter()
                    .zip(output)
                    .map(|(sum, &weight)| sum.max(0.0) * f64::from(weight));
                terms.sum::<f64>() + f64::from(*bias)
            }
        };
        Some(logit).filter(|&logit| (logit as f32).is_finite()).ok_or(ReadoutError::NotFinite)
    }
}

pub(crate) fn read(features: &Features, tap: Tap, width: usize) -> Result<&[f32], ReadoutError> {
    let values = features.get(&tap).filter(|values| values.len() == width);
    values.map(Vec::as_slice).ok_or(ReadoutError::MissingFeatures { tap, width })
}

pub(crate) fn dot(weights: &[f32], values: &[f32]) -> f64 {
    weights.iter().zip(values).map(|(&weight, &value)| f64::from(weight) * f64::from(value)).sum()
}
