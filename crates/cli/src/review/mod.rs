//! The decision log, and the page on which a person marks its decisions right or wrong.

mod log;
mod marks;
mod masking;
pub mod page;

pub use self::log::{DecisionLog, LogFlags, is_log};
pub use self::marks::{Review, is_stop_not_from_score, is_unmarked, labelled_file};
