//! Tells the content parts that APIs share from a tool's own data.

use super::media::{is_media_part, is_text_document};
use super::shapes::holds_only_references;
use super::values::type_of;
use crate::Json;

/// Whether an item of a result is a content part. A tool's own rows may have a `type` too.
pub fn is_content_part(item: &Json) -> bool {
    let Some(kind) = type_of(item) else { return false };
    ["text", "input_text", "output_text", "refusal", "unread"].contains(&kind)
        || holds_only_text(item)
        || is_media_part(item)
        || holds_only_references(item)
}

/// Whether a part is a document, a search result or a link that has all of its content in it.
pub fn holds_only_text(part: &Json) -> bool {
    match type_of(part).unwrap_or_default() {
        "search_result" | "resource_link" | "tool_reference" => true,
        "document" => is_text_document(part),
        "resource" => part.get("resource").is_some_and(|resource| resource.get("text").is_some()),
        "text-plain" => {
            part.get("text").is_some()
                && ["file_id", "url", "base64"].iter().all(|key| part.get(key).is_none())
        }
        _ => false,
    }
}
