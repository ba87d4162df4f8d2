//! What a service is given once, at the start.

use std::sync::Arc;

use tacit_engine::Assessment;
use tacit_trajectory::Json;

use super::histories::Histories;
use crate::capacity::Limits;
use crate::telemetry::{Log, Traces};

/// The settings that a reload does not change. Start from the default, and set the fields you need.
#[derive(Default)]
#[non_exhaustive]
pub struct Config {
    /// The bounds on requests' size, number and time.
    pub limits: Limits,
    /// Where conversations are kept between LiteLLM's two calls.
    pub histories: Histories,
    /// The operator's log, which never holds users' text.
    pub log: Log,
    /// Where each request's span is sent.
    pub traces: Traces,
    /// Where decisions are kept for review. By default they are not kept.
    pub decision_sink: Option<Arc<dyn DecisionSink>>,
}

/// Keeps decisions for review. Unlike the [`Log`], it is given users' text.
pub trait DecisionSink: Send + Sync + 'static {
    /// Keeps one decision, with the trajectory as [`tacit_engine::Request::abridged`] gives it.
    ///
    /// This may block. An error is logged, and the request still gets its verdict.
    fn keep(&self, abridged: &Json, assessment: &Assessment) -> Result<(), String>;
}
