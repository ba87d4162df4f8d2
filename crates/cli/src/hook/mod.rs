//! The pre-tool hook of a coding agent.
//!
//! A host runs the call if its hook crashes or is late. So the process that the host starts only
//! enforces the timeout, while a [`background`] process or a service does the work, and
//! every failure becomes a question to the user.

pub mod background;
mod host;
mod payload;
mod settings;

pub use self::host::Host;
pub use self::payload::{Event, Payload};
pub use self::settings::HostSettings;
