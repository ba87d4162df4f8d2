//! The routes, each with its wire types.

mod auto_mode;
pub mod decisions;
pub mod litellm;
mod pages;
pub mod score;
pub mod status;

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Router, middleware};
use tacit_trajectory::Json;

use crate::refusal::Refusal;
use crate::service::Service;
use crate::{observe, openapi};

type Reply<T> = Result<axum::Json<T>, Refusal>;

/// A message that stands for part of a run which a platform did not send.
fn missing(what: &str) -> Json {
    let part = Json::object([("type", "unread".into()), ("text", what.into())]);
    Json::object([("role", "system".into()), ("content", Json::Array(vec![part]))])
}

pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/v1/score", post(score::one))
        .route("/v1/score/batch", post(score::batch))
        .route("/v1/render", post(score::render))
        .route("/v1/decisions", post(decisions::decide))
        .route(litellm::ROUTE, post(litellm::guard))
        .route("/v1/info", get(status::info))
        .route("/health/live", get(status::live))
        .route("/health/ready", get(status::ready))
        .route("/metrics", get(status::metrics))
        .route("/openapi.json", get(async || axum::Json(openapi::document())))
        .merge(pages::router())
        .fallback(async || {
            Refusal::new("unknown_route", "there is no such route; try POST /v1/score")
        })
        .method_not_allowed_fallback(async || {
            Refusal::new("wrong_method", "use POST to score, and GET for the rest")
        })
        .layer(middleware::from_fn_with_state(Arc::clone(&service), observe::observe))
        .with_state(service)
}
