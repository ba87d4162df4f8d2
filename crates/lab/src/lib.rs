//! From labelled trajectories to a probe, and an honest measure of it.
//!
//! [`import`] turns a benchmark's files into labelled records. An [`Extraction`] runs them through
//! the engine into a [`Store`]. [`fit`] selects and fits a probe on a [`Dataset`] without loading
//! the backbone, and an [`Evaluation`] measures one. Selection never sees the rows that it is
//! tested on.

mod audit;
mod dataset;
mod error;
mod eval;
mod extract;
mod fit;
mod folds;
mod import;
mod labels;
mod page;
mod pairs;
mod relatives;
mod scoring;
mod share;
mod solve;
mod store;

pub use audit::{Audit, Episode};
pub use dataset::Dataset;
pub use error::Error;
pub use eval::{Case, Evaluation, PendingCall, Refit, Report, Rival, Trial};
pub use extract::{Extraction, every_tap, view_taps};
pub use fit::{FitOptions, Poolings, adapt, adopt, adopt_heads, check_destination};
pub use fit::{fit, fit_and_test, retune};
pub use import::{Imported, Source, import, parse_literal};
pub use labels::Labels;
pub use pairs::PairAnalysis;
pub use scoring::score_store;
pub use share::Share;
pub use store::Store;

type Result<T> = std::result::Result<T, Error>;

const DIGEST_BYTES: usize = 12;

/// A digest short enough to read, and long enough not to collide.
fn digest(bytes: impl AsRef<[u8]>) -> String {
    use sha2::{Digest, Sha256};
    hex::encode(&Sha256::digest(bytes)[..DIGEST_BYTES])
}

/// Archivers and editors leave hidden files beside the real ones.
fn is_hidden(path: &std::path::Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
