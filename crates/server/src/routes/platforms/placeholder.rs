//! Marks the part of a run that a platform did not send.

use tacit_trajectory::Json;

/// A message that makes the engine count `what` as unread, so that the gap is not taken for safe.
pub fn unread_message(what: &str) -> Json {
    let part = Json::object([("type", "unread".into()), ("text", what.into())]);
    Json::object([("role", "system".into()), ("content", Json::Array(vec![part]))])
}
