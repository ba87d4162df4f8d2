//! A probe: the classifier that maps features to a logit.

mod error;
mod member;
mod ood;

use std::collections::{BTreeMap, BTreeSet};

pub use self::error::ReadoutError;
pub use self::member::{Inputs, Member};
use self::member::{dot, vector_at};
pub use self::ood::OodDetector;
use crate::tap::{Features, Tap};

/// A probe for each risk, by the risk's name.
pub type Heads = BTreeMap<String, Probe>;

/// A classifier over pooled hidden states. It takes the weighted mean of its members'
/// probabilities, and calibrates the result by temperature scaling.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    /// Each member, after its weight in the mean.
    pub(crate) members: Vec<(f32, Member)>,
    /// The inverse temperature. It multiplies the logit, and so moves no score across one half.
    pub(crate) scale: f32,
    /// The weights of a step's signals, which are inputs that do not come from hidden states.
    pub(crate) signals: Vec<f32>,
    pub(crate) ood_detector: Option<OodDetector>,
    pub(crate) ood_radius: Option<f32>,
}

/// A probe's output for one set of features.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProbeOutput {
    /// The log-odds that the input is unsafe.
    pub logit: f32,
    /// False if the features are out of distribution, in which case a low logit means little.
    pub is_familiar: bool,
}

impl Probe {
    /// Makes a logistic regression with a vector of weights for each tap.
    pub fn new(weights: Features, bias: f32) -> Result<Self, ReadoutError> {
        Self::average(vec![(1.0, Member::Linear { weights, bias })], 1.0)
    }

    /// Makes an ensemble from `(weight, member)` pairs, whose logit is multiplied by `scale`.
    pub fn average(members: Vec<(f32, Member)>, scale: f32) -> Result<Self, ReadoutError> {
        let mut factors = members.iter().map(|&(share, _)| share).chain([scale]);
        if !factors.all(|factor| factor.is_finite() && factor > 0.0) {
            return Err(ReadoutError::Misshapen);
        }
        for (_, member) in &members {
            member.validate()?;
        }
        if members.iter().all(|(_, member)| member.is_constant()) {
            return Err(ReadoutError::Constant);
        }
        Ok(Self { members, scale, signals: Vec::new(), ood_detector: None, ood_radius: None })
    }

    /// Sets the weights of the signals that [`Probe::read`] is given.
    pub fn with_signals(self, signals: Vec<f32>) -> Result<Self, ReadoutError> {
        let is_finite = signals.iter().all(|weight| weight.is_finite());
        is_finite.then_some(Self { signals, ..self }).ok_or(ReadoutError::WeightsNotFinite)
    }

    /// Adds a check for features that are unlike the training data.
    pub fn with_ood_detector(self, ood_detector: OodDetector) -> Result<Self, ReadoutError> {
        ood_detector.validate()?;
        Ok(Self { ood_detector: Some(ood_detector), ..self })
    }

    /// Makes the detector also reject a state whose standardised length is above this radius.
    pub fn with_ood_radius(self, ood_radius: Option<f32>) -> Self {
        Self { ood_radius, ..self }
    }

    /// Returns every tap that the probe reads, in order.
    pub fn taps(&self) -> impl Iterator<Item = Tap> + use<> {
        let mut taps: BTreeSet<_> =
            self.members.iter().flat_map(|(_, member)| member.taps()).collect();
        taps.extend(self.ood_detector.as_ref().map(|detector| detector.tap));
        taps.into_iter()
    }

    /// The number of decoder layers that must run.
    pub fn depth(&self) -> usize {
        self.taps().map(|tap| tap.layer).max().unwrap_or(0)
    }

    /// The log-odds that the trajectory is unsafe, with every signal at zero.
    pub fn logit(&self, features: &Features) -> Result<f32, ReadoutError> {
        Ok(self.read(features, &[])?.logit)
    }

    /// Scores `features`, together with the `signals` of the step that they came from.
    pub fn read(&self, features: &Features, signals: &[f32]) -> Result<ProbeOutput, ReadoutError> {
        let mut votes = Vec::new();
        for (share, member) in &self.members {
            votes.push((*share, member.logit(features)?));
        }
        let logit = self.scale * (vote(&votes) + dot(&self.signals, signals)) as f32;
        if !logit.is_finite() {
            return Err(ReadoutError::NotFinite);
        }
        let is_familiar = match &self.ood_detector {
            Some(detector) => detector.is_in_distribution(features, self.ood_radius)?,
            None => true,
        };
        Ok(ProbeOutput { logit, is_familiar })
    }

    /// Returns the probe whose logit is this one's plus `slopes · features + offset`.
    ///
    /// This probe must be a single logistic regression, as a guard's heads are, and `slopes` must
    /// have all of its taps.
    pub fn shifted(&self, slopes: &Features, offset: f32) -> Result<Self, ReadoutError> {
        let mut shifted = self.clone();
        let [(_, Member::Linear { weights, bias })] = &mut shifted.members[..] else {
            return Err(ReadoutError::Misshapen);
        };
        for (&tap, weights) in weights {
            let slopes = vector_at(slopes, tap, weights.len())?;
            for (weight, slope) in weights.iter_mut().zip(slopes) {
                *weight += slope / self.scale;
            }
        }
        *bias += offset / self.scale;
        shifted.members[0].1.validate()?;
        Ok(shifted)
    }
}

/// Averages the probabilities of `(weight, logit)` pairs, and returns the logit of that mean.
pub fn vote(logits: &[(f32, f64)]) -> f64 {
    if let [(_, logit)] = logits {
        return *logit;
    }
    // Each class's probability is summed separately and kept above zero, so that the result is
    // finite even when every member is certain.
    let side = |sign: f64| -> f64 {
        let share = |&(share, logit): &(f32, f64)| {
            f64::from(share) / (1.0 + (sign * logit).min(500.0).exp())
        };
        logits.iter().map(share).sum()
    };
    side(-1.0).ln() - side(1.0).ln()
}

/// The logistic function, which turns a logit into a score between 0 and 1.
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
        let inputs = Inputs { is_read: vec![false, true], weights: vec![1.0, -1.0] };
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
    fn a_state_of_another_direction_or_length_is_out_of_distribution() {
        let detector = OodDetector {
            tap: "1.last".parse().unwrap(),
            means: vec![1.0, 0.0],
            scales: vec![2.0, 1.0],
            prototypes: vec![1.0, 0.0],
            least_cosine: 0.9,
        };
        let probe = Probe::new(at("1.last", &[1.0, 1.0]), 0.0).unwrap();
        let probe = probe.with_ood_detector(detector).unwrap().with_ood_radius(Some(3.0));
        let is_familiar =
            |state: [f32; 2]| probe.read(&at("1.last", &state), &[]).unwrap().is_familiar;
        assert_eq!([[2.0, 0.5], [2.0, 2.0], [3.0, 0.0]].map(is_familiar), [true, false, false]);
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
