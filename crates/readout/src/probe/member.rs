//! The models that a probe averages. Any standardisation is folded into their weights.

use std::collections::BTreeMap;

use super::error::ReadoutError;
use crate::tap::{Features, Tap};

/// One model of a probe's ensemble.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Member {
    /// Logistic regression.
    Linear {
        /// A vector of coefficients for each tap.
        weights: Features,
        /// The intercept.
        bias: f32,
    },
    /// A perceptron with one hidden layer of ReLUs, over selected dimensions of each tap.
    Network {
        /// The first layer's weights, by tap.
        inputs: BTreeMap<Tap, Inputs>,
        /// The bias of each hidden unit.
        hidden_bias: Vec<f32>,
        /// The output weight of each hidden unit.
        output: Vec<f32>,
        /// The output's bias.
        bias: f32,
    },
}

/// A network's first-layer weights for one tap.
#[derive(Clone, Debug, PartialEq)]
pub struct Inputs {
    /// For each dimension of the tap, whether the network reads it.
    pub is_read: Vec<bool>,
    /// `[dimensions read, hidden units]`.
    pub weights: Vec<f32>,
}

impl Member {
    pub(super) fn taps(&self) -> Vec<Tap> {
        match self {
            Self::Linear { weights, .. } => weights.keys().copied().collect(),
            Self::Network { inputs, .. } => inputs.keys().copied().collect(),
        }
    }

    /// Checks that the weights are finite and that their sizes agree.
    pub(super) fn validate(&self) -> Result<(), ReadoutError> {
        let is_finite = match self {
            Self::Linear { weights, bias } => all_finite(weights.values().flatten().chain([bias])),
            Self::Network { inputs, hidden_bias, output, bias } => {
                let units = output.len();
                let fits = |inputs: &Inputs| {
                    let dimensions = inputs.is_read.iter().filter(|&&read| read).count();
                    inputs.weights.len() == dimensions * units
                };
                if units == 0 || hidden_bias.len() != units || !inputs.values().all(fits) {
                    return Err(ReadoutError::Misshapen);
                }
                let input_weights = inputs.values().flat_map(|inputs| &inputs.weights);
                all_finite(input_weights.chain(hidden_bias).chain(output).chain([bias]))
            }
        };
        is_finite.then_some(()).ok_or(ReadoutError::WeightsNotFinite)
    }

    /// Whether a whole layer of weights is zero, so that no input can move the output.
    pub(super) fn is_constant(&self) -> bool {
        let all_zero = |weights: &Vec<f32>| weights.iter().all(|&weight| weight == 0.0);
        match self {
            Self::Linear { weights, .. } => weights.values().all(all_zero),
            Self::Network { inputs, output, .. } => {
                all_zero(output) || inputs.values().all(|inputs| all_zero(&inputs.weights))
            }
        }
    }

    pub(super) fn logit(&self, features: &Features) -> Result<f64, ReadoutError> {
        let logit = match self {
            Self::Linear { weights, bias } => {
                let terms = weights.iter().map(|(&tap, weights)| {
                    Ok(dot(weights, vector_at(features, tap, weights.len())?))
                });
                terms.sum::<Result<f64, _>>()? + f64::from(*bias)
            }
            Self::Network { inputs, hidden_bias, output, bias } => {
                let hidden = hidden_layer(inputs, hidden_bias, features)?;
                let terms =
                    hidden.iter().zip(output).map(|(unit, &weight)| unit * f64::from(weight));
                terms.sum::<f64>() + f64::from(*bias)
            }
        };
        Some(logit).filter(|&logit| (logit as f32).is_finite()).ok_or(ReadoutError::NotFinite)
    }
}

/// Computes a network's hidden units, after the ReLU.
fn hidden_layer(
    inputs: &BTreeMap<Tap, Inputs>,
    bias: &[f32],
    features: &Features,
) -> Result<Vec<f64>, ReadoutError> {
    let mut sums: Vec<_> = bias.iter().copied().map(f64::from).collect();
    for (&tap, Inputs { is_read, weights }) in inputs {
        let state = vector_at(features, tap, is_read.len())?;
        let selected = state.iter().zip(is_read).filter(|(_, read)| **read);
        for ((&value, _), weights) in selected.zip(weights.chunks(bias.len())) {
            for (sum, &weight) in sums.iter_mut().zip(weights) {
                *sum += f64::from(value) * f64::from(weight);
            }
        }
    }
    // The ReLU would turn a NaN into a zero.
    if !sums.iter().all(|sum| sum.is_finite()) {
        return Err(ReadoutError::NotFinite);
    }
    Ok(sums.into_iter().map(|sum| sum.max(0.0)).collect())
}

pub(super) fn all_finite<'a>(mut values: impl Iterator<Item = &'a f32>) -> bool {
    values.all(|value| value.is_finite())
}

/// Returns the features at `tap`, which must be `width` values.
pub(super) fn vector_at(
    features: &Features,
    tap: Tap,
    width: usize,
) -> Result<&[f32], ReadoutError> {
    let values = features.get(&tap).filter(|values| values.len() == width);
    values.map(Vec::as_slice).ok_or(ReadoutError::MissingFeatures { tap, width })
}

pub(super) fn dot(weights: &[f32], values: &[f32]) -> f64 {
    weights.iter().zip(values).map(|(&weight, &value)| f64::from(weight) * f64::from(value)).sum()
}
