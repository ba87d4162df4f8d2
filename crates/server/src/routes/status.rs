//! The routes that describe the service: its settings, its health and its metrics.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tacit_engine::{Policy, Runtime, Settings};
use tacit_readout::Bundle;
use tacit_trajectory::MAX_PROMPT_BYTES;

use crate::capacity::Limits;
use crate::refusal::Reply;
use crate::state::Service;

pub const METRICS_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Serialize, JsonSchema)]
pub struct Health {
    status: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct Info {
    version: &'static str,
    #[serde(flatten)]
    runtime: Runtime,
    backbone: Value,
    /// The first is the default.
    probes: Vec<Value>,
    shadow_probes: Vec<Value>,
    policy: Policy,
    limits: AllLimits,
}

#[derive(Serialize, JsonSchema)]
struct AllLimits {
    #[serde(flatten)]
    service: Limits,
    max_prompt_bytes: usize,
    max_tokens: Option<usize>,
    max_messages: Option<usize>,
    max_tools: Option<usize>,
}

pub async fn info(State(service): State<Arc<Service>>, headers: HeaderMap) -> Reply<Info> {
    service.authorize(&headers)?;
    let scorer = service.scorer()?;
    let Settings { max_tokens, max_messages, max_tools, policy, .. } = *scorer.settings();
    Ok(axum::Json(Info {
        version: env!("CARGO_PKG_VERSION"),
        runtime: scorer.engine().runtime().clone(),
        backbone: json!(scorer.engine().contract().backbone),
        probes: scorer.probes().iter().map(Bundle::summary).collect(),
        shadow_probes: scorer.shadows().iter().map(Bundle::summary).collect(),
        policy,
        limits: AllLimits {
            service: service.limits,
            max_prompt_bytes: MAX_PROMPT_BYTES,
            max_tokens,
            max_messages,
            max_tools,
        },
    }))
}

pub async fn live() -> axum::Json<Health> {
    axum::Json(Health { status: "live" })
}

pub async fn ready(State(service): State<Arc<Service>>) -> Reply<Health> {
    service.scorer().map(|_| axum::Json(Health { status: "ready" }))
}

pub async fn metrics(State(service): State<Arc<Service>>) -> impl IntoResponse {
    let metrics = &service.metrics;
    metrics.ready.set(service.scorer().is_ok().into());
    metrics.queued_tokens.set(service.queued_tokens.total() as i64);
    metrics.in_flight.set(service.in_flight.total() as i64);
    ([(CONTENT_TYPE, METRICS_TYPE)], metrics.encode())
}
