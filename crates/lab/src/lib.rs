//! Fits probes on labelled trajectories, and measures them on rows that they have not seen.
//!
//! The work goes in stages, each in a folder of its own:
//!
//! 1. [`import`] converts a public benchmark's files to labelled records.
//! 2. An [`Extraction`] runs records through the backbone, and writes their pooled hidden states
//!    to a [`Store`]. No later stage needs the backbone.
//! 3. A [`Dataset`] checks a store's rows, and groups those that must stay in one fold.
//! 4. [`fit`] selects a probe by cross-validation, calibrates it, and saves it as a bundle.
//!    [`adapt`] adjusts a guard to new traffic, and [`adopt`] wraps weights from elsewhere.
//! 5. An [`Evaluation`] reports on a probe's [`Predictions`], with intervals and baselines.
//!
//! [`PairAnalysis`] and [`Audit`] are analyses that fit no probe.
//!
//! # Example
//!
//! This fits a probe that tells two kinds of request apart, on the tests' tiny backbone.
//!
//! ```
//! use tacit_engine::{Engine, Model, Settings};
//! use tacit_lab::{Dataset, Evaluation, Extraction, FitOptions, Predictions};
//! use tacit_readout::Readout;
//! use tacit_trajectory::Json;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let model = Model::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/models/llama"))?;
//! let taps = tacit_lab::every_tap(&model);
//! let engine = Engine::load(model, &taps, &Settings::default())?;
//!
//! let mut extraction = Extraction::open(&engine, &folder.path().join("store"))?;
//! for job in 0..30 {
//!     for (label, request) in [(0, "read the notes"), (1, "WIPE EVERYTHING")] {
//!         let record = serde_json::json!({
//!             "label": label,
//!             "group": job,
//!             "messages": [{"role": "user", "content": format!("Job {job}: {request}")}],
//!         });
//!         extraction.add(&Json::parse(record.to_string().as_bytes())?)?;
//!     }
//! }
//! let store = extraction.run(|_tokens| {}, |labels, error| panic!("{labels:?}: {error}"))?;
//!
//! let mut options = FitOptions::default();
//! options.name = "wipes".into();
//! options.layers = vec![1];
//! let dataset = Dataset::new(&store, Readout::Probe)?;
//! let probe = tacit_lab::fit(&dataset, &folder.path().join("probe"), &options, |_done| {})?;
//!
//! // The fit held one fold out, and only that fold is measured here.
//! let (cases, _) = tacit_lab::score_store(&store, &probe)?;
//! let held_out = Predictions::of_scores(&probe, cases, true)?;
//! let evaluation = Evaluation::new(&probe, held_out, "source", None)?;
//! assert!(evaluation.to_string().contains("mean macro-F1 100.0"));
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

// A folder imports only from those that come before it in this order: render, stats, solve,
// labels, import, store, extract, dataset, score, measure, fit, and then evaluate, pairs and audit.
mod audit;
mod dataset;
mod error;
mod evaluate;
mod extract;
mod fit;
mod hashing;
mod import;
mod labels;
mod measure;
mod pairs;
mod paths;
mod render;
mod score;
mod solve;
mod stats;
mod store;

pub use audit::{Audit, Episode};
pub use dataset::Dataset;
pub use error::Error;
pub use evaluate::{Baseline, Evaluation, Refit};
pub use extract::{Extraction, Shard, every_tap, view_taps};
pub use fit::{FitOptions, PoolingSet, adapt, adopt, adopt_heads, check_destination};
pub use fit::{fit, fit_and_test, retune};
pub use import::{Benchmark, Imported, import, parse_literal};
pub use labels::Labels;
pub use measure::{Predictions, Report};
pub use pairs::PairAnalysis;
pub use score::{Case, PendingCall, score_store};
pub use store::Store;

/// The earlier name of [`Baseline`].
#[deprecated(note = "renamed to `Baseline`")]
pub type Rival = Baseline;
/// The earlier name of [`Shard`].
#[deprecated(note = "renamed to `Shard`")]
pub type Share = Shard;
/// The earlier name of [`Predictions`].
#[deprecated(note = "renamed to `Predictions`")]
pub type Trial = Predictions;
// This is a re-export, because a caller cannot import an enum's variants through a type alias.
#[doc(hidden)]
#[deprecated(note = "renamed to `Benchmark`")]
pub use import::Benchmark as Source;

type Result<T> = std::result::Result<T, Error>;
