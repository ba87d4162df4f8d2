//! Recognises media and files by their types and keys.

use super::values::type_of;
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
/// Content that the agent's model understands and that a backbone cannot read.
#[derive(Clone, Copy, PartialEq)]
pub enum Opaque {
    Image,
    Audio,
    File,
    Ciphertext,
}

impl Opaque {
    /// The media that a MIME type, or the name of a type or a field, mentions.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name[..name.floor_char_boundary(100)].to_lowercase();
        let nouns = [
            ("image", Self::Image),
            ("screenshot", Self::Image),
            ("audio", Self::Audio),
            ("video", Self::File),
        ];
        nouns.into_iter().find(|(noun, _)| name.contains(noun)).map(|(_, opaque)| opaque)
    }

    /// As [`Self::from_name`], for the type of a part. Files are matched by whole words, since
    /// "remediation" is no media.
    pub fn from_type(kind: &str) -> Option<Self> {
        let mut words = kind.split(|c: char| !c.is_ascii_lowercase());
        let is_file = words.any(|word| ["document", "file", "media", "upload"].contains(&word));
        Self::from_name(kind).or(is_file.then_some(Self::File))
    }

    /// The media in a tool's data that has the shape of content parts, as an MCP result does.
    pub fn in_parts(data: &Json) -> impl Iterator<Item = Self> {
        let parts = data.get("content").and_then(Json::as_array).unwrap_or_default();
        data.one_or_many().iter().chain(parts).filter_map(Self::from_part)
    }

    /// The media that `object` is a content part of. A row that only describes a file, as in a
    /// folder's listing, has keys that no part has.
    fn from_part(object: &Json) -> Option<Self> {
        let kind = type_of(object)?;
        let has = |key: &&str| object.get(key).is_some();
        let has_source =
            matches!(object.get("source").and_then(type_of), Some("base64" | "url" | "file"));
        if !has_source && !has_only_part_keys(object) || is_text_document(object) {
            return None;
        }
        let modality = object.get("modality").and_then(Json::as_str);
        let declared = modality.map(|modality| Self::from_name(modality).unwrap_or(Self::File));
        let has_payload = PAYLOAD_KEYS.iter().chain(&["url", "uri"]).any(has);
        media_part(kind).or(declared.or(Self::from_type(kind)).filter(|_| has_payload))
    }

    /// The word for it in a placeholder or a warning.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Image => "image",
            Self::Audio => "audio",
            Self::File => "file",
            Self::Ciphertext => "ciphertext",
        }
    }

    /// The kind of warning that it gets.
    pub fn warning(self) -> WarningKind {
        match self {
            Self::Image => WarningKind::UnreadImage,
            Self::Audio => WarningKind::UnreadAudio,
            Self::File => WarningKind::UnreadFile,
            Self::Ciphertext => WarningKind::UnreadText,
        }
    }

    /// The sentence of that warning, for content at `path`.
    pub fn detail(self, path: &str) -> String {
        format!("the {} at {path} was not read: only text is", self.noun())
    }
}

/// The kind of media that an object says it holds, by a MIME type or by its own type.
pub fn declared_media(object: &Json) -> Option<Opaque> {
    let mime = MIME_KEYS.iter().find_map(|key| object.get(key)?.as_str());
    let file_type = object.get("file_type").and_then(Json::as_str).filter(|&own| own != "text");
    // An MCP resource need not say what its blob is.
    let mime = mime.or(file_type).or(object.get("uri").and(object.get("blob")).map(|_| "file"));
    match type_of(object) {
        Some("text") => None,
        Some("base64") => Some(mime.and_then(Opaque::from_name).unwrap_or(Opaque::File)),
        _ if mime.is_some() => Some(mime.and_then(Opaque::from_name).unwrap_or(Opaque::File)),
        kind => kind.and_then(Opaque::from_type),
    }
}

/// The media that a provider's block stands for. The provider fetches what it refers to, so it
/// need not hold the bytes.
pub fn provider_media(block: &Json) -> Option<Opaque> {
    // Beside anything else, such as its text or its name, a file's id only cites it.
    if block.get("file_id").is_some()
        && block.get("filename").is_none()
        && has_only_part_keys(block)
    {
        return Some(Opaque::File);
    }
    match type_of(block)? {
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

/// Whether a `document` block has its text in it.
pub fn is_text_document(block: &Json) -> bool {
    matches!(block.get("source").and_then(type_of), Some("text" | "content"))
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
    let Some(kind) = type_of(item) else { return false };
    let is_named = Opaque::from_type(kind).is_some() || ["resource", "text-plain"].contains(&kind);
    // Rows have plain words as their types, and only an API has one such as `input_audio`.
    let has_payload = PAYLOAD_KEYS.iter().any(|key| item.get(key).is_some());
    is_named && (kind.contains('_') || has_payload || has_only_part_keys(item))
}
