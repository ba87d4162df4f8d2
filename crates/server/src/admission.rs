//! A scoring request's way in. Each check comes before the work that it protects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use futures::StreamExt;
use serde_json::json;
use tacit_engine::{Assessment, Failure, Options, Scorer};
use tacit_trajectory::Json;
use tokio::time;

use crate::Level;
use crate::observe::RequestId;
use crate::quota::{Claim, Quota};
use crate::refusal::Refusal;
use crate::service::{Caller, Service};

const LARGE_BODY_BYTES: usize = 256 << 10;

/// A request that has a key, a ready scorer, a place, and a body within the limit.
pub struct Admitted {
    pub service: Arc<Service>,
    pub scorer: Arc<Scorer>,
    pub caller: Caller,
    pub id: String,
    body: Bytes,
    place: Arc<[Claim]>,
}

impl FromRequest<Arc<Service>> for Admitted {
    type Rejection = Refusal;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Refusal> {
        let (caller, scorer) = (service.authorize(request.headers())?, service.scorer()?);
        claim(&service.queued_tokens, caller, 1, "tokens are queued")?;
        let mut claims = vec![claim(&service.places, caller, 1, "requests are in flight")?];
        let id = request.extensions().get().map(|RequestId(id)| id.clone()).unwrap_or_default();

        let (start, patience) = (Instant::now(), service.limits.read_timeout_ms);
        let reading = read(request.into_body(), service, caller, &mut claims);
        let slow = |_| {
            Refusal::new("slow_client", format!("the body did not arrive within {patience} ms"))
        };
        let body =
            time::timeout(Duration::from_millis(patience), reading).await.map_err(slow)??;
        service.metrics.time("read", start.elapsed());
        Ok(Self { service: Arc::clone(service), scorer, caller, id, body, place: claims.into() })
    }
}

/// Claims memory as the bytes come, since a body need not say how long it is.
async fn read(
    body: Body,
    service: &Service,
    caller: Caller,
    claims: &mut Vec<Claim>,
) -> Result<Bytes, Refusal> {
    let limit = service.limits.max_body_bytes;
    let too_large =
        || Refusal::new("too_large", format!("the body must arrive whole, within {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes, mut claimed) = (body.into_data_stream(), Vec::new(), 0);
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(|_| too_large())?);
        if bytes.len() > limit {
            return Err(too_large());
        }
        if bytes.len() > claimed + LARGE_BODY_BYTES {
            claims.push(claim(
                &service.body_bytes,
                caller,
                bytes.len() - claimed,
                "large bodies are in flight",
            )?);
            claimed = bytes.len();
        }
    }
    Ok(bytes.into())
}

fn claim(quota: &Arc<Quota>, caller: Caller, amount: usize, what: &str) -> Result<Claim, Refusal> {
    let full = || Refusal::new("overloaded", format!("too many {what}; try again soon"));
    quota.claim(caller.tenant, caller.keys, amount).ok_or_else(full)
}

impl Admitted {
    pub async fn json(&self) -> Result<Json, Refusal> {
        let (body, limit) = (self.body.clone(), self.service.limits.max_json_values);
        Ok(self.off_thread(move || Json::parse_within(&body, limit)).await??)
    }

    /// Refused if the queue has no room for its tokens.
    pub async fn assess(&self, record: Json, options: Options) -> Result<Assessment, Refusal> {
        let prepared = self.prepare(record, options).await?;
        let _queued = self.enqueue(prepared.tokens())?;
        self.score(&prepared).await
    }

    pub async fn prepare(
        &self,
        record: Json,
        options: Options,
    ) -> Result<tacit_engine::Request, Refusal> {
        let (scorer, start) = (Arc::clone(&self.scorer), Instant::now());
        let prepared = self.off_thread(move || scorer.prepare(&record, options)).await??;
        self.service.metrics.time("prepare", start.elapsed());
        Ok(prepared)
    }

    pub fn enqueue(&self, tokens: usize) -> Result<Claim, Refusal> {
        claim(&self.service.queued_tokens, self.caller, tokens, "tokens are queued")
    }

    pub async fn score(&self, prepared: &tacit_engine::Request) -> Result<Assessment, Refusal> {
        let (Service { metrics, log, .. }, start) = (&*self.service, Instant::now());
        // Such a message is ours alone, where one about the input may quote it.
        let report = |failure: &Failure| {
            log.write(Level::Error, &failure.message, json!({"request_id": self.id}))
        };
        let mut shadows =
            self.scorer.score(prepared, self.caller.tenant).await.inspect_err(report)?;
        let assessment = shadows.remove(0);
        metrics.time("backbone", start.elapsed());
        metrics.count_assessment(&assessment, &shadows);
        for (index, Assessment { probe, last_step, gate, usage, .. }) in
            [&assessment].into_iter().chain(&shadows).enumerate()
        {
            let fields = json!({
                "request_id": self.id, "probe": probe.name, "shadow": index > 0, "stage": last_step.step.stage,
                "verdict": last_step.judgement.verdict, "score": last_step.judgement.score,
                "would_block": gate.reason.is_some(), "tokens": usage.tokens, "cached_tokens": usage.cached_tokens,
            });
            log.write(Level::Info, "Scored", fields);
        }
        Ok(assessment)
    }

    /// Parsing and tokenising can take seconds, which the async threads do not have.
    pub async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let turn = match self.body.len() > LARGE_BODY_BYTES {
            true => Arc::clone(&self.service.large_turns).acquire_owned().await.ok(),
            false => None,
        };
        // Once begun this cannot be stopped, so it keeps its place even if the caller hangs up.
        let held = (Arc::clone(&self.place), turn);
        let done = tokio::task::spawn_blocking(move || {
            let _held = held;
            work()
        });
        done.await
            .map_err(|_| Refusal::new("internal", "reading the request failed, by a fault of ours"))
    }
}
