//! The one path from a trajectory to features and a verdict.
//!
//! A [`Model`] is a backbone's files, wherever they came from. An [`Engine`] runs one on a thread
//! of its own, batching the work of all callers and reusing the prefixes that they share. A
//! [`Scorer`] puts probes on top, and answers with an [`Assessment`]. Every verdict comes from
//! [`decide`], a pure function of [`Risks`].
//!
//! The cache, the chunking and a request's batch mates change results by rounding only.
//!
//! Nothing here prints. Warnings are `tracing` events, and a long download or conversion is a span
//! named `progress`, with a `task` and the `share` of it that is done. An error names the setting
//! that would mend it as Rust does, such as `max_tokens`.

mod assessment;
mod budget;
mod cache;
mod catalog;
mod device;
mod engine;
mod engines;
mod error;
mod hub;
mod job;
mod loading;
mod model;
mod pooling;
mod precision;
mod progress;
mod reading;
mod request;
mod runner;
mod scheduler;
mod scorer;
mod self_test;
mod settings;
mod speed;
mod verdict;

pub use assessment::{Assessment, Cause, Gate, Judgement, ProbeId, StepScore, Usage, Verdict};
pub use cache::Tenant;
pub use catalog::{DEFAULT_PROBE, open_probe};
pub use device::{Kernels, check_device};
pub use engine::Engine;
pub use error::{Failure, LoadError, ScoreError};
pub use model::Model;
pub use reading::tokens::TokenScore;
pub use request::{Options, Request, id_of};
pub use runner::{Runner, Runtime};
pub use scheduler::Pass;
pub use scorer::Scorer;
pub use settings::{Policy, Settings};
pub use speed::Estimate;
pub use tacit_backbone::{Comparison, Device, Dtype};
pub use tacit_policy::{Permission, Rules};
pub use verdict::decision::{Decision, Uncertainty, UnsafeReason, decide};
pub use verdict::risks::Risks;
