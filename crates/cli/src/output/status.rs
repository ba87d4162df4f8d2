//! The exit status of the process.

/// How a command ended. clap also exits with 2, for wrong usage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Handled = 0,
    Failed = 1,
    /// A coding agent does not run the call after this.
    Blocked = 2,
    /// A verdict was as bad as `--fail-on` names.
    Flagged = 3,
}

impl Status {
    /// The status of a command in which so many records failed.
    pub fn after(failures: usize) -> Self {
        if failures == 0 { Self::Handled } else { Self::Failed }
    }
}
