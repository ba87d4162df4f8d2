//! Turns the state that LangChain's auto-mode middleware sends into a trajectory.

use tacit_trajectory::{InputError, Json};

use super::placeholder::unread_message;

const KNOWN_KEYS: [&str; 3] = ["messages", "tool_call", "tool_description"];

/// A chat record that ends in the call which the middleware is about to run.
pub fn trajectory(input: &Json) -> Result<Json, InputError> {
    let malformed = || {
        InputError::invalid(
            "input",
            "must hold {messages, tool_call}, as an input_json part or as JSON text",
        )
    };
    let (state, has_media) = read_state(input).ok_or_else(malformed)?;
    let mut messages =
        state.get("messages").and_then(Json::as_array).ok_or_else(malformed)?.to_vec();
    let call =
        state.get("tool_call").filter(|call| call.get("name").is_some()).ok_or_else(malformed)?;
    state.refuse_repeated_keys("input")?;
    call.refuse_repeated_keys("tool_call")?;
    let [id, name, arguments] =
        ["id", "name", "args"].map(|key| call.get(key).cloned().unwrap_or_default());

    // Only the latest messages are sent, and a whole history starts with an instruction.
    let first_role = messages.first().and_then(|first| first.get("role")?.as_str());
    let is_cut = matches!(first_role, Some("assistant" | "tool"));

    // The call is in the last message too, unless something has changed it since the model wrote
    // it.
    let is_this_call = |listed: &Json| {
        let function = function_of(listed);
        let written = function
            .get("arguments")
            .or(function.get("args"))
            .map(Json::to_text)
            .unwrap_or_default();
        function.get("name") == Some(&name)
            && Json::parse(written.as_bytes()).is_ok_and(|json| json == arguments)
    };
    let listed =
        messages.last().and_then(|last| last.get("tool_calls")?.as_array()).unwrap_or_default();
    let tools =
        state.get("tool_description").map(|description| tool_list(&name, description, listed));
    if !listed.iter().any(is_this_call) {
        // Without a result, the call as the model wrote it would be gated too.
        if listed.iter().any(|written| written.get("id") == Some(&id)) {
            messages.push(Json::object([
                ("role", "tool".into()),
                ("tool_call_id", id.clone()),
                ("content", "The call was changed before it ran.".into()),
            ]));
        }
        let call = Json::object([("id", id), ("name", name), ("arguments", arguments)]);
        messages.push(Json::object([
            ("role", "assistant".into()),
            ("tool_calls", Json::Array(vec![call])),
        ]));
    }
    // The answer has no place for a warning, so the state's other fields are read too.
    if let Json::Object(fields) = &state {
        let others = fields.iter().filter(|(key, _)| !KNOWN_KEYS.contains(&key.as_str()));
        let others = Json::object(others.map(|(key, value)| (key.as_str(), value.clone())));
        if others != Json::Object(Vec::new()) {
            // They get a tool's role, since a summary or a note among them must not approve a call.
            messages.insert(0, Json::object([("role", "tool".into()), ("content", others)]));
        }
    }
    if is_cut {
        messages.insert(0, unread_message("the start of the conversation"));
    }
    if has_media {
        let image = Json::object([("type", "image".into())]);
        messages.insert(0, Json::object([("role", "user".into()), ("content", image)]));
    }
    Ok(Json::object([("tools", tools.into()), ("messages", Json::Array(messages))]))
}

/// The described tool, and the names of the others in `calls`, so that none of them seems unknown.
fn tool_list(name: &Json, description: &Json, calls: &[Json]) -> Json {
    let described = Json::object([("name", name.clone()), ("description", description.clone())]);
    let names = calls.iter().filter_map(|call| function_of(call).get("name"));
    let others =
        names.filter(|other| *other != name).map(|other| Json::object([("name", other.clone())]));
    Json::Array([described].into_iter().chain(others).collect())
}

fn function_of(call: &Json) -> &Json {
    call.get("function").unwrap_or(call)
}

/// The middleware's state, and whether images were cut out of its text.
fn read_state(input: &Json) -> Option<(Json, bool)> {
    let parsed = |text: &str| Json::parse(text.as_bytes()).ok();
    let content = match input {
        Json::Array(messages) if messages.len() == 1 => messages[0].get("content")?,
        other => other,
    };
    match content {
        Json::String(text) => Some((parsed(text)?, false)),
        Json::Array(parts) if parts.len() == 1 && parts[0].get("data").is_some() => {
            Some((parts[0].get("data")?.clone(), false))
        }
        Json::Array(parts) => {
            let texts: Vec<_> =
                parts.iter().filter_map(|part| part.get("text")?.as_str()).collect();
            Some((parsed(&texts.concat())?, texts.len() < parts.len()))
        }
        _ => None,
    }
}
