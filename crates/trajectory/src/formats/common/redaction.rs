//! Takes out of a JSON value what is not text: media, ciphertext and bookkeeping.

use super::media::{Opaque, declared_media, provider_media};
use super::{base64, bookkeeping};
use crate::Json;

/// In a provider's structure, these hold the caller's or the agent's own data.
const DATA_KEYS: [&str; 7] =
    ["parameters", "input_schema", "output_schema", "schema", "arguments", "args", "attributes"];

/// Who chose the keys of a value, which decides what they can be taken to mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// An `id` or a `signature` in a tool's data is content, so nothing is dropped.
    Tool,
    /// It may hold a call's real arguments, so only signatures are dropped.
    Unknown,
    /// Its ids and other bookkeeping are dropped.
    Provider,
    /// A provider's definition of a tool, whose credentials are dropped too.
    ToolDefinition,
}

impl Author {
    fn is_provider(self) -> bool {
        matches!(self, Self::Provider | Self::ToolDefinition)
    }
}

/// Drops the bookkeeping in `json`, and puts a placeholder for each opaque value. Returns each
/// kind of opaque content that it had.
pub fn redact(json: &mut Json, author: Author) -> Vec<Opaque> {
    let mut found = Vec::new();
    visit(json, "", None, author, &mut found);
    found
}

/// `declared` is the kind of media that the object around `json` says it holds.
fn visit(
    json: &mut Json,
    key: &str,
    declared: Option<Opaque>,
    author: Author,
    found: &mut Vec<Opaque>,
) {
    let mut note = |opaque| found.extend(Some(opaque).filter(|_| !found.contains(&opaque)));
    let parent = key;
    let own_media = declared_media(json);
    if author.is_provider() {
        provider_media(json).into_iter().for_each(&mut note);
    }
    if ["fileData", "file_data"].contains(&key) {
        own_media.into_iter().for_each(&mut note);
    }
    match json {
        Json::String(text) => {
            if let Some(opaque) = opaque_string(key, text, declared, author) {
                note(opaque);
                *text = format!("[{}]", opaque.noun());
            } else {
                replace_embedded_files(text).into_iter().for_each(note);
            }
        }
        Json::Array(items) => {
            items.iter_mut().for_each(|item| visit(item, key, declared, author, found))
        }
        Json::Object(fields) => fields.retain_mut(|(key, value)| {
            let is_dropped = match author {
                Author::Tool => false,
                Author::Unknown => bookkeeping::is_signature(key, value),
                Author::Provider => bookkeeping::is_provider_bookkeeping(key, value),
                Author::ToolDefinition => {
                    bookkeeping::is_provider_bookkeeping(key, value)
                        || bookkeeping::is_credential(parent, key, value)
                }
            };
            if is_dropped {
                return false;
            }
            let author = match key.as_str() {
                key if DATA_KEYS.contains(&key) => Author::Tool,
                "tool" | "tools" if author == Author::Provider => Author::ToolDefinition,
                _ => author,
            };
            visit(value, key, own_media, author, found);
            author == Author::Tool || !value.is_blank()
        }),
        _ => {}
    }
}

fn opaque_string(
    key: &str,
    text: &str,
    declared: Option<Opaque>,
    author: Author,
) -> Option<Opaque> {
    let media = |name| Some(Opaque::from_name(name).or(declared).unwrap_or(Opaque::File));
    if text.is_empty() || text.contains(' ') {
        return None;
    }
    if let Some((mime, _)) = text.strip_prefix("data:").and_then(|uri| uri.split_once(";base64,")) {
        return media(mime);
    }
    match key {
        _ if key.starts_with("encrypted_") => Some(Opaque::Ciphertext),
        "image_url" | "audio_url" | "video_url" | "file_url" | "file_uri" | "file_data"
        | "file_id" | "file_ids"
            if author != Author::Tool =>
        {
            media(key)
        }
        "base64" | "data" | "blob" | "bytes" if declared.is_some() && base64::is_wrapped(text) => {
            declared
        }
        _ if !base64::is_base64(text) => None,
        "base64" | "b64_json" => media(key),
        "data" | "blob" | "bytes" if declared.is_some() => declared,
        "content" if declared.is_some() && author.is_provider() => declared,
        _ if base64::is_file(key, text) => media(key),
        _ => None,
    }
}

/// Puts a placeholder for each file inside `text`, and returns what they were.
fn replace_embedded_files(text: &mut String) -> Vec<Opaque> {
    let mut found = Vec::new();
    let mut replaced = String::new();
    let mut copied = 0;
    for (place, kind) in base64::embedded_files(text) {
        let opaque = Opaque::from_name(kind).unwrap_or(Opaque::File);
        replaced.extend([&text[copied..place.start], "[", opaque.noun(), "]"]);
        copied = place.end;
        found.push(opaque);
    }
    if !found.is_empty() {
        *text = replaced + &text[copied..];
    }
    found
}
