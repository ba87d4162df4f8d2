//! Reports how far a long task has come, so that a program can draw a progress bar.

use tracing::{Span, field};

/// A `tracing` span that lasts as long as its task.
pub struct Progress(Span);

impl Progress {
    /// `task` is one word, such as `Downloading`.
    pub fn start(task: &'static str) -> Self {
        Self(tracing::info_span!("progress", task, share = field::Empty))
    }

    /// `share` runs from 0 to 1.
    pub fn report(&self, share: f64) {
        self.0.record("share", share);
    }
}
