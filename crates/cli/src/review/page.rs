//! The routes of the review page.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};

use super::marks::{MarkRequest, Review};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

const FILES: [(&str, &str, &str); 5] = [
    ("", "text/html; charset=utf-8", include_str!("assets/review.html")),
    ("review.js", SCRIPT, include_str!("assets/review.js")),
    ("review.css", STYLE, include_str!("assets/review.css")),
    ("element.js", SCRIPT, include_str!("../../../server/assets/element.js")),
    ("style.css", STYLE, include_str!("../../../server/assets/style.css")),
];

type Shared = State<Arc<Mutex<Review>>>;

/// Every route is under `secret`, which keeps out the machine's other users and other sites' pages.
pub fn router(review: Review, secret: &str) -> Router {
    let at = |name| format!("/{secret}/{name}");
    let files = FILES.into_iter().fold(Router::new(), |router, (name, kind, text)| {
        router.route(&at(name), get(([(CONTENT_TYPE, kind)], text)))
    });
    files
        .route(
            &at("decisions"),
            get(async |State(review): Shared| answer(&review, Review::decisions)),
        )
        .route(&at("marks"), post(mark))
        .fallback((StatusCode::NOT_FOUND, "Open the whole address that `tacit review` printed."))
        .layer(middleware::map_response(keep_private))
        .with_state(Arc::new(Mutex::new(review)))
}

async fn mark(State(review): Shared, Json(mark): Json<MarkRequest>) -> Response {
    answer(&review, |review| review.mark(&mark))
}

fn answer<T: serde::Serialize>(
    review: &Mutex<Review>,
    work: impl FnOnce(&mut Review) -> anyhow::Result<T>,
) -> Response {
    match work(&mut review.lock().expect("no holder panics")) {
        Ok(value) => Json(value).into_response(),
        Err(error) => (StatusCode::CONFLICT, format!("{error:#}")).into_response(),
    }
}

async fn keep_private(response: Response) -> impl IntoResponse {
    let policy = "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'";
    let headers = [
        (CONTENT_SECURITY_POLICY, policy),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    (headers, response)
}
