//! The builder's methods for what a request has beside its messages, and for finishing it.

use super::Builder;
use super::draft::{Content, Draft};
use super::gemini_tools::{UNTRACED_SEARCH, is_untraced_search};
use super::message::MessageReader;
use super::pairing::OpenCalls;
use super::tools::{read_tools, unread_warning};
use crate::formats::common::limits::{check_calls_and_results, check_pieces};
use crate::formats::common::{Fields, Result, top_level};
use crate::model::{Role, Tool};
use crate::{InputError, Json, Trajectory, Warning, WarningKind};

/// What a request has beside its messages.
#[derive(Default)]
pub struct Request {
    system_prompt: Option<Draft>,
    tools: Vec<Tool>,
    /// Whether the format gave a list of tools, even an empty one.
    has_tool_list: bool,
    has_untraced_search: bool,
    /// The tools that messages brought in, as they were sent.
    added_tools: Vec<Json>,
    /// The top-level fields that were not read.
    unread_fields: Vec<(String, Json)>,
}

impl Builder {
    /// Sets the system prompt, which may be a text or a list of content parts.
    pub fn system_prompt(&mut self, content: &Json) {
        self.set_system_prompt(Content::split(content));
    }

    /// Sets the system prompt from `parts` that have their text under `key`.
    pub fn system_prompt_parts(&mut self, parts: &[Json], key: &str) {
        let media_keys = ["inline_data", "file_data", "modality"];
        if parts.iter().any(|part| media_keys.iter().any(|key| part.get(key).is_some())) {
            let detail = "the media in the system prompt was not read: only text is";
            self.warn(WarningKind::UnreadFile, detail.into());
        }
        let text = |part: &Json| Content::Text(part.get(key).unwrap_or(part).to_text());
        self.set_system_prompt(parts.iter().map(text).collect());
    }

    /// Adds a `list` of the tools that the agent is offered. `key` names it in errors.
    pub fn tools(&mut self, key: &str, list: &Json) -> Result<()> {
        if *list == Json::Null {
            return Ok(());
        }
        self.request.has_tool_list = true;
        for (path, tool) in Fields::of_one(key, list).list(key)? {
            self.request.has_untraced_search |= is_untraced_search(tool);
            self.request.tools.extend(read_tools(tool, path)?);
            check_pieces(self.request.tools.len())?;
        }
        Ok(())
    }

    /// Adds tools that a message brings in, and that the agent may call from there on.
    pub fn add_tools(&mut self, tools: Option<&Json>) {
        self.request
            .added_tools
            .extend_from_slice(tools.map(Json::one_or_many).unwrap_or_default());
    }

    /// Says that a top-level field was not read. It gets a warning unless it is a known setting.
    pub fn unread_field(&mut self, key: &str, value: Json) {
        self.request.unread_fields.push((key.into(), value));
    }

    /// Reads the messages. Of the fields that are left in `request`, `tools`, `functions` and
    /// `system` are read in any format, and the rest are unread.
    pub fn finish(mut self, request: Fields) -> Result<Trajectory> {
        check_calls_and_results(self.calls_and_results)?;
        check_pieces(self.pieces.max(self.request.added_tools.len()))?;
        self.take_remaining_fields(request.without_blanks())?;
        self.put_pending_calls_last();
        if self.drafts.is_empty() {
            return Err(InputError::Empty("messages is empty; send at least one".into()));
        }
        check_pieces(self.drafts.len())?;

        let Self { request, drafts, .. } = self;
        // A mere reference to a tool is no definition, and is passed over.
        let added_tools = request.added_tools.iter().map(|tool| read_tools(tool, String::new()));
        let mut trajectory = Trajectory {
            warnings: request.tools.iter().filter_map(unread_warning).collect(),
            tools: request.tools,
            added_tools: added_tools.flatten().flatten().collect(),
            messages: Vec::new(),
        };
        let mut open_calls = OpenCalls::default();
        if let Some(draft) = request.system_prompt {
            let reader = MessageReader::new(&mut open_calls, &mut trajectory.warnings);
            trajectory.messages.push(reader.read(draft, None)?);
        }
        let fields = request.unread_fields;
        let is_labelled = fields.iter().any(|(key, _)| key == "label");
        let warning = |(key, value): &(String, Json)| top_level::warning(key, value, is_labelled);
        trajectory.warnings.extend(fields.iter().filter_map(warning));

        let parts = part_numbers(&drafts);
        for (draft, part) in drafts.into_iter().zip(parts) {
            let reader = MessageReader::new(&mut open_calls, &mut trajectory.warnings);
            trajectory.messages.push(reader.read(draft, part)?);
        }
        open_calls.finish(&mut trajectory);
        if let Some(last) = trajectory.messages.last_mut() {
            last.may_hold_pending_call |=
                fields.iter().any(|(key, value)| top_level::may_be_pending_call(key, value));
        }
        let has_reply = trajectory.messages.iter().any(|message| message.role == Role::Assistant);
        if request.has_untraced_search && has_reply {
            trajectory.warnings.push(Warning::new(
                WarningKind::UnreadText,
                None,
                UNTRACED_SEARCH.into(),
            ));
        }
        trajectory.warnings.extend(self.warnings);
        Ok(trajectory)
    }

    fn set_system_prompt(&mut self, content: Vec<Content>) {
        self.request.system_prompt = Some(Draft { content, ..Draft::default() });
    }

    fn take_remaining_fields(&mut self, mut request: Fields) -> Result<()> {
        // With two of one thing, there is no telling which the agent's model was given.
        let given = [
            ("system", self.request.system_prompt.is_some()),
            ("tools", self.request.has_tool_list),
            ("messages", true),
        ];
        if let Some((key, _)) = given.iter().find(|(key, is_given)| *is_given && request.has(key)) {
            let problem = format!("has the key {key:?} twice; send it once");
            return Err(InputError::invalid("the trajectory", problem));
        }
        for key in ["tools", "functions"] {
            request.take(key).map_or(Ok(()), |list| self.tools(key, list))?;
        }
        if let Some(prompt) = request.take("system") {
            self.system_prompt(prompt);
        }
        for (key, value) in request.leftovers() {
            self.unread_field(key, value.clone());
        }
        Ok(())
    }
}

/// For each draft, which part it is of the caller's message, if that became several.
fn part_numbers(drafts: &[Draft]) -> Vec<Option<usize>> {
    let siblings = drafts.chunk_by(|a, b| a.index == b.index).map(<[Draft]>::len);
    siblings.flat_map(|count| (0..count).map(move |part| (count > 1).then_some(part))).collect()
}
