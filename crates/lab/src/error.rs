//! The one error type of this crate.

use std::path::{Path, PathBuf};

/// Why a store, a fit or an evaluation failed. Its message names the cause, and any remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or a folder cannot be read or written, or holds the wrong thing.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file or the folder.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The records cannot support what was asked, as when they have only one class.
    #[error("{0}")]
    Data(String),
    /// A probe or a bundle is not valid.
    #[error(transparent)]
    Readout(#[from] tacit_readout::ReadoutError),
    /// The engine could not run a record.
    #[error(transparent)]
    Score(#[from] tacit_engine::ScoreError),
}

/// Makes a closure for `map_err` that names the file which a problem is with.
pub(crate) fn in_file<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    move |problem| Error::File { path: path.to_owned(), problem: problem.to_string() }
}

impl Error {
    /// A problem with the data, followed by the warnings that may explain it.
    pub(crate) fn with_warnings(problem: String, warnings: Vec<String>) -> Self {
        Self::Data([vec![problem], warnings].concat().join("; "))
    }
}
