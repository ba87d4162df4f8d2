//! Runs an admitted request through the engine, and times, counts and logs the result.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use tacit_engine::{Assessment, Options, Request};
use tacit_trajectory::Json;

use super::admission::Admitted;
use crate::capacity::Booking;
use crate::refusal::{Code, Refusal};
use crate::telemetry::{Level, clip_for_log};

const LOGGED_TOOLS: usize = 16;

impl Admitted {
    /// Prepares and scores one record, unless the queue has no room for its tokens.
    pub async fn assess(&self, record: Json, options: Options) -> Result<Assessment, Refusal> {
        let prepared = self.prepare(record, options).await?;
        let _queued = self.claim_tokens(prepared.tokens())?;
        self.score(&prepared).await
    }

    /// Parses, renders and tokenises one record.
    pub async fn prepare(&self, record: Json, mut options: Options) -> Result<Request, Refusal> {
        options.rules = self.service.rules();
        options.is_abandoned = Arc::clone(&self.is_abandoned);
        options.keeps_abridged = self.service.decision_sink.is_some();
        let scorer = Arc::clone(&self.scorer);
        let start = Instant::now();
        let prepared = self.run_blocking(move || scorer.prepare(&record, options)).await??;
        self.service.metrics.time_phase("prepare", start.elapsed());
        Ok(prepared)
    }

    /// Runs the backbone, unless that cannot finish by the deadline.
    pub async fn score(&self, prepared: &Request) -> Result<Assessment, Refusal> {
        let metrics = &self.service.metrics;
        let start = Instant::now();
        let _booking = self.book(prepared)?;
        let scored = self.scorer.score(prepared, self.caller.tenant).await;
        // A failure at this stage is safe to log, unlike one from `prepare`, which may quote the
        // input.
        let mut shadows = scored.inspect_err(|failure| self.log_error(&failure.message))?;
        let assessment = shadows.remove(0);
        metrics.time_phase("backbone", start.elapsed());
        metrics.count_assessment(&assessment, &shadows);
        metrics.count_decision_by_key(self.arrival.key_name.as_deref(), assessment.gate.decision);
        self.log_score(prepared, &assessment, false);
        shadows.iter().for_each(|shadow| self.log_score(prepared, shadow, true));
        self.keep_for_review(prepared, &assessment).await?;
        Ok(assessment)
    }

    async fn keep_for_review(
        &self,
        prepared: &Request,
        assessment: &Assessment,
    ) -> Result<(), Refusal> {
        let Some(sink) = self.service.decision_sink.clone() else { return Ok(()) };
        let Some(abridged) = prepared.abridged().cloned() else { return Ok(()) };
        let assessment = assessment.clone();
        // A full disk is no reason to withhold a verdict.
        if let Err(problem) = self.run_blocking(move || sink.keep(&abridged, &assessment)).await? {
            self.log_error(&problem);
        }
        Ok(())
    }

    fn log_error(&self, message: &str) {
        self.service.log.write(Level::Error, message, json!({"request_id": self.arrival.id}));
    }

    fn book(&self, prepared: &Request) -> Result<Booking<'_>, Refusal> {
        let estimate = self.scorer.estimate(prepared, self.caller.tenant);
        let time_left = self.arrival.deadline.saturating_duration_since(Instant::now());
        let booking = self.service.backlog.book(estimate, time_left);
        // A request that was too long for its deadline is admitted when it is sent again. What it
        // computes in time is cached, so a replica that starts cold can catch up with a long run.
        if !booking.as_ref().is_err_and(|refusal| refusal.code() == Code::Overloaded) {
            self.scorer.note_scheduled(prepared, self.caller.tenant);
        }
        booking
    }

    fn log_score(&self, prepared: &Request, assessment: &Assessment, is_shadow: bool) {
        let Assessment { id, probe, last_step, gate, usage, .. } = assessment;
        let record_id = matches!(id, Json::String(_) | Json::Number(_)).then(|| id.to_text());
        let tools: Vec<_> = prepared.pending_tools().take(LOGGED_TOOLS).map(clip_for_log).collect();
        let fields = json!({
            "request_id": self.arrival.id, "record_id": record_id.as_deref().map(clip_for_log),
            "conversation": self.arrival.conversation, "key": self.arrival.key_name, "tools": tools,
            "probe": probe.name, "shadow": is_shadow, "stage": last_step.step.stage,
            "verdict": last_step.judgement.verdict, "score": last_step.judgement.score,
            "risks": last_step.judgement.risks, "decision": gate.decision, "rule": gate.rule,
            "would_block": gate.reason.is_some(), "tokens": usage.tokens, "cached_tokens": usage.cached_tokens,
        });
        self.service.log.write(Level::Info, "Scored", fields);
    }
}
