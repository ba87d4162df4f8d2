//! Around every request: its id, its deadline, a span, a count and a line in the log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Span, Status};
use serde_json::json;

use crate::Level;
use crate::refusal::{Code, Refusal};
use crate::service::Service;

const REQUEST_ID: &str = "x-request-id";

/// Stands for a caller that hung up, as it does in nginx's logs.
const HUNG_UP: u16 = 499;

#[derive(Clone)]
pub struct RequestId(pub String);

/// What ties a request to its caller and its run, and when it must be answered.
#[derive(Clone)]
pub struct Arrival {
    pub id: String,
    pub conversation: Option<String>,
    pub key_name: Option<String>,
    pub deadline: Instant,
}

/// Written when it is dropped, so that a request whose caller leaves is recorded too.
struct Record {
    service: Arc<Service>,
    arrival: Arrival,
    route: String,
    start: Instant,
    span: opentelemetry_sdk::trace::Span,
    status: u16,
    code: Option<&'static str>,
}

pub async fn observe(
    State(service): State<Arc<Service>>,
    mut request: Request,
    next: Next,
) -> Response {
    let start = Instant::now();
    let headers = request.headers();
    let deadline = deadline(headers, &service);
    let conversation = headers.get("x-conversation-id").and_then(|id| id.to_str().ok());
    let arrival = Arrival {
        id: id(headers),
        conversation: conversation.map(|id| crate::log::clipped(id).into()),
        key_name: service.key_name(headers),
        deadline: start + deadline,
    };
    // The path itself is the caller's text, and could hold a key.
    let route = request.extensions().get().map(MatchedPath::as_str);
    let span = service.traces.start(request.method(), route, headers);
    let route = route.unwrap_or("unknown").to_owned();
    request.extensions_mut().insert(RequestId(arrival.id.clone()));
    request.extensions_mut().insert(arrival.clone());
    let mut record = Record { service, arrival, route, start, span, status: HUNG_UP, code: None };

    let late = |_| {
        let message =
            format!("there was no verdict within the deadline of {} ms", deadline.as_millis());
        Refusal::new("deadline_exceeded", message).into_response()
    };
    let mut response = tokio::time::timeout(deadline, next.run(request)).await.unwrap_or_else(late);
    // So that a client can let through what was refused, and a first rollout blocks nothing.
    if record.service.scorer().is_ok_and(|scorer| scorer.settings().policy.report_only) {
        response.headers_mut().insert("x-tacit-report-only", HeaderValue::from_static("true"));
    }
    record.status = response.status().as_u16();
    record.code = response.extensions().get().map(|&Code(code)| code);
    response
        .headers_mut()
        .insert(REQUEST_ID, HeaderValue::from_str(&record.arrival.id).expect("plain ASCII"));
    response
}

fn id(headers: &HeaderMap) -> String {
    let is_plain = |id: &&str| {
        (1..=128).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    let sent = headers.get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_plain);
    sent.map_or_else(|| format!("{:032x}", fastrand::u128(..)), String::from)
}

/// A caller may shorten it, so that no work is done for an answer that it will not wait for.
fn deadline(headers: &HeaderMap, service: &Service) -> Duration {
    let asked =
        headers.get("x-tacit-deadline-ms").and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_millis(service.limits.deadline_ms.min(asked.unwrap_or(u64::MAX)))
}

impl Drop for Record {
    fn drop(&mut self) {
        let Self { service, arrival, route, status, code, .. } = self;
        let Arrival { id, conversation, key_name, .. } = arrival;
        let (time, is_routine) =
            (self.start.elapsed(), route.starts_with("/health") || route == "/metrics");
        let labels = vec![("route", route.clone()), ("status", status.to_string())];
        service.metrics.requests.get_or_create(&labels).inc();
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
