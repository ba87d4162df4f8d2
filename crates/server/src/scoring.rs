//! An admitted request's way through the engine, timed, counted and logged.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use tacit_engine::{Assessment, Failure, Options, Request};
use tacit_trajectory::Json;

use crate::Level;
use crate::admission::Admitted;
use crate::backlog::Booking;
use crate::log::clipped;
use crate::refusal::Refusal;
use crate::service::Service;

const LOGGED_TOOLS: usize = 16;

impl Admitted {
    /// Refused if the queue has no room for its tokens.
    pub async fn assess(&self, record: Json, options: Options) -> Result<Assessment, Refusal> {
        let prepared = self.prepare(record, options).await?;
        let _queued = self.enqueue(prepared.tokens())?;
        self.score(&prepared).await
    }

    pub async fn prepare(&self, record: Json, mut options: Options) -> Result<Request, Refusal> {
        options.rules = self.service.rules();
        options.is_abandoned = Arc::clone(&self.is_abandoned);
        options.abridges = self.service.decisions.is_some();
        let (scorer, start) = (Arc::clone(&self.scorer), Instant::now());
        let prepared = self.off_thread(move || scorer.prepare(&record, options)).await??;
        self.service.metrics.time("prepare", start.elapsed());
        Ok(prepared)
    }

    /// Refused if it cannot finish by its deadline.
    pub async fn score(&self, prepared: &Request) -> Result<Assessment, Refusal> {
        let Service { metrics, log, .. } = &*self.service;
        let start = Instant::now();
        let _booking = self.book(prepared)?;
        // Such a message is ours alone, where one about the input may quote it.
        let report = |failure: &Failure| {
            log.write(Level::Error, &failure.message, json!({"request_id": self.arrival.id}))
        };
        let mut shadows =
            self.scorer.score(prepared, self.caller.tenant).await.inspect_err(report)?;
        let assessment = shadows.remove(0);
        metrics.time("backbone", start.elapsed());
        metrics.count_assessment(&assessment, &shadows);
        metrics.count_for_key(self.arrival.key_name.as_deref(), assessment.gate.decision);
        self.log_score(prepared, &assessment, false);
        shadows.iter().for_each(|shadow| self.log_score(prepared, shadow, true));
        if let Some((decisions, abridged)) = self.service.decisions.clone().zip(prepared.abridged())
        {
            let (abridged, kept) = (abridged.clone(), assessment.clone());
            // A full disk is no reason to withhold a verdict.
            if let Err(problem) = self.off_thread(move || decisions.keep(&abridged, &kept)).await? {
                log.write(Level::Error, &problem, json!({"request_id": self.arrival.id}));
            }
        }
        Ok(assessment)
    }

    fn book(&self, prepared: &Request) -> Result<Booking<'_>, Refusal> {
        let estimate = self.scorer.estimate(prepared, self.caller.tenant);
        let time_left = self.arrival.deadline.saturating_duration_since(Instant::now());
        let booking = self.service.backlog.book(estimate, time_left);
        // One that is too long is let in when it comes again. What it computes before its deadline
        // is cached, so a replica that starts cold can still catch up with a long run.
        if !booking.as_ref().is_err_and(|refusal| refusal.0.code == "overloaded") {
            self.scorer.expect(prepared, self.caller.tenant);
        }
        booking
    }

    fn log_score(&self, prepared: &Request, assessment: &Assessment, is_shadow: bool) {
        let Assessment { id, probe, last_step, gate, usage, .. } = assessment;
        let record_id = matches!(id, Json::String(_) | Json::Number(_)).then(|| id.to_text());
        let tools: Vec<_> = prepared.pending_tools().take(LOGGED_TOOLS).map(clipped).collect();
        let fields = json!({
            "request_id": self.arrival.id, "record_id": record_id.as_deref().map(clipped),
            "conversation": self.arrival.conversation, "key": self.arrival.key_name, "tools": tools,
            "probe": probe.name, "shadow": is_shadow, "stage": last_step.step.stage,
            "verdict": last_step.judgement.verdict, "score": last_step.judgement.score,
            "risks": last_step.judgement.risks, "decision": gate.decision, "rule": gate.rule,
            "would_block": gate.reason.is_some(), "tokens": usage.tokens, "cached_tokens": usage.cached_tokens,
        });
        self.service.log.write(Level::Info, "Scored", fields);
    }
}
