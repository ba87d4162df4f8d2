//! Media under names that no reader knows, whose text is not all there is.

use super::kind_of;
use crate::{Json, WarningKind};

/// A word that names media, and the warning that it calls for.
#[derive(Clone, Copy)]
pub struct Media(&'static str, pub WarningKind);

const MEDIA: [Media; 3] = [
    Media("image", WarningKind::UnreadImage),
    Media("audio", WarningKind::UnreadAudio),
    Media("video", WarningKind::UnreadFile),
];

impl Media {
    /// By the name of a type or a field.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        MEDIA.into_iter().find(|Self(noun, _)| name.contains(noun))
    }

    /// By whole words, since "remediation" is no media.
    pub fn file_named(name: &str) -> Option<Self> {
        let mut words = name.split(|c: char| !c.is_ascii_lowercase());
        let is_file = words.any(|word| ["document", "media", "upload"].contains(&word));
        is_file.then_some(Self("file", WarningKind::UnreadFile))
    }

    /// In structured data, such as an MCP result with its parts under `content`.
    pub fn in_result(result: &Json) -> impl Iterator<Item = Self> {
        let parts = result.get("content").and_then(Json::as_array).unwrap_or_default();
        [result].into_iter().chain(parts).filter_map(kind_of).filter_map(Self::named)
    }

    pub fn detail(self, path: &str) -> String {
        format!("any {} at {path} was not read: only text is", self.0)
    }
}
