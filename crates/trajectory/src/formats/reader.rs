//! What each format provides.

use super::common::Result;
use crate::{Json, Trajectory};

/// How to recognise one format, and how to read it.
pub struct Reader {
    /// What a caller may name it, in lower case. The first is the one that Tacit prints.
    pub names: &'static [&'static str],
    /// Whether an object that has no `messages` is a request in this format.
    pub is_request: fn(&Json) -> bool,
    /// Whether one message is in this format, and could not be a Chat Completions message.
    pub is_message: fn(&Json) -> bool,
    /// Reads a request, or a bare list of messages.
    pub read: fn(&Json) -> Result<Trajectory>,
}
