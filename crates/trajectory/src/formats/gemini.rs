//! Gemini's `generateContent`, in the camelCase of its REST API or the snake_case of its SDK.

use super::builder::{
    Builder, Content, UNTRACED_SEARCH, gemini_declarations, is_untraced_search, role_named,
};
use super::common::bookkeeping::is_bookkeeping;
use super::common::{Fields, Result, snake_case_keys, type_of};
use super::reader::Reader;
use crate::text::excerpt;
use crate::{InputError, Json, Role, Trajectory, WarningKind};

/// How this format is recognised and read.
pub const READER: Reader = Reader {
    names: &["gemini"],
    is_request: |json| json.get("contents").is_some(),
    is_message,
    read,
};

const CALL_KINDS: [&str; 3] = ["function_call", "executable_code", "tool_call"];
const OTHER_KINDS: [&str; 6] = [
    "text",
    "function_response",
    "code_execution_result",
    "tool_response",
    "inline_data",
    "file_data",
];

/// OpenTelemetry's messages have `parts` too, but each of those has a `type`.
fn is_message(message: &Json) -> bool {
    let parts = message.get("parts").and_then(Json::as_array).unwrap_or_default();
    !parts.is_empty() && parts.iter().all(|part| type_of(part).is_none())
}

fn read(json: &Json) -> Result<Trajectory> {
    let mut json = snake_case_keys(json);
    if let Json::Object(fields) = &mut json {
        let contents = fields.iter_mut().filter(|(key, _)| key == "contents");
        contents.for_each(|(_, contents)| *contents = as_turns(contents));
    }
    let mut builder = Builder::default();
    let mut request = Fields::of_request(&json)?;
    // The SDK keeps these in `config`, and the REST API at the top.
    let mut config = request.object("config")?;
    let mut setting = |key| request.take(key).or_else(|| config.as_mut()?.take(key));
    if let Some(instruction) = setting("system_instruction") {
        builder.system_prompt_parts(
            instruction.get("parts").unwrap_or(instruction).one_or_many(),
            "text",
        );
    }
    let mut has_search = false;
    if let Some(tools) = setting("tools") {
        has_search = tools.one_or_many().iter().any(is_untraced_search);
        builder.tools("tools", &gemini_declarations(tools)?)?;
    }
    if setting("cached_content").is_some() {
        let detail = "cached_content stands for earlier turns, which were not sent and so not read";
        builder.warn(WarningKind::UnreadText, detail.into());
    }
    if let Some(config) = config {
        builder.unread_field("config", config.into_json(&[]));
    }
    let turns = request.messages("contents")?;
    let has_reply =
        turns.iter().any(|(_, turn)| role_named(role_of(turn)) == Some(Role::Assistant));
    if has_search && has_reply && !traces_hosted_tools(&json) {
        builder.warn(WarningKind::UnreadText, UNTRACED_SEARCH.into());
    }
    for (index, (path, json)) in turns.into_iter().enumerate() {
        read_turn(&mut builder, index, json, path)?;
    }
    builder.finish(request)
}

fn read_turn(builder: &mut Builder, index: usize, json: &Json, path: String) -> Result<()> {
    let mut turn = Fields::of(json, path)?;
    turn.string("role")?;
    let role = role_named(role_of(json)).ok_or_else(|| {
        let problem = format!("is {}; use user or model", excerpt(role_of(json)));
        InputError::invalid(turn.path_to("role"), problem)
    })?;
    builder.begin_message(index, role);
    for (path, part) in turn.list("parts")? {
        if part.as_str().is_some() {
            builder.text(Some(part));
            continue;
        }
        let unknown_kind = unknown_kind(part);
        if let Some(kind) = unknown_kind {
            builder.warn_of_unknown_type(kind, &path);
        }
        read_part(builder, Fields::of(part, path)?)?;
        if unknown_kind.is_some() && role == Role::Assistant {
            builder.mark_possible_call();
        }
    }
    builder.end_message(turn, &[]);
    Ok(())
}

/// A turn may leave its role out. It is then the agent's if it has a call, and else the user's.
fn role_of(turn: &Json) -> &str {
    let parts = turn.get("parts").and_then(Json::as_array).unwrap_or_default();
    let is_call = |part: &Json| CALL_KINDS.iter().any(|kind| part.get(kind).is_some());
    let stated = turn.get("role").and_then(Json::as_str).filter(|role| !role.is_empty());
    stated.unwrap_or_else(|| if parts.iter().any(is_call) { "model" } else { "user" })
}

/// Whether the request has the API put each use of a hosted tool into the conversation.
fn traces_hosted_tools(request: &Json) -> bool {
    let settings = request.get("tool_config").or_else(|| request.get("config")?.get("tool_config"));
    settings.and_then(|settings| settings.get("include_server_side_tool_invocations"))
        == Some(&Json::Bool(true))
}

/// A part has its kind as its key. This is that key, if the part is of no known kind.
fn unknown_kind(part: &Json) -> Option<&str> {
    let Json::Object(fields) = part else { return None };
    if CALL_KINDS.iter().chain(&OTHER_KINDS).any(|kind| part.get(kind).is_some()) {
        return None;
    }
    let is_content = |(key, value): &&(String, Json)| {
        key != "thought" && !value.is_blank() && !is_bookkeeping(key, value)
    };
    fields.iter().find(is_content).map(|(key, _)| key.as_str())
}

/// The SDK also takes a text, a part or a turn alone, or a list that mixes them.
fn as_turns(contents: &Json) -> Json {
    let turn = |item: &Json| match item {
        Json::Object(_) if item.get("parts").or(item.get("role")).is_some() => item.clone(),
        Json::String(_) | Json::Object(_) | Json::Array(_) => {
            Json::object([("parts", Json::Array(item.one_or_many().into()))])
        }
        _ => item.clone(),
    };
    Json::Array(contents.one_or_many().iter().map(turn).collect())
}

fn read_part(builder: &mut Builder, mut part: Fields) -> Result<()> {
    match (part.take("text"), part.is_true("thought")) {
        (None, _) => {}
        (text, true) => builder.reasoning(text),
        (text, false) => builder.text(text),
    }
    // Ids are optional, and results then pair with calls by name.
    let code = Json::from("code_execution");
    if let Some(mut call) = part.object("function_call")? {
        let name = call.required_string("name")?;
        builder.call(call.take("id").or(Some(&name.into())), name, call.take("args"));
        builder.unknown_fields(call, &[]);
    }
    if let Some(mut result) = part.object("function_response")? {
        let name = Json::from(result.required_string("name")?);
        let response = result.take("response");
        builder.result(
            result.take("id").or(Some(&name)),
            response.map(|response| unwrap_output(response).to_text().into()).as_ref(),
            false,
        );
        builder.name(&name);
        result
            .list("parts")?
            .for_each(|_| builder.attach(Content::Part(Json::object([("type", "file".into())]))));
        builder.unknown_fields(result, &[]);
    }
    if let Some(program) = part.object("executable_code")? {
        builder.free_text_call(Some(&code), "code_execution", Some(&program.into_json(&["id"])));
    }
    if let Some(outcome) = part.take("code_execution_result") {
        builder.hosted_result(Some(&code), Some(outcome), false);
    }
    if let Some(call) = part.take("tool_call") {
        builder.free_text_call(
            call.get("id"),
            &call.get("tool_name").or(call.get("tool_type")).map(Json::to_text).unwrap_or_default(),
            call.get("args"),
        );
    }
    if let Some(result) = part.take("tool_response") {
        if result.get("response").is_none() {
            builder.warn_of_withheld_result(part.path());
        }
        builder.hosted_result(result.get("id"), Some(result), false);
    }
    for media in ["inline_data", "file_data"].into_iter().filter_map(|key| part.take(key)) {
        builder.media(&media.get("mime_type").map(Json::to_text).unwrap_or_default());
    }
    builder.unknown_fields(part, &["thought_signature"]);
    Ok(())
}

/// A response must be an object, so a tool's plain output is wrapped in one.
fn unwrap_output(response: &Json) -> &Json {
    match response {
        Json::Object(fields) => match &fields[..] {
            [(key, output)] if ["output", "result", "content"].contains(&key.as_str()) => output,
            _ => response,
        },
        _ => response,
    }
}
