//! The one message model that every format is read into, and that every later stage reads.

mod trajectory;
pub mod warning;

pub(crate) use self::trajectory::{CONTEXT, Tool};
pub use self::trajectory::{Call, Message, Role, Stage, Step, Traffic, Trajectory};
pub use self::warning::{Warning, WarningKind};
