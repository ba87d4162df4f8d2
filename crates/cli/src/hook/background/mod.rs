//! The background process, which keeps the backbone and its cache loaded between calls.
//!
//! There is one for each set of flags. Its socket is in a folder that only its owner can enter.

mod address;
mod client;
mod protocol;
mod server;

pub use self::address::Address;
pub use self::protocol::CheckRequest;
