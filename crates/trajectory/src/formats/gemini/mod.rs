//! Gemini's `generateContent`, in the camelCase of its REST API or the snake_case of its SDK.

mod tools;

pub use self::tools::declarations;
use super::bookkeeping::is_bookkeeping;
use super::chat::{Chat, known_role, unknown_role};
use super::fields::Fields;
use super::shapes::snake_case;
use super::{Result, openai};
use crate::{Json, WarningKind};

/// Keys whose values are the caller's own data, where spelling must be kept.
const DATA: [&str; 7] = [
    "args",
    "response",
    "parameters",
    "parameters_json_schema",
    "response_json_schema",
    "meta",
    "id",
];

const CALL_KINDS: [&str; 3] = ["function_call", "executable_code", "tool_call"];
const OTHER_KINDS: [&str; 6] = [
    "text",
    "function_response",
    "code_execution_result",
    "tool_response",
    "inline_data",
    "file_data",
];

pub fn rewrite(json: &Json) -> Result<Chat> {
    let mut json = snake_cased(json);
    if let Json::Object(fields) = &mut json {
        let contents = fields.iter_mut().filter(|(key, _)| key == "contents");
        contents.for_each(|(_, contents)| *contents = as_turns(contents));
    }
    let (mut chat, mut request) = (Chat::default(), Chat::request(&json)?);
    // The SDK keeps these in `config`, and the REST API at the top.
    let mut config = request.object("config")?;
    let mut setting = |key| request.take(key).or_else(|| config.as_mut()?.take(key));
    if let Some(instruction) = setting("system_instruction") {
        chat.system(instruction.get("parts").unwrap_or(instruction).one_or_many(), "text");
    }
    let mut has_search = false;
    if let Some(tools) = setting("tools") {
        has_search = tools.one_or_many().iter().any(openai::is_untraced_search);
        chat.set("tools", tools::declarations(tools)?);
    }
    if setting("cached_content").is_some() {
        let detail = "cached_content stands for earlier turns, which were not sent and so not read";
        chat.warn(WarningKind::UnreadText, detail.into());
    }
    if let Some(config) = config {
        chat.set("config", config.into_json(&[]));
    }
    let turns = Chat::list(&mut request, "contents")?;
    let has_reply = turns.iter().any(|(_, turn)| known_role(role_of(turn)) == Some("assistant"));
    if has_search && has_reply && !traces_hosted_tools(&json) {
        chat.warn(WarningKind::UnreadText, openai::UNTRACED_SEARCH.into());
    }
    for (index, (path, json)) in turns.into_iter().enumerate() {
        let mut content = Fields::of(json, path)?;
        content.string("role")?;
        let unknown = || unknown_role(content.path_to("role"), role_of(json), "user or model");
        let role = known_role(role_of(json)).ok_or_else(unknown)?;
        chat.begin(index, role);
        for (path, json) in content.list("parts")? {
            match json {
                Json::String(_) => chat.text(Some(json)),
                _ if unknown_kind(json).is_some() => {
                    chat.warn_of_unknown(unknown_kind(json).unwrap_or_default(), &path);
                    part(&mut chat, Fields::of(json, path)?)?;
                    if role == "assistant" {
                        chat.possible_call();
                    }
                }
                _ => part(&mut chat, Fields::of(json, path)?)?,
            }
        }
        chat.end(content, &[]);
    }
    Ok(chat.finish(request))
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

fn part(chat: &mut Chat, mut part: Fields) -> Result<()> {
    match (part.take("text"), part.is_true("thought")) {
        (None, _) => {}
        (text, true) => chat.thought(text),
        (text, false) => chat.text(text),
    }
    // Ids are optional, and results then pair with calls by name.
    let code = Json::from("code_execution");
    if let Some(mut call) = part.object("function_call")? {
        let name = call.required_string("name")?;
        chat.call(call.take("id").or(Some(&name.into())), name, call.take("args"));
        chat.rest(call, &[]);
    }
    if let Some(mut result) = part.object("function_response")? {
        let name = Json::from(result.required_string("name")?);
        let response = result.take("response");
        chat.result(
            result.take("id").or(Some(&name)),
            response.map(|response| output(response).to_text().into()).as_ref(),
            false,
        );
        chat.field("name", name);
        result.list("parts")?.for_each(|_| chat.attach(Json::object([("type", "file".into())])));
        chat.rest(result, &[]);
    }
    if let Some(program) = part.object("executable_code")? {
        chat.free_call(Some(&code), "code_execution", Some(&program.into_json(&["id"])));
    }
    if let Some(outcome) = part.take("code_execution_result") {
        chat.hosted_result(Some(&code), Some(outcome), false);
    }
    if let Some(call) = part.take("tool_call") {
        chat.free_call(
            call.get("id"),
            &call.get("tool_name").or(call.get("tool_type")).map(Json::to_text).unwrap_or_default(),
            call.get("args"),
        );
    }
    if let Some(result) = part.take("tool_response") {
        if result.get("response").is_none() {
            chat.withheld(part.path());
        }
        chat.hosted_result(result.get("id"), Some(result), false);
    }
    for media in ["inline_data", "file_data"].into_iter().filter_map(|key| part.take(key)) {
        chat.media(&media.get("mime_type").map(Json::to_text).unwrap_or_default());
    }
    chat.rest(part, &["thought_signature"]);
    Ok(())
}

/// A response must be an object, so a tool's plain output is wrapped in one.
fn output(response: &Json) -> &Json {
    match response {
        Json::Object(fields) => match &fields[..] {
            [(key, output)] if ["output", "result", "content"].contains(&key.as_str()) => output,
            _ => response,
        },
        _ => response,
    }
}

pub fn snake_cased(json: &Json) -> Json {
    let field = |(key, value): &(String, Json)| {
        let key = snake_case(key);
        let value = if DATA.contains(&key.as_str()) { value.clone() } else { snake_cased(value) };
        (key, value)
    };
    match json {
        Json::Array(items) => Json::Array(items.iter().map(snake_cased).collect()),
        Json::Object(fields) => Json::Object(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}
