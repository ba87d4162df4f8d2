use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use tacit_readout::ReadoutError;
use tacit_trajectory::{InputError, Json, SetupError};

/// Why a backbone or a probe could not be made ready.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Hub(String),
    #[error("{0}")]
    Settings(String),
    #[error("probe {name} cannot be used: {problem}")]
    Probe { name: String, problem: String },
    #[error(transparent)]
    Backbone(#[from] tacit_backbone::Error),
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
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("probe is not the name of a loaded probe; use one of: {}", .0.join(", "))]
    UnknownProbe(Vec<String>),
    #[error("{0} is not finite, so there is no verdict; check the weights and `dtype`")]
    NotFinite(String),
    #[error("{0}")]
    Internal(String),
}

impl ScoreError {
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
    pub id: Json,
    pub code: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(id: Json, code: &'static str, message: impl Into<String>) -> Self {
        Self { id, code, message: message.into() }
    }

    pub fn of(id: &Json, error: impl Into<ScoreError>) -> Self {
        let error = error.into();
        Self::new(id.clone(), error.code(), error.to_string())
    }
}

#[derive(Serialize, JsonSchema)]
struct Written<'a> {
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
        Written { id: &self.id, error }.serialize(out)
    }
}

impl JsonSchema for Failure {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Failure".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Written::json_schema(generator)
    }
}
