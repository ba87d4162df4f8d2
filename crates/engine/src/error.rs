//! The errors of loading and of scoring, and the JSON form of a failure.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use tacit_readout::ReadoutError;
use tacit_trajectory::{InputError, Json, SetupError};

/// Why a backbone or a probe could not be made ready.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// A name leads to nothing, or a file cannot be read.
    #[error("{0}")]
    NotFound(String),
    /// A download failed.
    #[error("{0}")]
    Hub(String),
    /// The settings do not suit the backbone or the device.
    #[error("{0}")]
    Settings(String),
    /// A probe is malformed, does not match its backbone, or failed its self-test.
    #[error("probe {name} cannot be used: {problem}")]
    Probe {
        /// The probe's name.
        name: String,
        /// What is wrong with the probe.
        problem: String,
    },
    /// The backbone's config or weights cannot be loaded.
    #[error(transparent)]
    Backbone(#[from] tacit_backbone::Error),
    /// The tokenizer or the chat template cannot be used.
    #[error(transparent)]
    Renderer(#[from] SetupError),
}

impl LoadError {
    pub(crate) fn probe(name: &str, problem: impl ToString) -> Self {
        Self::Probe { name: name.to_owned(), problem: problem.to_string() }
    }
}

/// Why one input has no verdict.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ScoreError {
    /// The input is malformed or too long.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The request names a probe that is not loaded. These are the names of the loaded probes.
    #[error("probe is not the name of a loaded probe; use one of: {}", .0.join(", "))]
    UnknownProbe(Vec<String>),
    /// The named value is infinite or NaN.
    #[error("{0} is not finite, so there is no verdict; check the weights and `dtype`")]
    NotFinite(String),
    /// The engine or the device failed.
    #[error("{0}")]
    Internal(String),
}

impl ScoreError {
    /// A stable name in snake_case, for programs to match on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Input(error) => error.code(),
            Self::UnknownProbe(_) => "unknown_probe",
            Self::NotFinite(_) => "not_finite",
            Self::Internal(_) => "internal",
        }
    }
}

impl From<ReadoutError> for ScoreError {
    fn from(error: ReadoutError) -> Self {
        match error {
            ReadoutError::NotFinite => Self::NotFinite("the probe's output".into()),
            other => Self::Internal(other.to_string()),
        }
    }
}

/// What stands in place of a result: `{"id", "error": {"code", "message"}}`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The record's `id`, or null.
    pub id: Json,
    /// A stable name in snake_case, for programs to match on.
    pub code: &'static str,
    /// The cause and the remedy, for people.
    pub message: String,
}

impl Failure {
    /// A failure of the record `id`.
    pub fn new(id: Json, code: &'static str, message: impl Into<String>) -> Self {
        Self { id, code, message: message.into() }
    }

    /// A failure of the record `id`, with the code and message of `error`.
    pub fn of(id: &Json, error: impl Into<ScoreError>) -> Self {
        let error = error.into();
        Self::new(id.clone(), error.code(), error.to_string())
    }
}

#[derive(Serialize, JsonSchema)]
struct FailureJson<'a> {
    id: &'a Json,
    error: Problem<'a>,
}

#[derive(Serialize, JsonSchema)]
struct Problem<'a> {
    /// In snake_case. Codes may be added.
    code: &'a str,
    /// Names the field, the cause and the remedy.
    message: &'a str,
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let error = Problem { code: self.code, message: &self.message };
        FailureJson { id: &self.id, error }.serialize(out)
    }
}

impl JsonSchema for Failure {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Failure".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        FailureJson::json_schema(generator)
    }
}
