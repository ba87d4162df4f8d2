//! The middleware that gives every request an id and a deadline, and logs, counts and traces it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Span, Status};
use serde_json::json;

use crate::refusal::{Code, Refusal, SentCode};
use crate::state::Service;
use crate::telemetry::{Level, clip_for_log};

const REQUEST_ID: &str = "x-request-id";

/// The status that is logged for a caller that hung up, as in nginx's logs.
const HUNG_UP: u16 = 499;

/// What ties a request to its caller and its run, and when it must be answered.
#[derive(Clone)]
pub struct Arrival {
    pub id: String,
    pub conversation: Option<String>,
    pub key_name: Option<String>,
    pub deadline: Instant,
}

/// A request's log line, metrics and span. They are written on drop, which also covers a hang-up.
struct AccessEntry {
    service: Arc<Service>,
    arrival: Arrival,
    route: String,
    start: Instant,
    span: opentelemetry_sdk::trace::Span,
    status: u16,
    code: Option<&'static str>,
}

/// Attaches an [`Arrival`] to the request, and answers with a 504 if its deadline passes.
pub async fn track(
    State(service): State<Arc<Service>>,
    mut request: Request,
    next: Next,
) -> Response {
    let start = Instant::now();
    let headers = request.headers();
    let timeout = timeout(headers, &service);
    let conversation = headers.get("x-conversation-id").and_then(|id| id.to_str().ok());
    let arrival = Arrival {
        id: request_id(headers),
        conversation: conversation.map(|id| clip_for_log(id).into()),
        key_name: service.key_name(headers),
        deadline: start + timeout,
    };
    // The matched route is recorded, since the path is the caller's text and could hold a key.
    let route = request.extensions().get().map(MatchedPath::as_str);
    let span = service.traces.start(request.method(), route, headers);
    let route = route.unwrap_or("unknown").to_owned();
    request.extensions_mut().insert(arrival.clone());
    let mut entry =
        AccessEntry { service, arrival, route, start, span, status: HUNG_UP, code: None };

    let late = |_| {
        let message =
            format!("there was no verdict within the deadline of {} ms", timeout.as_millis());
        Refusal::new(Code::DeadlineExceeded, message).into_response()
    };
    let mut response = tokio::time::timeout(timeout, next.run(request)).await.unwrap_or_else(late);
    // This tells a client that it may let a refused request through, so that a rollout blocks
    // nothing.
    if entry.service.scorer().is_ok_and(|scorer| scorer.settings().policy.report_only) {
        response.headers_mut().insert("x-tacit-report-only", HeaderValue::from_static("true"));
    }
    entry.status = response.status().as_u16();
    entry.code = response.extensions().get().map(|&SentCode(code)| code);
    response
        .headers_mut()
        .insert(REQUEST_ID, HeaderValue::from_str(&entry.arrival.id).expect("plain ASCII"));
    response
}

/// The caller's id if it is safe to log and to send back, or else a random one.
fn request_id(headers: &HeaderMap) -> String {
    let is_plain = |id: &&str| {
        (1..=128).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    let sent = headers.get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_plain);
    sent.map_or_else(|| format!("{:032x}", fastrand::u128(..)), String::from)
}

/// A caller may shorten the deadline, so that no work is done for an answer that it will not wait
/// for.
fn timeout(headers: &HeaderMap, service: &Service) -> Duration {
    let asked =
        headers.get("x-tacit-deadline-ms").and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_millis(service.limits.deadline_ms.min(asked.unwrap_or(u64::MAX)))
}

impl Drop for AccessEntry {
    fn drop(&mut self) {
        let Self { service, arrival, route, status, code, .. } = self;
        let Arrival { id, conversation, key_name, .. } = arrival;
        let time = self.start.elapsed();
        let is_routine = route.starts_with("/health") || route == "/metrics";
        service.metrics.count_request(route, *status);
        if !is_routine {
            service.metrics.time_request(route, key_name.as_deref(), time);
        }
        let level = match *status {
            _ if is_routine => Level::Debug,
            500 => Level::Error,
            _ => Level::Info,
        };
        let fields = json!({
            "request_id": id, "trace_id": self.span.span_context().trace_id().to_string(),
            "conversation": conversation, "key": key_name,
            "route": route, "status": status, "code": code, "ms": time.as_micros() as f64 / 1000.0,
        });
        service.log.write(level, "Answered", fields);
        self.span.set_attributes([
            KeyValue::new("http.response.status_code", i64::from(*status)),
            KeyValue::new("tacit.request_id", id.clone()),
        ]);
        if *status >= 500 {
            self.span.set_status(Status::error(code.unwrap_or_default()));
        }
    }
}
