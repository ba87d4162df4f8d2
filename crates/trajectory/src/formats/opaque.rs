//! Separates the text in a JSON value from what is not text: media, ciphertext and bookkeeping.

use super::{bookkeeping, kind_of};
use crate::{Json, WarningKind};

/// An unbroken run of base64 this long is a file, whatever its key.
const LEAST_ENCODED_BYTES: usize = 512;
/// How PNG, JPEG, GIF, WebP or WAV, PDF and ZIP files begin in base64.
const FILE_SIGNATURES: [&str; 6] = ["iVBORw0", "/9j/", "R0lGOD", "UklGR", "JVBERi", "UEsDB"];
const MIME_KEYS: [&str; 4] = ["mime_type", "mimeType", "media_type", "mediaType"];
/// What a content part of media may have. A row that only describes a picture has other keys.
const PART_KEYS: [&str; 9] =
    ["type", "data", "base64", "file_id", "source", "url", "image_url", "input_audio", "detail"];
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
    Provider,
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
        let items =
            data.as_array().unwrap_or_default().iter().filter(|own| has_only_part_keys(own));
        let parts = data.get("content").and_then(Json::as_array).unwrap_or_default();
        [data].into_iter().chain(items).chain(parts).filter_map(kind_of).filter_map(media_part)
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
    if author == Author::Provider {
        provider_media(json).into_iter().for_each(&mut note);
    }
    match json {
        Json::String(text) => {
            if let Some(opaque) = of_string(key, text, declared, author) {
                note(opaque);
                *text = format!("[{}]", opaque.noun());
            }
        }
        Json::Array(items) => {
            items.iter_mut().for_each(|item| visit(item, key, declared, author, found))
        }
        Json::Object(fields) => fields.retain_mut(|(key, value)| {
            let is_dropped = match author {
                Author::Tool => false,
                Author::Unknown => bookkeeping::is_signature(key, value),
                Author::Provider => bookkeeping::is_providers(parent, key, value),
            };
            if is_dropped {
                return false;
            }
            let author = if DATA_KEYS.contains(&key.as_str()) { Author::Tool } else { author };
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
        | "file_id"
            if author != Author::Tool =>
        {
            media(key)
        }
        _ if !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte)) => {
            None
        }
        "base64" | "b64_json" => media(key),
        "data" | "blob" | "bytes" if declared.is_some() => declared,
        "content" if declared.is_some() && author == Author::Provider => declared,
        _ if is_encoded_file(text) => media(key),
        _ => None,
    }
}

/// Digits alone, or letters of one case, are a number, a digest or a sequence.
fn is_encoded_file(base64: &str) -> bool {
    let is_mixed = || {
        let classes = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
        classes.iter().all(|is_in_class| base64.as_bytes().iter().any(is_in_class))
    };
    FILE_SIGNATURES.iter().any(|start| base64.starts_with(start))
        || base64.len() >= LEAST_ENCODED_BYTES && is_mixed()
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
    if block.get("file_id").is_some() && has_only_part_keys(block) {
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
    let is_its = |key: &str| PART_KEYS.contains(&key) || MIME_KEYS.contains(&key);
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
