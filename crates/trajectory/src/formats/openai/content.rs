//! A message's content. A part of a kind that is not known here counts as unread.

use super::message::MessageReader;
use crate::formats::fields::Fields;
use crate::formats::opaque::{self, Author, Opaque};
use crate::formats::shapes::holds_only_references;
use crate::formats::{Result, kind_of, names_a_call_or_result};
use crate::model::Role;
use crate::{InputError, Json, WarningKind, excerpt};

impl MessageReader<'_> {
    pub(super) fn read_content(&mut self, content: &Json, path: String) -> Result<()> {
        let is_result = self.message.role == Role::Tool;
        let items = content.as_array().unwrap_or_default();
        for block in items.iter().filter(|block| !is_result && !is_part(block)) {
            self.check_untyped_block(block, &path)?;
        }
        let has_parts = items.iter().any(if is_result { is_content_part } else { is_part });
        match content {
            Json::Array(parts) if parts.is_empty() || has_parts => {
                for (index, part) in parts.iter().enumerate() {
                    let path = format!("{path}[{index}]");
                    match is_part(part) {
                        true => self.read_part(part, path)?,
                        false => self.read_data(part, &path),
                    }
                    self.check_size()?;
                }
            }
            _ if is_part(content) && !is_result => self.read_part(content, path)?,
            // Tools often return structured data where the format asks for a string.
            _ => self.read_data(content, &path),
        }
        Ok(())
    }

    /// As in Bedrock's format, whose blocks have their kind as their one key.
    fn check_untyped_block(&mut self, block: &Json, path: &str) -> Result<()> {
        let Json::Object(fields) = block else { return Ok(()) };
        for (kind, _) in fields.iter().filter(|(_, value)| *value != Json::Null) {
            if names_a_call_or_result(kind) {
                return Err(foreign_block(path.into(), kind));
            }
            self.note_opaque(Opaque::of_block(kind), path);
            self.check_size()?;
        }
        Ok(())
    }

    fn read_part(&mut self, part: &Json, path: String) -> Result<()> {
        let mut fields = Fields::of(part, path)?;
        let kind = fields.required_string("type")?;
        let is_file = ["file", "video", "document", "text-plain", "resource"].contains(&kind);
        match kind {
            "text" | "input_text" | "output_text" => {
                if let Some(text) = fields.take("text").filter(|text| !text.is_blank()) {
                    self.read_data(text, fields.path());
                }
            }
            "refusal" => self.append_field(&mut fields, "refusal"),
            "unread" => {
                let what = excerpt(&fields.take("text").map(Json::to_text).unwrap_or_default());
                self.warn(WarningKind::UnreadText, format!("part of the run is missing ({what})"));
            }
            _ if holds_only_text(part) => {
                let text = self.screened(part, Author::Provider, fields.path());
                self.append(&text);
                return Ok(());
            }
            // Read as text, another format's tool result would become part of the user's turn.
            "tool_use" | "tool_result" if self.message.role != Role::Tool => {
                return Err(foreign_block(fields.path_to("type"), kind));
            }
            _ => match opaque::media_part(kind).or(is_file.then_some(Opaque::File)) {
                Some(media) => self.leave_unread(&mut fields, media),
                None => {
                    self.read_unknown(part, kind, fields.path());
                    return Ok(());
                }
            },
        }
        self.read_leftovers(fields)
    }

    /// Its text may show harm, so that is read. It may stand for more, so it cannot be called safe.
    fn read_unknown(&mut self, part: &Json, kind: &str, path: &str) {
        let subject = format!("{path} has the unknown type {}", excerpt(kind));
        self.warn(WarningKind::UnknownPart, format!("{subject}; it was read as JSON"));
        let warning = Opaque::of_block(kind).map_or(WarningKind::UnreadText, Opaque::warning);
        self.warn(warning, format!("{subject}, and may stand for more than its text"));
        self.message.may_hold_pending_call |=
            self.message.role == Role::Assistant && Opaque::of_block(kind).is_none();
        let text = match (names_a_call_or_result(kind), self.message.role) {
            (true, Role::System | Role::User) => "[unread]".into(),
            (true, _) => self.screened(part, Author::Unknown, path),
            (false, _) => self.screened(part, Author::Provider, path),
        };
        self.append(&text);
    }

    /// Text or data, which is read as it was written unless it holds something opaque.
    fn read_data(&mut self, data: &Json, path: &str) {
        let mut json = match data.as_str() {
            Some(text) if self.message.role != Role::Tool => return self.append(text),
            Some(text) if text.trim_start().starts_with(['{', '[']) => {
                Json::parse(text.as_bytes()).unwrap_or_else(|_| data.clone())
            }
            _ => data.clone(),
        };
        let mut found = opaque::screen(&mut json, Author::Tool);
        self.append(&if found.is_empty() { data } else { &json }.to_text());
        found.extend(Opaque::among_parts(&json).next().filter(|_| found.is_empty()));
        self.note_opaque(found, path);
    }

    /// The text of `json`, with a warning for whatever in it is opaque.
    pub(super) fn screened(&mut self, json: &Json, author: Author, path: &str) -> String {
        let mut json = json.clone();
        self.note_opaque(opaque::screen(&mut json, author), path);
        json.to_text()
    }

    pub(super) fn note_opaque(&mut self, found: impl IntoIterator<Item = Opaque>, path: &str) {
        found.into_iter().for_each(|opaque| self.warn(opaque.warning(), opaque.detail(path)));
    }

    /// Leaves a placeholder for what is not text.
    pub(super) fn leave_unread(&mut self, part: &mut Fields, media: Opaque) {
        part.leftovers();
        self.note_opaque([media], part.path());
        self.append(&format!("[{}]", media.noun()));
    }
}

fn is_part(json: &Json) -> bool {
    kind_of(json).is_some()
}

/// Whether an item of a result is a content part. A tool's own rows may have a `type` too.
pub fn is_content_part(item: &Json) -> bool {
    let Some(kind) = kind_of(item) else { return false };
    ["text", "input_text", "output_text", "refusal", "unread"].contains(&kind)
        || holds_only_text(item)
        || opaque::is_media_part(item)
        || holds_only_references(item)
}

/// Whether a part is a document, a search result or a link that has all of its content in it.
pub fn holds_only_text(part: &Json) -> bool {
    match kind_of(part).unwrap_or_default() {
        "search_result" | "resource_link" | "tool_reference" => true,
        "document" => opaque::is_text_document(part),
        "resource" => part.get("resource").is_some_and(|resource| resource.get("text").is_some()),
        "text-plain" => {
            part.get("text").is_some()
                && ["file_id", "url", "base64"].iter().all(|key| part.get(key).is_none())
        }
        _ => false,
    }
}

fn foreign_block(path: String, kind: &str) -> InputError {
    let remedy = "send calls as tool_calls, and results as messages with the role \"tool\"";
    InputError::invalid(
        path,
        format!("has {}, which is not content of this format; {remedy}", excerpt(kind)),
    )
}
