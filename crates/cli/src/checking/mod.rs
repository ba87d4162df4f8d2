//! The decision on one tool call, which the hook and replay both need.

mod checker;
mod client;
mod decision;
mod flags;

pub use self::checker::Checker;
pub use self::decision::{CallDecision, CheckError, decision_name, screen};
pub use self::flags::CheckerFlags;
