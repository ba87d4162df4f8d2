//! A conversation being rewritten as OpenAI chat, which remembers where each message came from.

use std::borrow::Cow;
use std::collections::HashSet;

use super::fields::Fields;
use super::opaque::{self, Author};
use super::shapes::holds_only_references;
use super::{MAX_CALLS_AND_RESULTS, MAX_PIECES, Result, kind_of, openai};
use super::{check_calls_and_results, check_pieces};
use crate::model::CONTEXT;
use crate::{InputError, Json, Trajectory, Warning, WarningKind, excerpt};

/// A message's place in the caller's list and, if that one became several, which of them it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Origin {
    pub message: usize,
    pub part: Option<usize>,
    pub is_hosted: bool,
    pub may_be_call: bool,
}

#[derive(Default)]
pub struct Chat {
    /// The request's other fields.
    request: Vec<(String, Json)>,
    drafts: Vec<Draft>,
    warnings: Vec<Warning>,
    /// The caller's message that is being rewritten, and its role.
    index: usize,
    role: String,
    is_context: bool,
    added_tools: Vec<Json>,
    calls_and_results: usize,
    parts: usize,
}

#[derive(Default)]
struct Draft {
    index: usize,
    role: String,
    parts: Vec<Json>,
    thoughts: Vec<String>,
    calls: Vec<Json>,
    others: Vec<(String, Json)>,
    /// Whether more may be added to it.
    is_open: bool,
    /// For a result that came inside the agent's turn, as a hosted tool's does.
    is_hosted: bool,
    may_be_call: bool,
}

impl Chat {
    /// The fields of a request, or of a bare list as if it had one.
    pub fn request(json: &Json) -> Result<Fields<'_>> {
        match json {
            Json::Array(_) => Ok(Fields::of_one("messages", json)),
            _ => Fields::of(json, String::new()),
        }
    }

    /// The messages, under the format's own `key` or under `messages`, each with its path.
    pub fn list<'a>(request: &mut Fields<'a>, key: &str) -> Result<Vec<(String, &'a Json)>> {
        let key = [key, "messages"].into_iter().find(|key| request.has(key)).ok_or_else(|| {
            InputError::invalid(key, "is missing; send the conversation under that key")
        })?;
        let messages = request.list(key)?;
        check_pieces(messages.size_hint().0)?;
        Ok(messages.collect())
    }

    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        self.request.push((key.into(), value.into()));
    }

    /// A system prompt whose `parts` have their text under `key`.
    pub fn system(&mut self, parts: &[Json], key: &str) {
        let is_media = |part: &Json| {
            let keys = ["inline_data", "file_data", "modality"];
            keys.iter().any(|key| part.get(key).is_some())
        };
        if parts.iter().any(is_media) {
            let detail = "the media in the system prompt was not read: only text is";
            self.warn(WarningKind::UnreadFile, detail.into());
        }
        let texts = parts.iter().map(|part| text_part(part.get(key).unwrap_or(part)));
        self.set("system", Json::Array(texts.collect()));
    }

    /// Hands on the rest of the request, for the reader to account for.
    pub fn finish(mut self, mut request: Fields) -> Self {
        for (key, value) in request.leftovers() {
            self.set(key, value.clone());
        }
        self
    }

    pub fn begin(&mut self, index: usize, role: &str) {
        self.drafts.last_mut().into_iter().for_each(|draft| draft.is_open = false);
        self.index = index;
        self.is_context = false;
        // Each draft gets a copy, and a role this long will be refused anyway.
        self.role = role[..role.floor_char_boundary(100)].into();
    }

    /// For formats in which a role is any text. An unknown speaker's words approve nothing.
    pub fn begin_any(&mut self, index: usize, role: &str) {
        if let Some(known) = known_role(role) {
            return self.begin(index, known);
        }
        self.begin(index, "tool");
        self.is_context = true;
        self.text(Some(&format!("{role}:").into()));
    }

    /// Says that the latest message has something of an unknown kind, which may be a call.
    pub fn possible_call(&mut self) {
        self.latest().may_be_call = true;
    }

    /// For formats that spread one turn of the agent over several items. It takes the last's place.
    pub fn continue_agent(&mut self, index: usize) {
        self.begin(index, "assistant");
        if let Some(draft) = self.drafts.last_mut().filter(|draft| draft.role == "assistant") {
            (draft.index, draft.is_open) = (index, true);
        }
    }

    /// Ends a message with whatever else it carries. One with no content is still a step.
    pub fn end(&mut self, mut message: Fields, bookkeeping: &[&str]) {
        if self.drafts.last().is_none_or(|draft| draft.index != self.index) {
            self.open();
        }
        if let Some(name) = message.take("name") {
            match self.is_context {
                true => self.text(Some(&format!("name: {}", name.to_text()).into())),
                false => self.field("name", name.clone()),
            }
        }
        self.rest(message, bookkeeping);
    }

    /// A message that is OpenAI chat already.
    pub fn verbatim(&mut self, index: usize, message: &Json) -> Result<()> {
        let mut fields = Fields::of(message, format!("messages[{index}]"))?;
        self.begin(index, fields.required_string("role")?);
        let others = fields.leftovers().into_iter().map(|(key, value)| (key.into(), value.clone()));
        self.open().others.extend(others);
        Ok(())
    }

    pub fn text(&mut self, text: Option<&Json>) {
        self.open();
        text.into_iter().for_each(|text| self.part(text_part(text)));
    }

    /// One that the reader knows, or will name in a warning.
    pub fn part(&mut self, part: Json) {
        self.open();
        self.attach(part);
    }

    /// `kind` is a MIME type, or just its first word.
    pub fn media(&mut self, kind: &str) {
        let kind = ["image", "audio"].into_iter().find(|noun| kind.starts_with(noun));
        self.part(Json::object([("type", kind.unwrap_or("file").into())]));
    }

    pub fn thought(&mut self, text: Option<&Json>) {
        self.open().thoughts.extend(text.filter(|text| !text.is_blank()).map(Json::to_text));
    }

    pub fn call(&mut self, id: Option<&Json>, name: &str, arguments: Option<&Json>) {
        self.push_call(
            id,
            "function",
            [("name", name.into()), ("arguments", arguments.cloned().into())],
        );
    }

    /// A call whose input has no schema to be checked against.
    pub fn free_call(&mut self, id: Option<&Json>, name: &str, input: Option<&Json>) {
        self.push_call(id, "custom", [("name", name.into()), ("input", input.cloned().into())]);
    }

    /// Always a message of its own, whatever the role around it, so it cannot pass for the user's.
    pub fn result(&mut self, id: Option<&Json>, content: Option<&Json>, is_error: bool) {
        if self.is_full() {
            return;
        }
        let mut parts = Vec::from_iter(is_error.then(|| text_part(&"[error]".into())));
        match content {
            Some(Json::Array(own)) if own.iter().any(openai::is_content_part) => {
                parts.extend_from_slice(own);
            }
            Some(part)
                if opaque::is_media_part(part)
                    && kind_of(part).is_some_and(|kind| {
                        kind.contains("image") || kind.contains("screenshot")
                    }) =>
            {
                parts.push(part.clone())
            }
            other => parts.extend(other.map(text_part)),
        }
        let others = Vec::from_iter(id.map(|id| ("tool_call_id".into(), id.clone())));
        self.drafts.push(Draft {
            index: self.index,
            role: "tool".into(),
            parts,
            others,
            is_hosted: self.role == "assistant",
            ..Draft::default()
        });
    }

    /// As [`Self::result`], for an API that takes only content parts in a list, and never rows.
    pub fn typed_result(&mut self, id: Option<&Json>, content: Option<&Json>, is_error: bool) {
        let items = content.and_then(Json::as_array).unwrap_or_default();
        if items.iter().any(openai::is_content_part)
            || items.iter().all(|item| kind_of(item).is_none())
        {
            return self.result(id, content, is_error);
        }
        let parts = items.iter().cloned().chain([text_part(&"".into())]).collect();
        self.result(id, Some(&Json::Array(parts)), is_error);
    }

    /// A result in the provider's own structure, which is read as JSON.
    pub fn hosted_result(&mut self, id: Option<&Json>, content: Option<&Json>, is_error: bool) {
        let items = content.map(Json::one_or_many).unwrap_or_default();
        if items.iter().any(|item| holds_only_references(item) && !opaque::is_media_part(item)) {
            self.withheld(&format!("message {}", self.index));
        }
        self.screened_result(id, content, Author::Provider, is_error);
    }

    /// A result that is read as JSON, less what its `author` is known to add.
    pub fn screened_result(
        &mut self,
        id: Option<&Json>,
        content: Option<&Json>,
        author: Author,
        is_error: bool,
    ) {
        let text = content.map(|content| self.screened(content, author).to_text().into());
        self.result(id, text.as_ref(), is_error);
    }

    /// Something that the agent is shown and that nobody in the conversation said.
    pub fn context(&mut self, content: &Json) {
        self.screened_result(None, Some(content), Author::Provider, false);
        self.field("name", CONTEXT.into());
    }

    /// Tools that the agent may call from here on.
    pub fn offer(&mut self, tools: Option<&Json>) {
        self.added_tools.extend_from_slice(tools.map(Json::one_or_many).unwrap_or_default());
    }

    /// The text in `json`, with a warning for whatever in it is opaque.
    pub fn screened(&mut self, json: &Json, author: Author) -> Json {
        let mut json = json.clone();
        for opaque in opaque::screen(&mut json, author) {
            self.warn(opaque.warning(), opaque.detail(&format!("message {}", self.index)));
        }
        json
    }

    /// Sets a chat field of the latest message.
    pub fn field(&mut self, key: &str, value: Json) {
        let others = &mut self.latest().others;
        if others.iter().all(|(name, _)| name != key) {
            others.push((key.into(), value));
        }
    }

    /// Adds a part to the latest message, even if that is a result.
    pub fn attach(&mut self, part: Json) {
        self.parts += 1;
        if self.parts <= MAX_PIECES {
            self.latest().parts.push(part);
        }
    }

    /// Whatever was not taken from `fields` is read as text in the latest message, with a warning.
    pub fn rest(&mut self, mut fields: Fields, bookkeeping: &[&str]) {
        for (key, value) in
            fields.leftovers().into_iter().filter(|(key, _)| !bookkeeping.contains(key))
        {
            // As a field of an empty text, which the reader reports by name.
            let key =
                if ["type", "text"].contains(&key) { format!("its {key}") } else { key.into() };
            self.attach(Json::object([("type", "text".into()), (key.as_str(), value.clone())]));
        }
    }

    pub fn warn(&mut self, kind: WarningKind, detail: String) {
        let message = (!self.role.is_empty()).then_some(self.index);
        self.warnings.push(Warning::new(kind, message, detail));
    }

    pub fn encrypted(&mut self, path: &str) {
        self.warn(
            WarningKind::UnreadField,
            format!("the encrypted reasoning at {path} was not read"),
        );
    }

    pub fn withheld(&mut self, path: &str) {
        let detail = format!("the agent got a result at {path} that was not sent, and so not read");
        self.warn(WarningKind::UnreadText, detail);
    }

    pub fn warn_of_unknown(&mut self, kind: &str, path: &str) {
        let kind = excerpt(kind);
        let detail =
            format!("{path} has the unknown type {kind}, and may stand for more than its text");
        self.warn(WarningKind::UnreadText, detail);
    }

    pub fn read(mut self) -> Result<Trajectory> {
        check_calls_and_results(self.calls_and_results)?;
        check_pieces(self.parts.max(self.added_tools.len()))?;
        self.put_pending_calls_last();
        let siblings = self.drafts.chunk_by(|a, b| a.index == b.index);
        let origins = siblings.flat_map(|drafts| {
            let origin = |(part, draft): (usize, &Draft)| Origin {
                message: draft.index,
                part: (drafts.len() > 1).then_some(part),
                is_hosted: draft.is_hosted,
                may_be_call: draft.may_be_call,
            };
            drafts.iter().enumerate().map(origin)
        });
        let origins: Vec<_> = origins.collect();
        let messages = Json::Array(self.drafts.into_iter().map(Draft::into_json).collect());
        self.request.push(("messages".into(), messages));
        let mut trajectory = openai::read(&Json::Object(self.request), Some(&origins))?;
        trajectory.warnings.extend(self.warnings);
        // A mere reference to a tool is no definition, and is passed over.
        let added = self.added_tools.iter().map(|tool| openai::read_tools(tool, String::new()));
        trajectory.added_tools = added.flatten().flatten().collect();
        Ok(trajectory)
    }

    /// A gate judges the last step, and a hosted tool's result may follow a call that has yet to run.
    fn put_pending_calls_last(&mut self) {
        let is_agents = |draft: &&mut Draft| draft.role == "assistant" || draft.is_hosted;
        let mut turn: Vec<_> = self.drafts.iter_mut().rev().take_while(is_agents).collect();
        let (mut answered, mut pending) = (HashSet::new(), Vec::new());
        for draft in turn.iter_mut().skip_while(|draft| !draft.is_hosted) {
            let ids = draft.others.iter().filter(|(key, _)| key == "tool_call_id");
            answered.extend(ids.map(|(_, id)| id.to_text()));
            let is_pending =
                |call: &mut Json| call.get("id").is_none_or(|id| !answered.contains(&id.to_text()));
            pending.push(Vec::from_iter(draft.calls.extract_if(.., is_pending)));
        }
        let pending: Vec<_> = pending.into_iter().rev().flatten().collect();
        if !pending.is_empty() {
            self.continue_agent(self.index);
            self.open().calls.splice(..0, pending);
        }
    }

    /// Counts one more call or result.
    fn is_full(&mut self) -> bool {
        self.calls_and_results += 1;
        self.calls_and_results > MAX_CALLS_AND_RESULTS
    }

    fn push_call(&mut self, id: Option<&Json>, kind: &str, call: [(&str, Json); 2]) {
        if self.is_full() {
            return;
        }
        let call = [("id", id.cloned().into()), ("type", kind.into()), (kind, Json::object(call))];
        // Whatever the role around it, a call is the agent's, and must be gated.
        self.open_as("assistant".into()).calls.push(Json::object(call));
    }

    fn open(&mut self) -> &mut Draft {
        self.open_as(self.role.clone())
    }

    fn open_as(&mut self, role: String) -> &mut Draft {
        if self.drafts.last().is_none_or(|draft| !draft.is_open || draft.role != role) {
            let is_context = self.is_context && role == "tool";
            let others = Vec::from_iter(is_context.then(|| ("name".into(), CONTEXT.into())));
            self.drafts.push(Draft {
                index: self.index,
                role,
                others,
                is_open: true,
                ..Draft::default()
            });
        }
        self.drafts.last_mut().expect("one was just added")
    }

    fn latest(&mut self) -> &mut Draft {
        match self.drafts.last().is_some_and(|draft| draft.index == self.index) {
            true => self.drafts.last_mut().expect("it was just seen"),
            false => self.open(),
        }
    }
}

impl Draft {
    fn into_json(self) -> Json {
        let list = |items: Vec<Json>| (!items.is_empty()).then_some(Json::Array(items)).into();
        let thoughts = (!self.thoughts.is_empty()).then(|| self.thoughts.join("\n"));
        let own: [(_, Json); 4] = [
            ("role", self.role.into()),
            ("content", list(self.parts)),
            ("reasoning", thoughts.into()),
            ("tool_calls", list(self.calls)),
        ];
        let own = own.into_iter().filter(|(_, value)| *value != Json::Null);
        Json::Object(own.map(|(key, value)| (key.into(), value)).chain(self.others).collect())
    }
}

pub fn text_part(text: &Json) -> Json {
    Json::object([("type", "text".into()), ("text", text.to_text().into())])
}

/// A value that may have been saved as JSON inside a string.
pub fn unwrapped<'a>(json: &'a Json, path: &str) -> Result<Cow<'a, Json>> {
    let Some(text) = json.as_str() else { return Ok(Cow::Borrowed(json)) };
    let broken = |error| InputError::invalid(path, format!("is a string that is {error}"));
    Json::parse(text.as_bytes()).map(Cow::Owned).map_err(broken)
}

/// The chat role that some format has this name for.
pub fn known_role(name: &str) -> Option<&'static str> {
    let roles = [
        ("system", "system"),
        ("developer", "system"),
        ("user", "user"),
        ("human", "user"),
        ("assistant", "assistant"),
        ("ai", "assistant"),
        ("model", "assistant"),
        ("tool", "tool"),
        ("function", "tool"),
    ];
    roles.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, role)| role)
}

pub fn unknown_role(path: String, role: &str, known: &str) -> InputError {
    InputError::invalid(path, format!("is {}; use {known}", excerpt(role)))
}
