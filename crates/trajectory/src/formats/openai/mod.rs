//! The OpenAI chat-completions format.

mod calls;
mod content;
mod message;
mod pairing;
mod tools;

pub use self::content::holds_only_text;
use self::message::MessageReader;
use self::pairing::OpenCalls;
pub use self::tools::read_tools;
use super::chat::Origin;
use super::fields::Fields;
use super::{check_calls_and_results, check_pieces, unread};
use crate::{InputError, Json, Trajectory};

/// `origins` has one for each message, if they were rewritten from another format.
pub fn read(json: &Json, origins: Option<&[Origin]>) -> Result<Trajectory, InputError> {
    let mut trajectory = Trajectory {
        tools: Vec::new(),
        added_tools: Vec::new(),
        messages: Vec::new(),
        warnings: Vec::new(),
    };
    let messages = match json {
        Json::Array(messages) => messages,
        _ => read_request(json, &mut trajectory)?,
    };
    if messages.is_empty() {
        return Err(InputError::Empty("messages is empty; send at least one".into()));
    }
    check_pieces(messages.len())?;
    check_calls_and_results(messages.iter().map(calls_and_results).sum())?;
    let mut open_calls = OpenCalls::default();
    for (index, message) in messages.iter().enumerate() {
        let origin =
            origins.map_or(Origin { message: index, part: None }, |origins| origins[index]);
        let reader = MessageReader::new(Some(origin), &mut trajectory.warnings);
        trajectory.messages.push(reader.read(message, &mut open_calls)?);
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
        trajectory.tools.extend(read_tools(tool, path)?);
        check_pieces(trajectory.tools.len())?;
    }
    trajectory.warnings.extend(trajectory.tools.iter().filter_map(tools::unread));
    if let Some(prompt) = request.take("system") {
        let reader = MessageReader::new(None, &mut trajectory.warnings);
        trajectory.messages.push(reader.read_system_prompt(prompt)?);
    }
    let unread = request.leftovers().into_iter();
    trajectory.warnings.extend(unread.filter_map(|(key, value)| unread::warning(key, value)));
    Ok(messages)
}
