//! What an operator sees of the service: its log, its metrics and its traces.

mod log;
mod metrics;
mod traces;

pub use self::log::{Level, Log, clip_for_log};
pub use self::metrics::Metrics;
pub use self::traces::Traces;
