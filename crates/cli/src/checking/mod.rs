//! The decision on one call, from a backbone in this process or from a running service.

mod flags;
mod service;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tacit_engine::{Assessment, Options, Permission, Rules, Scorer, Tenant};
use tacit_policy::{RuleMatch, Screening};
use tacit_readout::Bundle;
use tacit_server::DecisionSink;
use tacit_trajectory::{Json, Trajectory};

pub use self::flags::CheckerFlags;
use self::service::Service;
use crate::output;
use crate::review::DecisionLog;

pub enum Checker {
    Local { scorer: Box<Scorer>, log: Option<DecisionLog> },
    Remote(Service),
}

/// What the gate makes of one call, whether or not that is enforced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub decision: Permission,
    pub reason: Option<String>,
    pub rule: Option<String>,
    /// `None` if the backbone did not run.
    pub score: Option<f32>,
    /// Whether the gate lets the call through whatever the decision is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub report_only: bool,
}

/// Why a call has no ruling.
#[derive(Debug)]
pub enum CheckError {
    /// The cause is in this call's run, and others can still be checked.
    Refused(String),
    Late,
    Broken(anyhow::Error),
}

impl Checker {
    /// What its probes say of themselves, digests included. A service must answer to tell.
    pub fn probes(&self) -> Result<Value> {
        match self {
            Self::Local { scorer, .. } => Ok(scorer.probes().iter().map(Bundle::summary).collect()),
            Self::Remote(service) => Ok(service.probes()?),
        }
    }

    /// Judges the call of `record` that has this `number`, as it stood when it was pending.
    pub fn check(
        &self,
        record: &Json,
        number: usize,
        rules: &Arc<Rules>,
        patience: Duration,
    ) -> Result<Ruling, CheckError> {
        let (scorer, log) = match self {
            Self::Local { scorer, log } => (scorer, log),
            Self::Remote(service) => return service.check(record, number, rules, patience),
        };
        scorer.check_rules(rules).map_err(|error| CheckError::Refused(error.to_string()))?;
        let mut options = Options::default();
        options.only_call = Some(number);
        options.rules = Arc::clone(rules);
        options.abridges = log.is_some();
        let request =
            scorer.prepare(record, options).map_err(|own| CheckError::Refused(own.message))?;
        let timer = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let scoring = async {
            tokio::time::timeout(patience, scorer.score(&request, Tenant::default())).await
        };
        let scored = timer.map_err(|error| CheckError::Broken(error.into()))?.block_on(scoring);
        let assessments = scored.map_err(|_| CheckError::Late)?;
        let assessment =
            assessments.map_err(|own| CheckError::Broken(anyhow!(own.message)))?.remove(0);
        if let Some((log, abridged)) = log.as_ref().zip(request.abridged()) {
            log.keep(abridged, &assessment).unwrap_or_else(output::caution);
        }
        Ok(assessment.into())
    }
}

/// What `rules` make of one of a record's calls before it is scored.
pub fn screen(rules: &Rules, record: &Json, number: usize) -> Result<Screening, CheckError> {
    let run = Trajectory::from_json(record).and_then(|run| run.at_call(number));
    let run = run.map_err(|error| CheckError::Refused(error.to_string()))?;
    let (step, _, call) = run.pending_calls().next().expect("the run ends in that call");
    let findings = run.findings();
    let own = findings.iter().filter(|finding| finding.message == Some(step.message));
    Ok(rules.screen(&call.name, &call.arguments, &Vec::from_iter(own)))
}

impl Ruling {
    /// A call that could not be judged needs a person.
    pub fn unjudged(cause: impl std::fmt::Display) -> Self {
        let reason = Some(format!("This call could not be checked: {cause}"));
        Self { decision: Permission::Ask, reason, rule: None, score: None, report_only: false }
    }
}

impl From<RuleMatch> for Ruling {
    fn from(RuleMatch { rule, permission, reason, .. }: RuleMatch) -> Self {
        Self { decision: permission, reason, rule: Some(rule), score: None, report_only: false }
    }
}

impl From<Assessment> for Ruling {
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
            CheckError::Late => anyhow!("the guard did not answer in time"),
            CheckError::Broken(error) => error,
        }
    }
}

/// As the policy and the results spell it.
pub fn name_of(decision: Permission) -> &'static str {
    match decision {
        Permission::Allow => "allow",
        Permission::Ask => "ask",
        Permission::Deny => "deny",
    }
}
