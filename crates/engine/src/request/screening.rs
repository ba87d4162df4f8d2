//! Applies the policy's rules to the pending calls, as far as is possible before any scoring.

use std::collections::HashMap;

use tacit_policy::{RuleMatch, Rules, Screening};
use tacit_trajectory::{Call, Finding, Step, Trajectory};

/// A call that has no result yet.
#[derive(Clone, Debug)]
pub struct PendingCall {
    pub step: Step,
    /// The call's index among those of its message.
    pub index: usize,
    pub tool: String,
    pub screening: Screening,
}

/// A last step whose pending calls are all decided by rules that need no scores.
#[derive(Clone, Debug)]
pub struct Settled {
    pub step: Step,
    /// One for each pending call.
    pub matches: Vec<RuleMatch>,
}

/// Applies to each pending call the rules that need no scores.
pub fn screen(trajectory: &Trajectory, findings: &[Finding], rules: &Rules) -> Vec<PendingCall> {
    let mut by_call = HashMap::<_, Vec<_>>::new();
    for finding in findings {
        by_call.entry((finding.message, finding.call)).or_default().push(finding);
    }
    let screened = |(step, index, call): (Step, usize, &Call)| {
        let findings = by_call.get(&(Some(step.message), Some(index)));
        let findings = findings.map_or(&[][..], Vec::as_slice);
        let screening = rules.screen(&call.name, &call.arguments, findings);
        PendingCall { step, index, tool: call.name.clone(), screening }
    };
    trajectory.pending_calls().map(screened).collect()
}

/// Gives `None` if the last step has no pending call, or if some call needs a score.
pub fn settled(trajectory: &Trajectory, calls: &[PendingCall]) -> Option<Settled> {
    let step = trajectory.messages().last()?.step()?;
    if calls.last()?.step != step {
        return None;
    }
    let matches = calls.iter().map(|call| call.screening.settled().cloned());
    Some(Settled { step, matches: matches.collect::<Option<_>>()? })
}
