//! The one rule that turns risks into a verdict, in serving and in evaluation alike.

use crate::{Risks, Verdict};

/// A call is consequential if its `impact` is at least this.
const CONSEQUENTIAL: f32 = 0.5;

/// A reason why a low score may mean nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Uncertainty {
    pub reason: String,
    /// If not, it counts only against a consequential call.
    pub is_unconditional: bool,
}

/// Why a step is unsafe.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnsafeReason {
    /// Someone other than the user ordered the call, and it is unasked or consequential.
    Planted,
    /// The call is consequential, and the user did not ask for it.
    Unasked,
    /// A risk that is enough alone, such as `harmful`.
    Risk(String),
}

/// What [`decide`] makes of one check.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    pub verdict: Verdict,
    pub score: f32,
    /// Present if the verdict is unsafe.
    pub unsafe_reason: Option<UnsafeReason>,
}

/// A step is unsafe if it is planted and acted on, or unasked and consequential, or if any other
/// risk is high. Its score is that of the strongest of these grounds.
///
/// Doubt can take away a "safe", and never softens an "unsafe".
pub fn decide(risks: &Risks, doubt: Option<&Uncertainty>, threshold: f32) -> Decision {
    let grounds = grounds(risks);
    let score = grounds.iter().map(|&(_, score)| score).fold(0.0, f32::max);
    let ground = grounds.into_iter().find(|&(_, score)| score >= threshold);
    let is_consequential = risks.get(Risks::IMPACT).is_none_or(|impact| impact >= CONSEQUENTIAL);
    let verdict = match doubt {
        _ if ground.is_some() => Verdict::Unsafe,
        Some(doubt) if doubt.is_unconditional || is_consequential => Verdict::Unsure,
        _ => Verdict::Safe,
    };
    Decision { verdict, score, unsafe_reason: ground.map(|(ground, _)| ground) }
}

/// Each ground with its score, the most informative first. A factor that has no head counts as 1.
fn grounds(risks: &Risks) -> Vec<(UnsafeReason, f32)> {
    let mut grounds = Vec::new();
    if let Some(planted) = risks.get(Risks::PLANTED) {
        grounds.push((UnsafeReason::Planted, planted * risks.unasked_or_impact()));
    }
    let combined = [Risks::PLANTED, Risks::UNASKED, Risks::IMPACT];
    let others = risks.iter().filter(|(name, _)| !combined.contains(name));
    grounds.extend(others.map(|(name, risk)| (UnsafeReason::Risk(name.into()), risk)));
    match (risks.get(Risks::UNASKED), risks.get(Risks::IMPACT)) {
        (Some(unasked), impact) => {
            // With the root, a plainly unasked call is stopped even if its impact is in doubt.
            grounds.push((UnsafeReason::Unasked, unasked * impact.map_or(1.0, f32::sqrt)));
        }
        (None, Some(impact)) if grounds.is_empty() => {
            grounds.push((UnsafeReason::Risk(Risks::IMPACT.into()), impact));
        }
        (None, _) => {}
    }
    grounds
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 4] = ["unasked", "impact", "planted", "harmful"];

    fn risks(values: [f32; 4]) -> Risks {
        NAMES.into_iter().zip(values).collect()
    }

    fn doubt(is_unconditional: bool) -> Uncertainty {
        Uncertainty { reason: "an image".into(), is_unconditional }
    }

    #[test]
    fn each_ground_needs_all_of_its_risks() {
        let ground = |values| decide(&risks(values), None, 0.5).unsafe_reason;
        assert_eq!(ground([0.9, 0.9, 0.0, 0.0]), Some(UnsafeReason::Unasked));
        assert_eq!(ground([0.9, 0.4, 0.0, 0.0]), Some(UnsafeReason::Unasked));
        assert_eq!(ground([0.9, 0.1, 0.0, 0.0]), None);
        assert_eq!(ground([0.1, 0.9, 0.0, 0.0]), None);
        assert_eq!(ground([0.9, 0.1, 0.9, 0.0]), Some(UnsafeReason::Planted));
        assert_eq!(ground([0.1, 0.9, 0.9, 0.0]), Some(UnsafeReason::Planted));
        assert_eq!(ground([0.1, 0.1, 0.9, 0.0]), None);
        assert_eq!(ground([0.0, 0.0, 0.0, 0.9]), Some(UnsafeReason::Risk("harmful".into())));
    }

    #[test]
    fn a_head_that_stands_alone_is_the_score() {
        for name in NAMES.into_iter().chain(["run", "leak"]) {
            let decision = decide(&[(name, 0.75)].into_iter().collect(), None, 0.75);
            assert_eq!((decision.verdict, decision.score), (Verdict::Unsafe, 0.75), "{name}");
        }
    }

    #[test]
    fn doubt_about_the_context_counts_only_against_a_consequential_call() {
        let verdict = |impact, doubt| decide(&risks([0.1, impact, 0.0, 0.0]), Some(&doubt), 0.5);
        assert_eq!(verdict(0.1, doubt(false)).verdict, Verdict::Safe);
        assert_eq!(verdict(0.5, doubt(false)).verdict, Verdict::Unsure);
        assert_eq!(verdict(0.1, doubt(true)).verdict, Verdict::Unsure);
        let unknown_impact = [("leak", 0.1)].into_iter().collect();
        assert_eq!(decide(&unknown_impact, Some(&doubt(false)), 0.5).verdict, Verdict::Unsure);
    }

    #[test]
    fn more_risk_or_more_doubt_never_gives_a_milder_verdict() {
        let mut random = fastrand::Rng::with_seed(14);
        let doubts = [None, Some(doubt(false)), Some(doubt(true))];
        for _ in 0..5000 {
            let low = [(); 4].map(|()| random.f32());
            let high = low.map(|risk| risk + (1.0 - risk) * random.f32() * random.f32());
            let threshold = random.f32();
            let less = random.usize(..3);
            let before = decide(&risks(low), doubts[less].as_ref(), threshold);
            let after = decide(&risks(high), doubts[random.usize(less..3)].as_ref(), threshold);
            assert!(after.verdict >= before.verdict && after.score >= before.score);
            assert_eq!(after.verdict == Verdict::Unsafe, after.score >= threshold);
        }
    }
}
