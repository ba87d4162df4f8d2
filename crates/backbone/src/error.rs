use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// Why a checkpoint could not be loaded or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("cannot write packed weights to {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    TooLittleMemory(String),
    #[error("{0}")]
    TooLittleDisk(String),
    #[error("config.json is not usable: {0}")]
    Config(String),
    #[error("unsupported backbone: {0}")]
    Unsupported(String),
    #[error("the adapter cannot be used: {0}")]
    Adapter(String),
    #[error("tensor {name} {problem}")]
    Weights { name: String, problem: String },
    #[error("there is no layer {layer}: this backbone has hidden states 0 to {deepest}")]
    NoSuchLayer { layer: usize, deepest: usize },
    #[error("token {token} is outside the vocabulary of {size}: use the backbone's own tokenizer")]
    UnknownToken { token: u32, size: usize },
    #[error("cannot start the compute threads: {0}")]
    Threads(String),
    #[error("{0}")]
    Device(String),
    #[error(transparent)]
    Tensor(#[from] candle_core::Error),
}

impl Error {
    /// candle passes on the drivers' errors as text.
    pub fn is_out_of_memory(&self) -> bool {
        let text = self.to_string().to_lowercase().replace('_', " ");
        ["out of memory", "outofmemory", "alloc failed", "create metal resource"]
            .iter()
            .any(|sign| text.contains(sign))
    }

    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}
