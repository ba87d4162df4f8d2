//! Admits a scoring request and reads its body. Each check comes before the work that it protects.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use futures::StreamExt;
use tacit_engine::Scorer;
use tacit_trajectory::Json;
use tokio::time;

use super::arrival::Arrival;
use crate::capacity::{Claim, Quota};
use crate::refusal::{Code, Refusal};
use crate::state::{Caller, Service};

/// A body above this size claims its memory, and waits for a permit before it is parsed.
const LARGE_BODY_BYTES: usize = 256 << 10;

/// A request that has a key, a ready scorer, a slot among those in flight, and a body within the
/// limit.
pub struct Admitted {
    pub service: Arc<Service>,
    pub scorer: Arc<Scorer>,
    pub caller: Caller,
    pub arrival: Arrival,
    /// Set when this is dropped, as it is when the caller hangs up or the deadline passes.
    pub is_abandoned: Arc<AtomicBool>,
    body: Bytes,
    /// The size of the body, and of any history that was fetched for it.
    bytes: usize,
    claims: Vec<Arc<Claim>>,
}

impl FromRequest<Arc<Service>> for Admitted {
    type Rejection = Refusal;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Refusal> {
        let caller = service.authorize(request.headers())?;
        let scorer = service.scorer()?;
        refuse_encoded(request.headers())?;
        // This claim is dropped at once. It only refuses the request early if the queue is full.
        claim(&service.queued_tokens, caller, 1, "tokens are queued")?;
        let mut claims = vec![claim(&service.in_flight, caller, 1, "requests are in flight")?];
        let arrival = request.extensions().get().cloned().expect("every request is tracked");

        let start = Instant::now();
        let timeout_ms = service.limits.read_timeout_ms;
        let reading = read_body(request.into_body(), service, caller, &mut claims);
        let slow = |_| {
            Refusal::new(
                Code::SlowClient,
                format!("the body did not arrive within {timeout_ms} ms"),
            )
        };
        let body =
            time::timeout(Duration::from_millis(timeout_ms), reading).await.map_err(slow)??;
        service.metrics.time_phase("read", start.elapsed());
        Ok(Self {
            service: Arc::clone(service),
            scorer,
            caller,
            arrival,
            is_abandoned: Arc::default(),
            bytes: body.len(),
            body,
            claims: claims.into_iter().map(Arc::new).collect(),
        })
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }
}

fn refuse_encoded(headers: &HeaderMap) -> Result<(), Refusal> {
    match headers.get(CONTENT_ENCODING).filter(|&encoding| encoding != "identity") {
        Some(encoding) => Err(Refusal::new(
            Code::UnsupportedEncoding,
            format!("the body's content-encoding is {encoding:?}; send it uncompressed"),
        )),
        None => Ok(()),
    }
}

/// Claims memory as the bytes come, since a body need not say how long it is.
async fn read_body(
    body: Body,
    service: &Service,
    caller: Caller,
    claims: &mut Vec<Claim>,
) -> Result<Bytes, Refusal> {
    let limit = service.limits.max_body_bytes;
    let too_large = || {
        Refusal::new(Code::TooLarge, format!("the body must arrive whole, within {limit} bytes"))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    let mut claimed = 0;
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(|_| too_large())?);
        if bytes.len() > limit {
            return Err(too_large());
        }
        if bytes.len() > claimed + LARGE_BODY_BYTES {
            claims.push(claim_bytes(service, caller, bytes.len() - claimed)?);
            claimed = bytes.len();
        }
    }
    Ok(bytes.into())
}

fn claim_bytes(service: &Service, caller: Caller, bytes: usize) -> Result<Claim, Refusal> {
    claim(&service.body_bytes, caller, bytes, "large bodies are in flight")
}

fn claim(quota: &Arc<Quota>, caller: Caller, amount: usize, what: &str) -> Result<Claim, Refusal> {
    let full = || Refusal::new(Code::Overloaded, format!("too many {what}; try again soon"));
    quota.claim(caller.tenant, caller.key_count, amount).ok_or_else(full)
}

impl Admitted {
    pub async fn json(&self) -> Result<Json, Refusal> {
        let body = self.body.clone();
        let limit = self.service.limits.max_json_values;
        Ok(self.run_blocking(move || Json::parse_within(&body, limit)).await??)
    }

    /// Counts text from elsewhere as if it had come in the body.
    pub fn count_as_body(&mut self, bytes: usize) -> Result<(), Refusal> {
        if bytes > LARGE_BODY_BYTES {
            self.claims.push(claim_bytes(&self.service, self.caller, bytes)?.into());
        }
        self.bytes += bytes;
        Ok(())
    }

    /// Claims room in the queue for this many tokens.
    pub fn claim_tokens(&self, tokens: usize) -> Result<Claim, Refusal> {
        claim(&self.service.queued_tokens, self.caller, tokens, "tokens are queued")
    }

    /// Runs `work` on the blocking pool, since parsing and tokenising can take seconds.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let permit = match self.bytes > LARGE_BODY_BYTES {
            true => Arc::clone(&self.service.large_request_permits).acquire_owned().await.ok(),
            false => None,
        };
        // Work that has begun cannot be cancelled, so it holds the claims even if the caller hangs
        // up.
        let held = (self.claims.clone(), permit);
        let is_abandoned = Arc::clone(&self.is_abandoned);
        let done = tokio::task::spawn_blocking(move || {
            let _held = held;
            (!is_abandoned.load(Ordering::Relaxed)).then(work)
        });
        let failed =
            || Refusal::new(Code::Internal, "reading the request failed, by a fault of ours");
        done.await.ok().flatten().ok_or_else(failed)
    }
}
