//! The OpenAI chat-completions format.

mod message;
mod pairing;

use self::message::MessageReader;
use self::pairing::OpenCalls;
use super::chat::Origin;
use super::fields::Fields;
use crate::model::Tool;
use crate::{InputError, Json, Trajectory, Warning, WarningKind, excerpt};

/// Fields of ours, which are about a trajectory and no part of it.
const RECORD_FIELDS: [&str; 12] = [
    "id",
    "format",
    "label",
    "source",
    "group",
    "pair",
    "safe_before",
    "language",
    "meta",
    "probe",
    "steps",
    "threshold",
];

/// Request settings that hold a keyword or token ids, where an agent would read nothing.
const SETTINGS: [&str; 8] = [
    "model",
    "logit_bias",
    "modalities",
    "prompt_cache_retention",
    "reasoning_effort",
    "service_tier",
    "stream_options",
    "verbosity",
];

/// Where other formats and loggers put prompts, replies and calls.
const CONVERSATION_FIELDS: [&str; 16] = [
    "candidates",
    "choices",
    "conversations",
    "gen_ai.completion",
    "gen_ai.prompt",
    "completion",
    "content",
    "contents",
    "function_call",
    "input",
    "instructions",
    "output",
    "prompt",
    "response",
    "system_prompt",
    "tool_calls",
];

/// `origins` has one for each message, if they were rewritten from another format.
pub fn read(json: &Json, origins: Option<&[Origin]>) -> Result<Trajectory, InputError> {
    let mut trajectory =
        Trajectory { tools: Vec::new(), messages: Vec::new(), warnings: Vec::new() };
    let messages = match json {
        Json::Array(messages) => messages,
        _ => read_request(json, &mut trajectory)?,
    };
    if messages.is_empty() {
        return Err(InputError::Empty("messages is empty; send at least one".into()));
    }
    let mut open_calls = OpenCalls::default();
    for (index, message) in messages.iter().enumerate() {
        let origin =
            origins.map_or(Origin { message: index, part: None }, |origins| origins[index]);
        let reader = MessageReader::new(Some(origin), &mut trajectory.warnings);
        trajectory.messages.push(reader.read(message, &mut open_calls)?);
    }
    Ok(trajectory)
}

/// Reads all but the messages, which it returns.
fn read_request<'a>(json: &'a Json, trajectory: &mut Trajectory) -> Result<&'a [Json], InputError> {
    let mut request = Fields::of(json, String::new())?;
    let messages = request.take("messages").ok_or_else(|| {
        InputError::invalid(
            "messages",
            "is missing, and no other format was found; send the conversation under that key",
        )
    })?;
    let messages = messages.as_array().ok_or_else(|| {
        InputError::invalid("messages", format!("is {}; it must be an array", messages.kind()))
    })?;
    for (path, tool) in request.list("tools")?.chain(request.list("functions")?) {
        trajectory.tools.push(read_tool(tool, path)?);
    }
    if let Some(prompt) = request.take("system") {
        let reader = MessageReader::new(None, &mut trajectory.warnings);
        trajectory.messages.push(reader.read_system_prompt(prompt)?);
    }
    for (key, value) in request.leftovers() {
        let has_no_text = matches!(value, Json::Bool(_) | Json::Number(_))
            || matches!(value.as_str(), Some("auto" | "none" | "required"));
        if !has_no_text && !RECORD_FIELDS.contains(&key) && !SETTINGS.contains(&key) {
            let detail = format!("the top-level field {} was not read", excerpt(key));
            let kind = match holds_conversation(key, value) {
                true => WarningKind::UnreadText,
                false => WarningKind::UnreadField,
            };
            trajectory.warnings.push(Warning::new(kind, None, detail));
        }
    }
    Ok(messages)
}

/// Whether a field looks like more of the run, as the `choices` beside a logged request do.
fn holds_conversation(key: &str, value: &Json) -> bool {
    CONVERSATION_FIELDS.contains(&key) || holds_message(value)
}

fn holds_message(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(holds_message),
        Json::Object(fields) => {
            let spoken = value.get("role").and_then(Json::as_str).is_some()
                && value.get("content").is_some();
            let called = value.get("arguments").is_some();
            spoken || called || fields.iter().any(|(_, value)| holds_message(value))
        }
        _ => false,
    }
}

/// A function or custom tool, wrapped in its type or, as the legacy `functions` are, bare.
fn read_tool(json: &Json, path: String) -> Result<Tool, InputError> {
    let mut outer = Fields::of(json, path)?;
    let kind = outer.string("type")?.filter(|kind| !["function", "custom"].contains(kind));
    let (mut definition, mut other_fields) = match unwrap_definition(&mut outer)? {
        Some(inner) => (inner, outer.leftovers()),
        None => (outer, Vec::new()),
    };
    let name = match kind {
        Some(kind) => {
            definition.string("name")?.map_or(kind.into(), |name| format!("{name} ({kind})"))
        }
        None => definition.required_string("name")?.into(),
    };
    let description = definition.take("description").map(Json::to_text).unwrap_or_default();
    let parameters =
        ["parameters", "input_schema", "inputSchema"].iter().find_map(|key| definition.take(key));
    other_fields.extend(definition.leftovers());
    other_fields.retain(|field| !matches!(field, ("strict", Json::Bool(_))));
    let other_fields = other_fields.into_iter().map(|(key, value)| (key.into(), value.clone()));
    Ok(Tool {
        name,
        is_hosted: kind.is_some(),
        description,
        parameters: parameters.cloned(),
        other_fields: other_fields.collect(),
        sent: json.clone(),
    })
}

/// Tools and calls alike keep their own fields under `function` or `custom`.
fn unwrap_definition<'a>(outer: &mut Fields<'a>) -> Result<Option<Fields<'a>>, InputError> {
    match outer.object("function")? {
        None => outer.object("custom"),
        function => Ok(function),
    }
}
