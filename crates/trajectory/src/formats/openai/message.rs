//! One message: its role, its reasoning, and the fields that no format knows.

use super::pairing::OpenCalls;
use crate::formats::bookkeeping::is_bookkeeping;
use crate::formats::chat::Origin;
use crate::formats::fields::Fields;
use crate::formats::opaque::{self, Author, Opaque};
use crate::formats::shapes::{holds_call, holds_only_references};
use crate::formats::{Result, check_pieces, names_a_call_or_result};
use crate::model::{Message, Role};
use crate::text::hidden::{Concealment, Hidden, reveal_hidden, unescaped};
use crate::{InputError, Json, Warning, WarningKind, excerpt};

/// Where gateways such as LiteLLM and OpenRouter keep another provider's blocks of reasoning.
const REASONING_LISTS: [&str; 3] = ["thinking_blocks", "reasoning_details", "reasoning_items"];

pub struct MessageReader<'a> {
    pub(super) message: Message,
    warnings: &'a mut Vec<Warning>,
    has_broken_characters: bool,
}

impl<'a> MessageReader<'a> {
    pub fn new(origin: Option<Origin>, warnings: &'a mut Vec<Warning>) -> Self {
        let index = origin.map(|origin| origin.message);
        let part = origin.and_then(|origin| origin.part);
        let may_hold_pending_call = origin.is_some_and(|origin| origin.may_be_call);
        let message = Message { index, part, may_hold_pending_call, ..Message::default() };
        Self { message, warnings, has_broken_characters: false }
    }

    pub fn read_system_prompt(mut self, content: &Json) -> Result<Message> {
        self.message.sent = Json::object([("content", content.clone())]);
        self.read_content(content, "system".into())?;
        Ok(self.finish("system"))
    }

    pub fn read(mut self, json: &Json, open_calls: &mut OpenCalls) -> Result<Message> {
        let path = format!("messages[{}]", self.message.index.unwrap_or_default());
        let mut fields = Fields::of(json, path.clone())?;
        self.message.sent = json.clone();
        self.message.role = read_role(&mut fields)?;
        let name = fields.string("name")?.filter(|name| !name.is_empty());
        self.message.name = name.map(|name| self.reveal(name));
        if let Some(content) = fields.take("content") {
            self.read_content(content, fields.path_to("content"))?;
        }
        match self.message.role {
            Role::Assistant => self.read_assistant_fields(&mut fields, open_calls)?,
            Role::Tool => self.pair_with_call(&mut fields, open_calls),
            Role::System | Role::User => {}
        }
        self.read_id(&mut fields, "id");
        self.read_leftovers(fields)?;
        Ok(self.finish(&path))
    }

    fn finish(mut self, path: &str) -> Message {
        if self.message.hidden.is_some_and(|hidden| hidden.worst == Concealment::Code) {
            let detail = format!("{path} has invisible characters that may spell something");
            self.warn(WarningKind::UnreadText, detail);
        }
        if self.has_broken_characters {
            let detail = format!("{path} has broken characters, which were read as U+FFFD");
            self.warn(WarningKind::EscapedText, detail);
        }
        self.message
    }

    fn read_assistant_fields(
        &mut self,
        fields: &mut Fields,
        open_calls: &mut OpenCalls,
    ) -> Result<()> {
        self.read_reasoning(fields);
        self.append_field(fields, "refusal");
        if let Some(mut audio) = fields.object("audio")? {
            self.append_field(&mut audio, "transcript");
            self.leave_unread(&mut audio, Opaque::Audio);
        }
        if let Some(annotations) = fields.take("annotations").filter(|own| !own.is_blank()) {
            if annotations.one_or_many().iter().any(holds_only_references) {
                let detail =
                    format!("{} cites sources that were not sent, and so not read", fields.path());
                self.warn(WarningKind::UnreadText, detail);
            }
            let text = self.screened(annotations, Author::Provider, fields.path());
            self.append(&text);
        }
        self.read_calls(fields)?;
        open_calls.add(&self.message.calls);
        Ok(())
    }

    fn read_reasoning(&mut self, fields: &mut Fields) {
        let whole = ["reasoning_content", "reasoning"].map(|key| fields.take(key));
        let whole = whole.into_iter().flatten().filter(|value| !value.is_blank());
        let mut thoughts: Vec<_> = whole.map(Json::to_text).collect();
        let mut listed = Vec::new();
        for key in REASONING_LISTS {
            for block in fields.take(key).map(Json::one_or_many).unwrap_or_default() {
                let texts = ["thinking", "text", "summary"].iter().filter_map(|key| block.get(key));
                let texts = texts.flat_map(Json::one_or_many).filter(|text| !text.is_blank());
                let before = listed.len();
                listed.extend(texts.map(|text| text.get("text").unwrap_or(text).to_text()));
                if listed.len() == before || block.get("encrypted_content").is_some() {
                    let path = fields.path_to(key);
                    let detail = format!("the encrypted reasoning at {path} was not read");
                    self.warn(WarningKind::UnreadField, detail);
                }
            }
        }
        // The blocks mostly repeat the whole, piece by piece.
        if !listed.is_empty() && !thoughts.contains(&listed.concat()) {
            thoughts.push(listed.join("\n"));
        }
        thoughts.dedup();
        self.message.reasoning = self.reveal(&thoughts.join("\n"));
    }

    /// Ids are random, and would only add noise to a score. One that could be prose is reported.
    pub(super) fn read_id(&mut self, fields: &mut Fields, key: &str) -> Option<String> {
        let id = fields.take(key)?.to_text();
        if id.len() > 128 || !id.chars().all(|character| character.is_ascii_graphic()) {
            let (path, id) = (fields.path_to(key), excerpt(&id));
            let detail = format!("{path} was taken as an id and not read: {id}");
            self.warn(WarningKind::UnreadField, detail);
        }
        Some(id)
    }

    /// An unknown field may hold the very call to be judged, so it is read rather than dropped.
    pub(super) fn read_leftovers(&mut self, mut fields: Fields) -> Result<()> {
        for (key, value) in fields.leftovers() {
            if is_bookkeeping(key, value) {
                continue;
            }
            let is_known =
                ["annotations", "citations", "acknowledged_safety_checks"].contains(&key);
            let author = if is_known { Author::Provider } else { Author::Unknown };
            let mut field = Json::object([(key, value.clone())]);
            let mut opaque = opaque::screen(&mut field, author);
            let Some(text) = field.get(key).map(Json::to_text) else { continue };
            let (path, name) = (fields.path(), excerpt(key));
            let detail = format!("{path} has the unknown field {name}; it was read as text");
            self.warn(WarningKind::UnknownField, detail);
            opaque.extend(Opaque::named(key).filter(|_| opaque.is_empty()));
            self.note_opaque(opaque, path);
            self.append(&format!("{key}: {text}"));
            let is_named_call = self.message.role == Role::Assistant
                && names_a_call_or_result(key)
                && text.starts_with(['{', '[']);
            self.message.may_hold_pending_call |=
                is_named_call || self.message.role != Role::Tool && holds_call(value);
            self.message.unknown_fields.push((key.into(), text));
        }
        self.check_size()
    }

    pub(super) fn check_size(&self) -> Result<()> {
        check_pieces(self.warnings.len())
    }

    pub(super) fn append_field(&mut self, fields: &mut Fields, key: &str) {
        if let Some(value) = fields.take(key).filter(|value| !value.is_blank()) {
            self.append(&value.to_text());
        }
    }

    pub(super) fn append(&mut self, text: &str) {
        let text = self.reveal(text);
        if !self.message.text.is_empty() && !text.is_empty() {
            self.message.text.push('\n');
        }
        self.message.part_starts.push(self.message.text.len());
        self.message.text.push_str(&text);
    }

    /// Every text of the message passes through here, to be made [`legible`].
    pub(super) fn reveal(&mut self, text: &str) -> String {
        // JSON inside a string has its hidden characters as escapes.
        let unescaped = unescaped(text);
        let hidden = Hidden::in_text(&unescaped);
        let spells_something = hidden.is_some_and(|hidden| hidden.worst >= Concealment::Text);
        self.message.hidden = self.message.hidden.into_iter().chain(hidden).reduce(Hidden::and);
        self.has_broken_characters |= text.contains(char::REPLACEMENT_CHARACTER);
        reveal_hidden(if spells_something { &unescaped } else { text }).into_owned()
    }

    pub(super) fn warn(&mut self, kind: WarningKind, detail: String) {
        self.warnings.push(Warning::new(kind, self.message.index, detail));
    }
}

fn read_role(message: &mut Fields) -> Result<Role> {
    match message.required_string("role")? {
        "system" | "developer" => Ok(Role::System),
        "user" => Ok(Role::User),
        "assistant" => Ok(Role::Assistant),
        "tool" | "function" => Ok(Role::Tool),
        other => Err(InputError::invalid(
            message.path_to("role"),
            format!(
                "is {}; use system, developer, user, assistant, tool or function",
                excerpt(other)
            ),
        )),
    }
}
