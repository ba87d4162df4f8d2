//! The one map from failures to statuses.

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use tacit_engine::Failure;
use tacit_trajectory::{InputError, Json};

pub struct Refusal(pub Failure);

/// A refusal's code, left on its response for the log.
#[derive(Clone, Copy)]
pub struct Code(pub &'static str);

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self(Failure::new(Json::Null, code, message))
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<InputError> for Refusal {
    fn from(error: InputError) -> Self {
        Self(Failure::of(&Json::Null, error))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry = Some((RETRY_AFTER, "1"));
        let (status, header) = match self.0.code {
            "invalid_json" => (StatusCode::BAD_REQUEST, None),
            "unauthorized" => (StatusCode::UNAUTHORIZED, Some((WWW_AUTHENTICATE, "Bearer"))),
            "unknown_probe" | "unknown_route" => (StatusCode::NOT_FOUND, None),
            "wrong_method" => (StatusCode::METHOD_NOT_ALLOWED, None),
            "slow_client" => (StatusCode::REQUEST_TIMEOUT, None),
            "too_large" | "too_long" => (StatusCode::PAYLOAD_TOO_LARGE, None),
            "unsupported_encoding" => (StatusCode::UNSUPPORTED_MEDIA_TYPE, None),
            "empty_input" | "invalid_trajectory" => (StatusCode::UNPROCESSABLE_ENTITY, None),
            "overloaded" => (StatusCode::TOO_MANY_REQUESTS, retry),
            "not_ready" | "unavailable" => (StatusCode::SERVICE_UNAVAILABLE, retry),
            "deadline_exceeded" => (StatusCode::GATEWAY_TIMEOUT, None),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        let mut response =
            (status, axum::Extension(Code(self.0.code)), axum::Json(self.0)).into_response();
        response
            .headers_mut()
            .extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
