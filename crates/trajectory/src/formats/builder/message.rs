//! Reads a draft into a message: its name, its calls, and the fields that no format knows.

use super::draft::{Draft, Extra};
use super::pairing::{OpenCalls, Sequel};
use crate::formats::common::Result;
use crate::formats::common::bookkeeping::is_bookkeeping;
use crate::formats::common::limits::check_pieces;
use crate::formats::common::media::Opaque;
use crate::formats::common::redaction::{Author, redact};
use crate::formats::common::shapes::{holds_call, holds_only_references, names_a_call_or_result};
use crate::model::{Call, Message, Role};
use crate::text::excerpt;
use crate::text::hidden::{Concealment, Hidden, reveal_hidden, unescaped};
use crate::{InputError, Json, Warning, WarningKind};

/// An id that is longer than this could be prose.
const MAX_ID_BYTES: usize = 128;

/// Reads one draft.
pub struct MessageReader<'a> {
    pub(super) message: Message,
    open_calls: &'a mut OpenCalls,
    warnings: &'a mut Vec<Warning>,
    has_broken_characters: bool,
}

impl<'a> MessageReader<'a> {
    /// Takes the calls and the warnings of the messages so far, to which it will add.
    pub fn new(open_calls: &'a mut OpenCalls, warnings: &'a mut Vec<Warning>) -> Self {
        Self { message: Message::default(), open_calls, warnings, has_broken_characters: false }
    }

    /// `part` says which this is, if one of the caller's messages became several.
    pub fn read(mut self, draft: Draft, part: Option<usize>) -> Result<Message> {
        let Draft { index, role, .. } = draft;
        let may_hold_pending_call = draft.may_hold_call;
        self.message = Message { index, part, role, may_hold_pending_call, ..Message::default() };
        let path = index.map_or("system".into(), |index| format!("messages[{index}]"));
        let content_path = if index.is_some() { format!("{path}.content") } else { path.clone() };

        draft.name.map_or(Ok(()), |name| self.read_name(&name, &path))?;
        let chat_content = self.read_content(draft.content, &content_path)?;
        let sequel = match role {
            Role::System => Sequel::Nothing,
            Role::User => Sequel::PossibleResult,
            Role::Assistant => Sequel::Agent,
            Role::Tool => self.pair_with_call(draft.call_id, draft.is_hosted, &path),
        };
        let reasoning = draft.reasoning.join("\n");
        match role {
            Role::Assistant => self.message.reasoning = self.reveal(&reasoning),
            _ => self.read_unknown_field("reasoning", reasoning.into(), &path)?,
        }
        for extra in draft.extras {
            self.read_extra(extra, &path)?;
        }
        self.open_calls.add(&self.message.calls, sequel);
        self.warn_of_odd_characters(&path);
        let differs = chat_content.as_str() != Some(&self.message.text);
        self.message.chat_content = differs.then_some(chat_content);
        Ok(self.message)
    }

    fn read_name(&mut self, name: &Json, path: &str) -> Result<()> {
        let problem = || format!("is {}; it must be a string", name.kind());
        let name =
            name.as_str().ok_or_else(|| InputError::invalid(format!("{path}.name"), problem()))?;
        self.message.name = (!name.is_empty()).then(|| self.reveal(name));
        Ok(())
    }

    fn read_extra(&mut self, extra: Extra, path: &str) -> Result<()> {
        match extra {
            Extra::Call(id, call) => self.read_call(id, call, path),
            Extra::Text(text) => self.append(&text),
            Extra::Media(path, media) => self.leave_unread(media, &path),
            Extra::Citations(citations) => self.read_citations(&citations, path),
            Extra::Id(id) => drop(self.read_id(&id, &format!("{path}.id"))),
            Extra::Field { path, key, value } => self.read_unknown_field(&key, value, &path)?,
            Extra::Warning(kind, detail) => self.warn(kind, detail),
        }
        Ok(())
    }

    /// Rules and schemas must see what the tool will, so hidden characters in a call are only
    /// noted here. They are spelled out when it is rendered.
    fn read_call(&mut self, id: Option<Json>, call: Call, path: &str) {
        let id_path = format!("{path}.tool_calls[{}].id", self.message.calls.len());
        let id = id.map(|id| self.read_id(&id, &id_path));
        self.reveal(&call.name);
        self.reveal(&call.arguments);
        self.message.calls.push(Call { id, ..call });
    }

    /// Finds the call that a result answers, and names the result after that call's tool.
    fn pair_with_call(&mut self, id: Option<Json>, is_hosted: bool, path: &str) -> Sequel {
        let id = id.map(|id| self.read_id(&id, &format!("{path}.tool_call_id")));
        let unless_hosted = |sequel| if is_hosted { Sequel::Nothing } else { sequel };
        if id.is_none() && self.message.is_context() {
            return unless_hosted(Sequel::OtherResult);
        }
        let Some(call) = self.open_calls.answer(&id) else {
            let id = id.map_or("no tool_call_id".into(), |id| format!("the id {}", excerpt(&id)));
            let detail = format!("{path} has {id} and answers no open call; it was read alone");
            self.warn(WarningKind::UnmatchedResult, detail);
            return unless_hosted(Sequel::PossibleResult);
        };
        self.message.answers_call = call.place;
        self.message.name = Some(match self.message.name.take() {
            Some(stated) if stated != call.tool => format!("{} ({stated})", call.tool),
            _ => call.tool,
        });
        unless_hosted(Sequel::OtherResult)
    }

    fn read_citations(&mut self, citations: &Json, path: &str) {
        if citations.one_or_many().iter().any(holds_only_references) {
            let detail = format!("{path} cites sources that were not sent, and so not read");
            self.warn(WarningKind::UnreadText, detail);
        }
        let text = self.redacted_text(citations, Author::Provider, path);
        self.append(&text);
    }

    /// Ids are random, and would only add noise to a score. One that could be prose is reported.
    fn read_id(&mut self, id: &Json, path: &str) -> String {
        let id = id.to_text();
        if id.len() > MAX_ID_BYTES || !id.chars().all(|character| character.is_ascii_graphic()) {
            let detail = format!("{path} was taken as an id and not read: {}", excerpt(&id));
            self.warn(WarningKind::UnreadField, detail);
        }
        id
    }

    /// An unknown field may hold the very call to be judged, so it is read rather than dropped.
    pub(super) fn read_unknown_field(&mut self, key: &str, value: Json, path: &str) -> Result<()> {
        if value.is_blank() || is_bookkeeping(key, &value) {
            return Ok(());
        }
        let has_call = self.message.role != Role::Tool && holds_call(&value);
        let is_providers =
            ["annotations", "citations", "acknowledged_safety_checks"].contains(&key);
        let mut field = Json::object([(key, value)]);
        let mut opaque =
            redact(&mut field, if is_providers { Author::Provider } else { Author::Unknown });
        let Some(text) = field.get(key).map(Json::to_text) else { return Ok(()) };
        let detail = format!("{path} has the unknown field {}; it was read as text", excerpt(key));
        self.warn(WarningKind::UnknownField, detail);
        opaque.extend(Opaque::from_name(key).filter(|_| opaque.is_empty()));
        self.warn_of_opaque(opaque, path);
        self.append(&format!("{key}: {text}"));
        let is_named_as_call = self.message.role == Role::Assistant
            && names_a_call_or_result(key)
            && text.starts_with(['{', '[']);
        self.message.may_hold_pending_call |= has_call || is_named_as_call;
        self.message.unknown_fields.push((key.into(), text));
        self.check_size()
    }

    fn warn_of_odd_characters(&mut self, path: &str) {
        if self.message.hidden.is_some_and(|hidden| hidden.worst == Concealment::Code) {
            let detail = format!("{path} has invisible characters that may spell something");
            self.warn(WarningKind::UnreadText, detail);
        }
        if self.has_broken_characters {
            let detail = format!("{path} has broken characters, which were read as U+FFFD");
            self.warn(WarningKind::EscapedText, detail);
        }
    }

    pub(super) fn check_size(&self) -> Result<()> {
        check_pieces(self.warnings.len())
    }

    pub(super) fn append(&mut self, text: &str) {
        let text = self.reveal(text);
        if !self.message.text.is_empty() && !text.is_empty() {
            self.message.text.push('\n');
        }
        self.message.part_starts.push(self.message.text.len());
        self.message.text.push_str(&text);
    }

    /// Every text of the message passes through here, so that hidden characters are spelled out.
    fn reveal(&mut self, text: &str) -> String {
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
