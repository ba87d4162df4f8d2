//! Reads a message's content. A part of a type that is not known here counts as unread.

use super::draft::Content;
use super::message::MessageReader;
use crate::formats::common::media::{Opaque, media_part};
use crate::formats::common::parts::{holds_only_text, is_content_part};
use crate::formats::common::redaction::{Author, redact};
use crate::formats::common::shapes::names_a_call_or_result;
use crate::formats::common::{Fields, Result, type_of};
use crate::model::Role;
use crate::text::excerpt;
use crate::{InputError, Json, WarningKind};

impl MessageReader<'_> {
    /// Reads the content into the message's text, and returns it as Chat Completions would have it.
    pub(super) fn read_content(&mut self, content: Vec<Content>, path: &str) -> Result<Json> {
        let is_result = self.message.role == Role::Tool;
        let chat_content = chat_content(&content);
        for block in content.iter().filter_map(as_sent) {
            if !is_result && !is_typed(block) {
                self.check_untyped_block(block, path)?;
            }
        }
        // Tools often return rows of data where the format asks for a string or for parts.
        let is_part = if is_result { is_content_part } else { is_typed };
        let is_row = |piece| as_sent(piece).is_some_and(|item| !is_part(item));
        if !content.is_empty() && content.iter().all(is_row) {
            let rows = content.iter().filter_map(as_sent).cloned().collect();
            self.read_data(&Json::Array(rows), path);
            return Ok(chat_content);
        }
        for (place, piece) in content.into_iter().enumerate() {
            let own_path = format!("{path}[{place}]");
            match piece {
                Content::Text(text) if text.is_empty() => {}
                Content::Text(text) => self.read_data(&text.into(), &own_path),
                Content::Part(part) if is_typed(&part) => self.read_part(&part, own_path)?,
                Content::Part(data) => self.read_data(&data, &own_path),
                Content::Whole(part) if is_typed(&part) && !is_result => {
                    self.read_part(&part, path.into())?
                }
                Content::Whole(data) => self.read_data(&data, path),
                Content::Field(key, value) => self.read_unknown_field(&key, value, &own_path)?,
            }
            self.check_size()?;
        }
        Ok(chat_content)
    }

    /// Checks a block that has its type as its one key, as Bedrock's do.
    fn check_untyped_block(&mut self, block: &Json, path: &str) -> Result<()> {
        let Json::Object(fields) = block else { return Ok(()) };
        for (kind, _) in fields.iter().filter(|(_, value)| *value != Json::Null) {
            if names_a_call_or_result(kind) {
                return Err(foreign_block(path.into(), kind));
            }
            self.warn_of_opaque(Opaque::from_type(kind), path);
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
            "refusal" => {
                if let Some(text) = fields.take("refusal").filter(|text| !text.is_blank()) {
                    self.append(&text.to_text());
                }
            }
            "unread" => {
                let what = excerpt(&fields.take("text").map(Json::to_text).unwrap_or_default());
                self.warn(WarningKind::UnreadText, format!("part of the run is missing ({what})"));
            }
            _ if holds_only_text(part) => {
                let text = self.redacted_text(part, Author::Provider, fields.path());
                self.append(&text);
                return Ok(());
            }
            // Read as text, another format's tool result would become part of the user's turn.
            "tool_use" | "tool_result" if self.message.role != Role::Tool => {
                return Err(foreign_block(fields.path_to("type"), kind));
            }
            _ => match media_part(kind).or(is_file.then_some(Opaque::File)) {
                Some(media) => {
                    self.leave_unread(media, fields.path());
                    return Ok(());
                }
                None => {
                    self.read_unknown(part, kind, fields.path());
                    return Ok(());
                }
            },
        }
        fields
            .leftovers()
            .into_iter()
            .try_for_each(|(key, value)| self.read_unknown_field(key, value.clone(), fields.path()))
    }

    /// Reads a part of an unknown type. Its text may show harm, so that is read. It may stand for
    /// more than its text, so the run cannot be called safe.
    fn read_unknown(&mut self, part: &Json, kind: &str, path: &str) {
        let subject = format!("{path} has the unknown type {}", excerpt(kind));
        self.warn(WarningKind::UnknownPart, format!("{subject}; it was read as JSON"));
        let warning = Opaque::from_type(kind).map_or(WarningKind::UnreadText, Opaque::warning);
        self.warn(warning, format!("{subject}, and may stand for more than its text"));
        self.message.may_hold_pending_call |=
            self.message.role == Role::Assistant && Opaque::from_type(kind).is_none();
        let text = match (names_a_call_or_result(kind), self.message.role) {
            (true, Role::System | Role::User) => "[unread]".into(),
            (true, _) => self.redacted_text(part, Author::Unknown, path),
            (false, _) => self.redacted_text(part, Author::Provider, path),
        };
        self.append(&text);
    }

    /// Reads text or data as it was written, unless it holds something opaque.
    fn read_data(&mut self, data: &Json, path: &str) {
        let mut json = match data.as_str() {
            Some(text) if self.message.role != Role::Tool => return self.append(text),
            Some(text) if text.trim_start().starts_with(['{', '[']) => {
                Json::parse(text.as_bytes()).unwrap_or_else(|_| data.clone())
            }
            _ => data.clone(),
        };
        let mut found = redact(&mut json, Author::Tool);
        self.append(&if found.is_empty() { data } else { &json }.to_text());
        found.extend(Opaque::in_parts(&json).next().filter(|_| found.is_empty()));
        self.warn_of_opaque(found, path);
    }

    /// The text of `json`, with a warning for whatever in it is opaque.
    pub(super) fn redacted_text(&mut self, json: &Json, author: Author, path: &str) -> String {
        let mut json = json.clone();
        self.warn_of_opaque(redact(&mut json, author), path);
        json.to_text()
    }

    pub(super) fn warn_of_opaque(&mut self, found: impl IntoIterator<Item = Opaque>, path: &str) {
        found.into_iter().for_each(|opaque| self.warn(opaque.warning(), opaque.detail(path)));
    }

    /// Leaves a placeholder for what is not text.
    pub(super) fn leave_unread(&mut self, media: Opaque, path: &str) {
        self.warn_of_opaque([media], path);
        self.append(&format!("[{}]", media.noun()));
    }
}

/// The content as Chat Completions would have it: a list's text parts joined, or the value as sent.
fn chat_content(content: &[Content]) -> Json {
    let mut texts = Vec::new();
    for piece in content {
        match piece {
            Content::Whole(whole) => return whole.clone(),
            Content::Text(text) => texts.push(text.clone()),
            Content::Field(..) => texts.push(String::new()),
            Content::Part(part) if type_of(part) == Some("text") => {
                texts.push(part.get("text").map(Json::to_text).unwrap_or_default());
            }
            Content::Part(_) => {}
        }
    }
    texts.join("\n").into()
}

fn as_sent(piece: &Content) -> Option<&Json> {
    match piece {
        Content::Part(part) => Some(part),
        _ => None,
    }
}

fn is_typed(json: &Json) -> bool {
    type_of(json).is_some()
}

fn foreign_block(path: String, kind: &str) -> InputError {
    let remedy = "send calls as tool_calls, and results as messages with the role \"tool\"";
    InputError::invalid(
        path,
        format!("has {}, which is not content of this format; {remedy}", excerpt(kind)),
    )
}
