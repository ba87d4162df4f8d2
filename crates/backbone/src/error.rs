//! The crate's error type.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// Why a checkpoint could not be loaded or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file is missing, unreadable or damaged.
    #[error("cannot read {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The folder of packed weights cannot be written.
    #[error("cannot write packed weights to {}: {cause}", path.display())]
    Unwritable {
        /// The folder.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// Main memory cannot hold the weights.
    #[error("{0}")]
    TooLittleMemory(String),
    /// The disk cannot hold the files to be written.
    #[error("{0}")]
    TooLittleDisk(String),
    /// `config.json` is invalid.
    #[error("config.json is not usable: {0}")]
    Config(String),
    /// The config asks for an architecture that is not implemented.
    #[error("unsupported backbone: {0}")]
    Unsupported(String),
    /// The LoRA adapter is of an unsupported kind, or is for another backbone.
    #[error("the adapter cannot be used: {0}")]
    Adapter(String),
    /// A tensor is missing, or has the wrong shape or type.
    #[error("tensor {name} {problem}")]
    Weights {
        /// The tensor's name.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A hidden state was asked for that the backbone lacks, or that the decoder does not keep.
    #[error("there is no layer {layer}: this backbone has hidden states 0 to {deepest}")]
    NoSuchLayer {
        /// The hidden state that was asked for.
        layer: usize,
        /// The deepest one that there is.
        deepest: usize,
    },
    /// A token id is outside the vocabulary.
    #[error("token {token} is outside the vocabulary of {size}: use the backbone's own tokenizer")]
    UnknownToken {
        /// The id.
        token: u32,
        /// The size of the vocabulary.
        size: usize,
    },
    /// The thread pool could not be started.
    #[error("cannot start the compute threads: {0}")]
    Threads(String),
    /// The device is missing, or does not support the dtype.
    #[error("{0}")]
    Device(String),
    /// A tensor operation failed.
    #[error(transparent)]
    Tensor(#[from] candle_core::Error),
}

impl Error {
    /// Whether a device ran out of memory. candle passes on drivers' errors as text, so this
    /// matches on the message.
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

pub(crate) type Result<T> = std::result::Result<T, Error>;
