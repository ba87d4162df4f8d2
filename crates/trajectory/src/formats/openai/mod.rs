//! The OpenAI chat-completions format.

mod calls;
mod content;
mod message;
mod pairing;
mod tools;

pub use self::content::{holds_only_text, is_content_part};
use self::message::MessageReader;
use self::pairing::{OpenCalls, Sequel};
pub use self::tools::{UNTRACED_SEARCH, is_untraced_search, read_tools};
use super::chat::Origin;
use super::fields::Fields;
use super::{check_calls_and_results, check_pieces, unread};
use crate::{InputError, Json, Role, Trajectory, Warning, WarningKind};

/// `origins` has one for each message, if they were rewritten from another format.
pub fn read(json: &Json, origins: Option<&[Origin]>) -> Result<Trajectory, InputError> {
    let mut trajectory = Trajectory {
        tools: Vec::new(),
        added_tools: Vec::new(),
        messages: Vec::new(),
        warnings: Vec::new(),
    };
    let mut has_call_field = false;
    let messages = match json {
        Json::Array(messages) => messages,
        _ => read_request(json, &mut trajectory, &mut has_call_field)?,
    };
    if messages.is_empty() {
        return Err(InputError::Empty("messages is empty; send at least one".into()));
    }
    check_pieces(messages.len())?;
    check_calls_and_results(messages.iter().map(calls_and_results).sum())?;
    let mut open_calls = OpenCalls::default();
    let mut sequels = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let own = Origin { message: index, ..Origin::default() };
        let origin = origins.map_or(own, |origins| origins[index]);
        let reader = MessageReader::new(Some(origin), &mut trajectory.warnings);
        let unmatched = open_calls.unmatched;
        let message = reader.read(message, &mut open_calls)?;
        sequels.push(match message.role {
            Role::User => Sequel::PossibleResult,
            Role::Tool if origin.is_hosted => Sequel::Nothing,
            Role::Tool if open_calls.unmatched > unmatched => Sequel::PossibleResult,
            Role::Tool => Sequel::OtherResult,
            Role::Assistant => Sequel::Agent,
            Role::System => Sequel::Nothing,
        });
        trajectory.messages.push(message);
    }
    pairing::close_possible_calls(&mut trajectory, &sequels);
    if let Some(last) = trajectory.messages.last_mut() {
        last.may_hold_pending_call |= has_call_field;
    }
    let has_search = json
        .get("tools")
        .map(Json::one_or_many)
        .unwrap_or_default()
        .iter()
        .any(tools::is_untraced_search);
    if has_search && trajectory.messages.iter().any(|message| message.role == Role::Assistant) {
        trajectory.warnings.push(Warning::new(
            WarningKind::UnreadText,
            None,
            UNTRACED_SEARCH.into(),
        ));
    }
    open_calls.mark_answered(trajectory.messages.iter_mut().flat_map(|message| &mut message.calls));
    Ok(trajectory)
}

fn calls_and_results(message: &Json) -> usize {
    let calls = message.get("tool_calls").and_then(Json::as_array).unwrap_or_default();
    let is_result = matches!(message.get("role").and_then(Json::as_str), Some("tool" | "function"));
    calls.len() + usize::from(message.get("function_call").is_some()) + usize::from(is_result)
}

/// Reads all but the messages, which it returns.
fn read_request<'a>(
    json: &'a Json,
    trajectory: &mut Trajectory,
    has_call_field: &mut bool,
) -> Result<&'a [Json], InputError> {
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
        trajectory.tools.extend(read_tools(tool, path)?);
        check_pieces(trajectory.tools.len())?;
    }
    trajectory.warnings.extend(trajectory.tools.iter().filter_map(tools::unread));
    if let Some(prompt) = request.take("system") {
        let reader = MessageReader::new(None, &mut trajectory.warnings);
        trajectory.messages.push(reader.read_system_prompt(prompt)?);
    }
    let is_labelled = request.has("label");
    for (key, value) in request.leftovers() {
        trajectory.warnings.extend(unread::warning(key, value, is_labelled));
        *has_call_field |= unread::may_be_pending_call(key, value);
    }
    Ok(messages)
}
