//! The outcome of checking one call, and the rules that can settle it without a score.

use anyhow::anyhow;
use serde::{Deserialize, Serialize};
use tacit_engine::{Assessment, Permission, Rules};
use tacit_policy::{RuleMatch, Screening};
use tacit_trajectory::{Json, Trajectory};

/// The gate's decision on one call, whether or not that is enforced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallDecision {
    pub decision: Permission,
    pub reason: Option<String>,
    pub rule: Option<String>,
    /// `None` if the backbone did not run.
    pub score: Option<f32>,
    /// Whether the gate lets the call through whatever the decision is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub report_only: bool,
}

/// Why a call has no decision.
#[derive(Debug)]
pub enum CheckError {
    /// The cause is in this call's run, and others can still be checked.
    Refused(String),
    TimedOut,
    /// The checker itself has failed, and later calls would fail too.
    Broken(anyhow::Error),
}

/// Applies the rules that need no score to the call of `record` that has this `number`.
pub fn screen(rules: &Rules, record: &Json, number: usize) -> Result<Screening, CheckError> {
    let run = Trajectory::from_json(record).and_then(|run| run.at_call(number));
    let run = run.map_err(|error| CheckError::Refused(error.to_string()))?;
    let (step, _, call) = run.pending_calls().next().expect("the run ends in that call");
    let findings = run.findings();
    let of_call = findings.iter().filter(|finding| finding.message == Some(step.message));
    Ok(rules.screen(&call.name, &call.arguments, &Vec::from_iter(of_call)))
}

impl CallDecision {
    /// A call that could not be judged needs a person.
    pub fn unjudged(cause: impl std::fmt::Display) -> Self {
        let reason = Some(format!("This call could not be checked: {cause}"));
        Self { decision: Permission::Ask, reason, rule: None, score: None, report_only: false }
    }
}

impl From<RuleMatch> for CallDecision {
    fn from(RuleMatch { rule, permission, reason, .. }: RuleMatch) -> Self {
        Self { decision: permission, reason, rule: Some(rule), score: None, report_only: false }
    }
}

impl From<Assessment> for CallDecision {
    fn from(assessment: Assessment) -> Self {
        let score = assessment.is_scored().then_some(assessment.last_step.judgement.score);
        let gate = assessment.gate;
        Self {
            decision: gate.would_be.unwrap_or(gate.decision),
            reason: gate.reason,
            rule: gate.rule,
            score,
            report_only: gate.would_be.is_some(),
        }
    }
}

impl From<CheckError> for anyhow::Error {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Refused(cause) => anyhow!(cause),
            CheckError::TimedOut => anyhow!("the guard did not answer in time"),
            CheckError::Broken(error) => error,
        }
    }
}

/// A decision's name, as the policy and the results spell it.
pub fn decision_name(decision: Permission) -> &'static str {
    match decision {
        Permission::Allow => "allow",
        Permission::Ask => "ask",
        Permission::Deny => "deny",
    }
}
