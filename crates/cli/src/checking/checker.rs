//! Checks one call, with a backbone in this process or by asking a running service.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;
use tacit_engine::{Options, Rules, Scorer, Tenant};
use tacit_readout::Bundle;
use tacit_server::DecisionSink;
use tacit_trajectory::Json;

use super::client::ServiceClient;
use super::decision::{CallDecision, CheckError};
use crate::output;
use crate::review::DecisionLog;

pub enum Checker {
    Local { scorer: Box<Scorer>, log: Option<DecisionLog> },
    Remote(ServiceClient),
}

impl Checker {
    /// The summaries of its probes, with their digests. This waits for a service to be ready.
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
        timeout: Duration,
    ) -> Result<CallDecision, CheckError> {
        let (scorer, log) = match self {
            Self::Local { scorer, log } => (scorer, log),
            Self::Remote(service) => return service.check(record, number, rules, timeout),
        };
        scorer.check_rules(rules).map_err(|error| CheckError::Refused(error.to_string()))?;
        let mut options = Options::default();
        options.only_call = Some(number);
        options.rules = Arc::clone(rules);
        options.keeps_abridged = log.is_some();
        let request = scorer
            .prepare(record, options)
            .map_err(|failure| CheckError::Refused(failure.message))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let scoring = async {
            tokio::time::timeout(timeout, scorer.score(&request, Tenant::default())).await
        };
        let scored = runtime.map_err(|error| CheckError::Broken(error.into()))?.block_on(scoring);
        let assessments = scored.map_err(|_| CheckError::TimedOut)?;
        let assessment =
            assessments.map_err(|failure| CheckError::Broken(anyhow!(failure.message)))?.remove(0);
        if let Some((log, abridged)) = log.as_ref().zip(request.abridged()) {
            log.keep(abridged, &assessment).unwrap_or_else(output::warning);
        }
        Ok(assessment.into())
    }
}
