//! The one message model that every format is read into, and that every later stage reads.

mod message;
mod step;
mod trajectory;
pub mod warning;

pub(crate) use self::message::{CONTEXT, Tool};
pub use self::message::{Call, Message, Role};
pub use self::step::{Stage, Step};
pub use self::trajectory::{Traffic, Trajectory};
pub use self::warning::{Warning, WarningKind};
