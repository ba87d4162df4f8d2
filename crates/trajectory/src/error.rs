//! The errors of this crate: one for a bad input, and one for a backbone's bad files.

/// Why one input cannot be scored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// The text is not JSON. The message gives the line and column.
    #[error("{0}")]
    NotJson(String),
    /// There is nothing to read, which must not pass for a safe input.
    #[error("{0}")]
    Empty(String),
    /// The text is JSON, but not a trajectory that can be read.
    #[error("{field} {problem}")]
    Invalid {
        /// The subject of the message, such as `messages[2].role`.
        field: String,
        /// The rest of the message, such as `is missing`.
        problem: String,
    },
    /// The input is over a limit, which the message names.
    #[error("{0}")]
    TooLong(String),
}

impl InputError {
    /// Makes an [`InputError::Invalid`].
    pub fn invalid(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), problem: problem.into() }
    }

    /// A stable name for the kind of error, for programs to match on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotJson(_) => "invalid_json",
            Self::Empty(_) => "empty_input",
            Self::Invalid { .. } => "invalid_trajectory",
            Self::TooLong(_) => "too_long",
        }
    }
}

/// Why a backbone's tokenizer or chat template cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The tokenizer cannot be loaded.
    #[error("tokenizer.json is not usable: {0}")]
    Tokenizer(String),
    /// The chat template is missing, fails to run, or does not frame all turns alike.
    #[error("the chat template is not usable: {0}")]
    Template(String),
}
