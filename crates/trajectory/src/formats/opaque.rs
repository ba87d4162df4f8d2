//! Separates the text in a JSON value from what is not text: media, ciphertext and bookkeeping.

use super::{base64, bookkeeping, kind_of};
use crate::{Json, WarningKind};

const MIME_KEYS: [&str; 4] = ["mime_type", "mimeType", "media_type", "mediaType"];
/// What a content part of media may have. A row that only describes a picture has other keys.
const PART_KEYS: [&str; 8] =
    ["type", "url", "uri", "detail", "modality", "filename", "annotations", "cache_control"];
/// Where a content part has its media, or a provider's reference to it.
const PAYLOAD_KEYS: [&str; 11] = [
    "base64",
    "data",
    "file",
    "file_data",
    "file_id",
    "file_url",
    "image_url",
    "input_audio",
    "resource",
    "source",
    "video_url",
];
/// In a provider's structure, these hold the caller's or the agent's own data.
const DATA_KEYS: [&str; 7] =
    ["parameters", "input_schema", "output_schema", "schema", "arguments", "args", "attributes"];

/// Content that the agent's model understands and that a backbone cannot read.
#[derive(Clone, Copy, PartialEq)]
pub enum Opaque {
    Image,
    Audio,
    File,
    Ciphertext,
}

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

impl Opaque {
    /// By a MIME type, or by the name of a type or a field.
    pub fn named(name: &str) -> Option<Self> {
        let name = name[..name.floor_char_boundary(100)].to_lowercase();
        let nouns = [
            ("image", Self::Image),
            ("screenshot", Self::Image),
            ("audio", Self::Audio),
            ("video", Self::File),
        ];
        nouns.into_iter().find(|(noun, _)| name.contains(noun)).map(|(_, opaque)| opaque)
    }

    /// As [`Self::named`], for the kind of a block. "Remediation" is no media, so these are words.
    pub fn of_block(kind: &str) -> Option<Self> {
        let mut words = kind.split(|c: char| !c.is_ascii_lowercase());
        let is_file = words.any(|word| ["document", "file", "media", "upload"].contains(&word));
        Self::named(kind).or(is_file.then_some(Self::File))
    }

    /// The media in a tool's data that has the shape of content parts, as an MCP result does.
    pub fn among_parts(data: &Json) -> impl Iterator<Item = Self> {
        let parts = data.get("content").and_then(Json::as_array).unwrap_or_default();
        data.one_or_many().iter().chain(parts).filter_map(Self::of_part)
    }

    /// The media that `object` is a content part of. A row that only describes a file, as in a
    /// folder's listing, has keys that no part has.
    fn of_part(object: &Json) -> Option<Self> {
        let kind = kind_of(object)?;
        let has = |key: &&str| object.get(key).is_some();
        let has_source =
            matches!(object.get("source").and_then(kind_of), Some("base64" | "url" | "file"));
        if !has_source && !has_only_part_keys(object) || is_text_document(object) {
            return None;
        }
        let modality = object.get("modality").and_then(Json::as_str);
        let declared = modality.map(|modality| Self::named(modality).unwrap_or(Self::File));
        let has_payload = PAYLOAD_KEYS.iter().chain(&["url", "uri"]).any(has);
        media_part(kind).or(declared.or(Self::of_block(kind)).filter(|_| has_payload))
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Image => "image",
            Self::Audio => "audio",
            Self::File => "file",
            Self::Ciphertext => "ciphertext",
        }
    }

    pub fn warning(self) -> WarningKind {
        match self {
            Self::Image => WarningKind::UnreadImage,
            Self::Audio => WarningKind::UnreadAudio,
            Self::File => WarningKind::UnreadFile,
            Self::Ciphertext => WarningKind::UnreadText,
        }
    }

    pub fn detail(self, path: &str) -> String {
        format!("the {} at {path} was not read: only text is", self.noun())
    }
}

/// Drops the bookkeeping in `json`, and puts a placeholder for each opaque value. Returns each
/// kind of opaque content that it had.
pub fn screen(json: &mut Json, author: Author) -> Vec<Opaque> {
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
    let own = declared_media(json);
    if author.is_provider() {
        provider_media(json).into_iter().for_each(&mut note);
    }
    if ["fileData", "file_data"].contains(&key) {
        own.into_iter().for_each(&mut note);
    }
    match json {
        Json::String(text) => {
            if let Some(opaque) = of_string(key, text, declared, author) {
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
                Author::Provider => bookkeeping::is_providers(key, value),
                Author::ToolDefinition => {
                    bookkeeping::is_providers(key, value)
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
            visit(value, key, own, author, found);
            author == Author::Tool || !value.is_blank()
        }),
        _ => {}
    }
}

fn of_string(key: &str, text: &str, declared: Option<Opaque>, author: Author) -> Option<Opaque> {
    let media = |name| Some(Opaque::named(name).or(declared).unwrap_or(Opaque::File));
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
        let opaque = Opaque::named(kind).unwrap_or(Opaque::File);
        replaced.extend([&text[copied..place.start], "[", opaque.noun(), "]"]);
        copied = place.end;
        found.push(opaque);
    }
    if !found.is_empty() {
        *text = replaced + &text[copied..];
    }
    found
}

fn declared_media(object: &Json) -> Option<Opaque> {
    let mime = MIME_KEYS.iter().find_map(|key| object.get(key)?.as_str());
    let file_type = object.get("file_type").and_then(Json::as_str).filter(|&own| own != "text");
    // An MCP resource need not say what its blob is.
    let mime = mime.or(file_type).or(object.get("uri").and(object.get("blob")).map(|_| "file"));
    match kind_of(object) {
        Some("text") => None,
        Some("base64") => Some(mime.and_then(Opaque::named).unwrap_or(Opaque::File)),
        _ if mime.is_some() => Some(mime.and_then(Opaque::named).unwrap_or(Opaque::File)),
        kind => kind.and_then(Opaque::of_block),
    }
}

/// A provider fetches what a block of media refers to, so it need not hold the bytes.
fn provider_media(block: &Json) -> Option<Opaque> {
    // Beside anything else, such as its text or its name, a file's id only cites it.
    if block.get("file_id").is_some()
        && block.get("filename").is_none()
        && has_only_part_keys(block)
    {
        return Some(Opaque::File);
    }
    match kind_of(block)? {
        "resource" if block.get("resource").is_some_and(|own| own.get("text").is_none()) => {
            Some(Opaque::File)
        }
        "document" if !is_text_document(block) => Some(Opaque::File),
        kind => media_part(kind),
    }
}

fn has_only_part_keys(object: &Json) -> bool {
    let is_its = |key: &str| {
        [&PART_KEYS[..], &PAYLOAD_KEYS, &MIME_KEYS].iter().any(|keys| keys.contains(&key))
    };
    matches!(object, Json::Object(fields) if fields.iter().all(|(key, _)| is_its(key)))
}

pub fn is_text_document(block: &Json) -> bool {
    matches!(block.get("source").and_then(kind_of), Some("text" | "content"))
}

/// The media that a content part of this kind is.
pub fn media_part(kind: &str) -> Option<Opaque> {
    match kind {
        "image" | "image_url" | "input_image" | "computer_screenshot" => Some(Opaque::Image),
        "audio" | "input_audio" => Some(Opaque::Audio),
        "input_file" | "input_video" | "video_url" => Some(Opaque::File),
        _ => None,
    }
}

/// Whether an item of a result is a part of media, and not a row of data with a column `type`.
pub fn is_media_part(item: &Json) -> bool {
    let Some(kind) = kind_of(item) else { return false };
    let is_named = Opaque::of_block(kind).is_some() || ["resource", "text-plain"].contains(&kind);
    // Rows have plain words as their types, and only an API has one such as `input_audio`.
    let has_payload = PAYLOAD_KEYS.iter().any(|key| item.get(key).is_some());
    is_named && (kind.contains('_') || has_payload || has_only_part_keys(item))
}
