//! The routes, each with its wire types.

mod openapi;
mod pages;
mod platforms;
mod score;
mod status;

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Router, middleware};

use self::platforms::{decisions, litellm};
use crate::refusal::{Code, Refusal};
use crate::request;
use crate::state::Service;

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
            Refusal::new(Code::UnknownRoute, "there is no such route; try POST /v1/score")
        })
        .method_not_allowed_fallback(async || {
            Refusal::new(Code::WrongMethod, "use POST to score, and GET for the rest")
        })
        .layer(middleware::from_fn_with_state(Arc::clone(&service), request::track))
        .with_state(service)
}
