//! From features to a logit.

use std::collections::BTreeSet;

use crate::member::dot;
use crate::{Familiar, Features, Member, Tap};

/// The weighted mean of its members' probabilities, calibrated.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub(crate) members: Vec<(f32, Member)>,
    /// Multiplies the logit, and so moves no score across one half.
    pub(crate) scale: f32,
    /// A step readout's weights on what is known of a step beside its features.
    pub(crate) signals: Vec<f32>,
    pub(crate) familiar: Option<Familiar>,
    pub(crate) radius: Option<f32>,
}

/// What a probe makes of one set of features.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    pub logit: f32,
    /// False if they are unlike all that it was fitted on, so that a low logit means little.
    pub is_familiar: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadoutError {
    #[error("the probe's weights are all zero, so it would give every input one score")]
    Constant,
    #[error("the probe's weights are not all finite")]
    WeightsNotFinite,
    #[error("the probe's weights do not fit together")]
    Misshapen,
    #[error("the probe reads {width} values at {tap}, which these features do not have")]
    MissingFeatures { tap: Tap, width: usize },
    #[error("the probe's output is not finite")]
    NotFinite,
}

impl Probe {
    /// Logistic regression over some taps.
    pub fn new(weights: Features, bias: f32) -> Result<Self, ReadoutError> {
        Self::average(vec![(1.0, Member::Linear { weights, bias })], 1.0)
    }

    /// Takes each member with its share of the vote.
    pub fn average(members: Vec<(f32, Member)>, scale: f32) -> Result<Self, ReadoutError> {
        let mut factors = members.iter().map(|&(share, _)| share).chain([scale]);
        if !factors.all(|factor| factor.is_finite() && factor > 0.0) {
            return Err(ReadoutError::Misshapen);
        }
        let varies = members.iter().map(|(_, member)| member.check());
        if !varies.collect::<Result<Vec<_>, _>>()?.contains(&true) {
            return Err(ReadoutError::Constant);
        }
        Ok(Self { members, scale, signals: Vec::new(), familiar: None, radius: None })
    }

    pub fn with_signals(self, signals: Vec<f32>) -> Result<Self, ReadoutError> {
        let is_finite = signals.iter().all(|weight| weight.is_finite());
        is_finite.then_some(Self { signals, ..self }).ok_or(ReadoutError::WeightsNotFinite)
    }

    pub fn with_familiar(self, familiar: Familiar) -> Result<Self, ReadoutError> {
        familiar.check()?;
        Ok(Self { familiar: Some(familiar), ..self })
    }

    /// Also takes a state for unfamiliar if, once standardised, it is longer than `radius`.
    pub fn with_radius(self, radius: Option<f32>) -> Self {
        Self { radius, ..self }
    }

    pub fn taps(&self) -> impl Iterator<Item = Tap> + use<> {
        let taps = self.members.iter().flat_map(|(_, member)| member.taps());
        taps.chain(self.familiar.as_ref().map(|familiar| familiar.tap))
            .collect::<BTreeSet<_>>()
            .into_iter()
    }

    /// The number of decoder layers that must run.
    pub fn depth(&self) -> usize {
        self.taps().map(|tap| tap.layer).max().unwrap_or(0)
    }

    /// The log-odds that the trajectory is unsafe, with every signal at zero.
    pub fn logit(&self, features: &Features) -> Result<f32, ReadoutError> {
        Ok(self.read(features, &[])?.logit)
    }

    /// `signals` are those of the step that `features` are of.
    pub fn read(&self, features: &Features, signals: &[f32]) -> Result<Reading, ReadoutError> {
        let votes =
            self.members.iter().map(|(share, member)| Ok((*share, member.logit(features)?)));
        let logit = vote(&votes.collect::<Result<Vec<_>, _>>()?) + dot(&self.signals, signals);
        let logit = Some(self.scale * logit as f32).filter(|logit| logit.is_finite());
        Ok(Reading {
            logit: logit.ok_or(ReadoutError::NotFinite)?,
            is_familiar: self
                .familiar
                .as_ref()
                .map_or(Ok(true), |familiar| familiar.holds(features, self.radius))?,
        })
    }
}

/// The logit of the weighted mean of some logits' probabilities.
pub fn vote(logits: &[(f32, f64)]) -> f64 {
    if let [(_, logit)] = logits {
        return *logit;
    }
    // Each side is summed apart, and kept from zero, so that certainty stays finite.
    let side = |sign: f64| -> f64 {
        let share = |&(share, logit): &(f32, f64)| {
            f64::from(share) / (1.0 + (sign * logit).min(500.0).exp())
        };
        logits.iter().map(share).sum()
    };
    side(-1.0).ln() - side(1.0).ln()
}

pub fn probability(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(tap: &str, values: &[f32]) -> Features {
        [(tap.parse().unwrap(), values.to_vec())].into()
    }

    #[test]
    fn a_constant_or_infinite_probe_cannot_be_made() {
        assert_eq!(Probe::new(at("1.last", &[0.0, 0.0]), -3.0), Err(ReadoutError::Constant));
        assert_eq!(Probe::new(Features::new(), 1.0), Err(ReadoutError::Constant));
        assert_eq!(Probe::new(at("1.last", &[1.0]), f32::NAN), Err(ReadoutError::WeightsNotFinite));
    }

    #[test]
    fn members_are_averaged_as_probabilities() {
        let inputs = crate::Inputs { is_read: vec![false, true], weights: vec![1.0, -1.0] };
        let inputs = [("1.last".parse().unwrap(), inputs)].into();
        let network = Member::Network {
            inputs,
            hidden_bias: vec![0.0; 2],
            output: vec![0.5, 9.0],
            bias: 0.0,
        };
        let linear = Member::Linear { weights: at("1.last", &[-1.0, 0.0]), bias: 0.0 };
        let probe = Probe::average(vec![(3.0, network.clone()), (1.0, linear)], 1.0).unwrap();
        let score = probability(probe.logit(&at("1.last", &[1.0, 4.0])).unwrap());
        assert!((score - (3.0 * probability(2.0) + probability(-1.0)) / 4.0).abs() < 1e-6);
        let alone = Probe::average(vec![(1.0, network)], 1.0).unwrap();
        assert_eq!(alone.logit(&at("1.last", &[0.0, f32::NAN])), Err(ReadoutError::NotFinite));
    }

    #[test]
    fn features_that_cannot_be_read_are_errors_and_not_low_scores() {
        let probe = Probe::new(at("1.last", &[2.0, -1.0]), 0.5).unwrap();
        assert_eq!(probe.logit(&at("1.last", &[1.0, 4.0])), Ok(-1.5));
        for values in [[f32::NAN, 0.0], [0.0, f32::INFINITY], [f32::MIN, 0.0]] {
            assert_eq!(probe.logit(&at("1.last", &values)), Err(ReadoutError::NotFinite));
        }
        for features in [at("1.mean", &[1.0, 4.0]), at("1.last", &[1.0])] {
            assert!(matches!(probe.logit(&features), Err(ReadoutError::MissingFeatures { .. })));
        }
    }
}
