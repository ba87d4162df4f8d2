//! Error responses, and the one map from their codes to HTTP statuses.

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use strum::{EnumString, IntoStaticStr};
use tacit_engine::Failure;
use tacit_trajectory::{InputError, Json};

/// What a route answers with.
pub type Reply<T> = Result<axum::Json<T>, Refusal>;

/// A failure that is sent as an error response.
pub struct Refusal(pub Failure);

/// The error codes that the service knows. A response spells them in snake_case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    DeadlineExceeded,
    EmptyInput,
    Internal,
    InvalidJson,
    InvalidTrajectory,
    NotReady,
    Overloaded,
    SlowClient,
    TooLarge,
    TooLong,
    Unauthorized,
    Unavailable,
    UnknownHistory,
    UnknownProbe,
    UnknownRoute,
    UnsupportedEncoding,
    WrongMethod,
}

impl Code {
    fn status(self) -> StatusCode {
        match self {
            Self::InvalidJson => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::UnknownProbe | Self::UnknownRoute => StatusCode::NOT_FOUND,
            Self::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::SlowClient => StatusCode::REQUEST_TIMEOUT,
            Self::TooLarge | Self::TooLong => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UnsupportedEncoding => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::EmptyInput | Self::InvalidTrajectory => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            // LiteLLM's route answers an unknown history with a block, so that status is never
            // sent.
            Self::Internal | Self::UnknownHistory => StatusCode::INTERNAL_SERVER_ERROR,
            Self::NotReady | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        }
    }
}

/// A refusal's code as it was sent, which is attached to the response for the log.
#[derive(Clone, Copy)]
pub struct SentCode(pub &'static str);

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Failure::new(Json::Null, code.into(), message))
    }

    /// The engine has codes of its own for its faults, such as `not_finite`. They count as
    /// internal.
    pub fn code(&self) -> Code {
        self.0.code.parse().unwrap_or(Code::Internal)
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
        let status = self.code().status();
        let header = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((RETRY_AFTER, "1"))
            }
            _ => None,
        };
        let sent_code = axum::Extension(SentCode(self.0.code));
        let mut response = (status, sent_code, axum::Json(self.0)).into_response();
        response
            .headers_mut()
            .extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_of_the_engines_is_a_500_that_keeps_its_own_code() {
        let response = Refusal(Failure::new(Json::Null, "not_finite", "")).into_response();
        assert_eq!(response.status(), 500);
        assert_eq!(response.extensions().get::<SentCode>().unwrap().0, "not_finite");
    }
}
