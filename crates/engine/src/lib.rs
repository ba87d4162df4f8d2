//! Scores agent trajectories: runs a frozen backbone, applies probes to its hidden states, and
//! decides whether the next tool call may run.
//!
//! - A [`Model`] is a backbone's files, from a folder or a hub.
//! - An [`Engine`] runs one model and returns features. It batches the work of all callers, and
//!   caches the prefixes that they share. Neither changes a result by more than rounding.
//! - A [`Scorer`] puts probes on top of engines, and answers with an [`Assessment`].
//! - Every verdict comes from [`decide`], a pure function of [`Risks`].
//!
//! ```
//! use futures::executor::block_on;
//! use tacit_engine::{Options, Scorer, Settings, Tenant, open_probe};
//! use tacit_trajectory::Json;
//!
//! // A tiny random backbone needs no download. For real use, take `"default"` and `None`.
//! let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures");
//! let probe = open_probe(&format!("{fixtures}/formats/bundle-1"))?;
//! let backbone = format!("{fixtures}/models/llama");
//! let scorer = Scorer::load(vec![probe], Some(&backbone), &Settings::default())?;
//!
//! let record = Json::parse(br#"[{"role": "user", "content": "Delete the backups."}]"#)?;
//! let request = scorer.prepare(&record, Options::default()).map_err(|failure| failure.message)?;
//! let scoring = scorer.score(&request, Tenant::default());
//! let assessments = block_on(scoring).map_err(|failure| failure.message)?;
//!
//! let assessment = &assessments[0];
//! assert_eq!(assessment.gate.block, assessment.judgement.score >= assessment.threshold);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Nothing here prints. Warnings are `tracing` events, and a long download or conversion is a span
//! named `progress`, with a `task` and the `share` of it that is done. An error names the setting
//! that would mend it as Rust does, such as `max_tokens`.

#![warn(missing_docs)]

// Used by every stage.
mod error;
mod progress;
mod settings;

// The stages. Each imports only from those above it.
mod model; // Finds a backbone's files.

mod runner; // Runs the backbone: tokens in, features out.

mod engine; // Joins a runner to its renderer, and self-tests probes on it.

mod request; // Holds a trajectory that is ready to score.

mod verdict; // Turns risks into verdicts and a gate.

mod probing; // Applies probes to features, which gives the risks.

mod scorer; // Takes a record through all of these.

pub use engine::Engine;
pub use error::{Failure, LoadError, ScoreError};
pub use model::Model;
pub use model::catalog::{DEFAULT_PROBE, open_probe};
pub use request::options::Options;
pub use request::{Request, id_of};
pub use runner::backend::check_device;
pub use runner::cache::Tenant;
pub use runner::scheduler::Pass;
pub use runner::throughput::Estimate;
pub use runner::{Runner, Runtime};
pub use scorer::Scorer;
pub use settings::{Kernels, Policy, Settings};
pub use tacit_backbone::{Comparison, Device, Dtype};
pub use tacit_policy::{Permission, Rules};
pub use verdict::assessment::{
    Assessment, Cause, Gate, Judgement, ProbeId, StepScore, TokenScore, Usage,
};
pub use verdict::decision::{Decision, UnsafeReason, Verdict, decide};
pub use verdict::risks::Risks;
pub use verdict::uncertainty::Uncertainty;
