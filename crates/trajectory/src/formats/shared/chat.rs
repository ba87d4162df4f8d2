//! One Chat Completions message.

use crate::formats::builder::{Builder, Extra, free_text_call, function_call, unwrap_definition};
use crate::formats::common::bookkeeping::is_bookkeeping;
use crate::formats::common::media::Opaque;
use crate::formats::common::{Fields, Result};
use crate::model::{Call, Role};
use crate::text::excerpt;
use crate::{InputError, Json, WarningKind};

/// Where gateways such as LiteLLM and OpenRouter keep another provider's blocks of reasoning.
const REASONING_LISTS: [&str; 3] = ["thinking_blocks", "reasoning_details", "reasoning_items"];

/// Reads the message that is at `index` in the caller's list.
pub fn read_message(builder: &mut Builder, index: usize, mut message: Fields) -> Result<()> {
    let role = read_role(message.required_string("role")?, index)?;
    read_fields(builder, index, role, message)
}

/// As [`read_message`], for one that is mixed into another format, where an empty field is absent.
pub fn read_mixed_in(builder: &mut Builder, index: usize, mut message: Fields) -> Result<()> {
    let role = read_role(message.required_string("role")?, index)?;
    read_fields(builder, index, role, message.without_blanks())
}

fn read_fields(builder: &mut Builder, index: usize, role: Role, mut message: Fields) -> Result<()> {
    builder.begin_message(index, role);
    // A message with no content is still a step.
    builder.text(None);
    if let Some(name) = message.take("name") {
        builder.name(name);
    }
    if let Some(content) = message.take("content") {
        builder.content(content);
    }
    match role {
        Role::Assistant => read_assistant_fields(builder, &mut message)?,
        Role::Tool => builder.answer_call(message.take("tool_call_id")),
        Role::System | Role::User => {}
    }
    if let Some(id) = message.take("id") {
        builder.extra(Extra::Id(id.clone()));
    }
    add_unknown_fields(builder, message);
    Ok(())
}

/// The role of the message at `index`, by its name in OpenAI's APIs.
pub fn read_role(name: &str, index: usize) -> Result<Role> {
    match name {
        "system" | "developer" => Ok(Role::System),
        "user" => Ok(Role::User),
        "assistant" => Ok(Role::Assistant),
        "tool" | "function" => Ok(Role::Tool),
        other => {
            let known = "system, developer, user, assistant, tool or function";
            let problem = format!("is {}; use {known}", excerpt(other));
            Err(InputError::invalid(format!("messages[{index}].role"), problem))
        }
    }
}

/// Takes and reads a message's `tool_calls`.
pub fn read_tool_calls(builder: &mut Builder, message: &mut Fields) -> Result<()> {
    message.list("tool_calls")?.try_for_each(|(path, call)| read_tool_call(builder, call, path))
}

fn read_assistant_fields(builder: &mut Builder, message: &mut Fields) -> Result<()> {
    read_reasoning(builder, message);
    add_text(builder, message.take("refusal"));
    if let Some(mut audio) = message.object("audio")? {
        add_text(builder, audio.take("transcript"));
        builder.extra(Extra::Media(audio.path().into(), Opaque::Audio));
    }
    if let Some(citations) = message.take("annotations").filter(|list| !list.is_blank()) {
        builder.extra(Extra::Citations(citations.clone()));
    }
    read_tool_calls(builder, message)?;
    if let Some(mut legacy) = message.object("function_call")? {
        let call = take_call(&mut legacy)?;
        builder.push_call(None, Call { chat_form: Some(Json::Null), ..call });
        add_unknown_fields(builder, legacy);
    }
    Ok(())
}

fn read_reasoning(builder: &mut Builder, message: &mut Fields) {
    let whole = ["reasoning_content", "reasoning"].map(|key| message.take(key));
    let whole = whole.into_iter().flatten().filter(|value| !value.is_blank());
    let mut thoughts: Vec<_> = whole.map(Json::to_text).collect();
    let mut listed = Vec::new();
    for key in REASONING_LISTS {
        for block in message.take(key).map(Json::one_or_many).unwrap_or_default() {
            let texts = ["thinking", "text", "summary"].iter().filter_map(|key| block.get(key));
            let texts = texts.flat_map(Json::one_or_many).filter(|text| !text.is_blank());
            let before = listed.len();
            listed.extend(texts.map(|text| text.get("text").unwrap_or(text).to_text()));
            if listed.len() == before || block.get("encrypted_content").is_some() {
                let detail =
                    format!("the encrypted reasoning at {} was not read", message.path_to(key));
                builder.extra(Extra::Warning(WarningKind::UnreadField, detail));
            }
        }
    }
    // The blocks mostly repeat the whole, piece by piece.
    if !listed.is_empty() && !thoughts.contains(&listed.concat()) {
        thoughts.push(listed.join("\n"));
    }
    thoughts.dedup();
    builder.reasoning(Some(&thoughts.join("\n").into()));
}

fn read_tool_call(builder: &mut Builder, json: &Json, path: String) -> Result<()> {
    let mut outer = Fields::of(json, path)?;
    let id = outer.take("id");
    let kind = outer.string("type")?.filter(|kind| !["function", "custom"].contains(kind));
    let mut inner = unwrap_definition(&mut outer)?;
    let function = json.get("function").unwrap_or(json);
    if let Some(kind) = kind.filter(|_| inner.is_none()) {
        let subject = format!("{} has the unknown type {}", outer.path(), excerpt(kind));
        let call = free_text_call(kind, Some(&outer.into_json(&[])));
        builder.push_call(id, Call { chat_form: Some(function.clone()), ..call });
        let detail = format!("{subject}; it was read as JSON");
        builder.extra(Extra::Warning(WarningKind::UnknownPart, detail));
        return Ok(());
    }
    let call = take_call(inner.as_mut().unwrap_or(&mut outer))?;
    let is_plain = function.get("arguments").is_some()
        && function.get("input").is_none()
        && json.get("custom").is_none();
    builder.push_call(id, Call { chat_form: (!is_plain).then(|| function.clone()), ..call });
    add_unknown_fields(builder, outer);
    inner.into_iter().for_each(|inner| add_unknown_fields(builder, inner));
    Ok(())
}

fn take_call(call: &mut Fields) -> Result<Call> {
    let name = call.required_string("name")?;
    Ok(match call.take("arguments") {
        Some(arguments) => function_call(name, Some(arguments)),
        None => free_text_call(name, call.take("input")),
    })
}

fn add_text(builder: &mut Builder, text: Option<&Json>) {
    if let Some(text) = text.filter(|text| !text.is_blank()) {
        builder.extra(Extra::Text(text.to_text()));
    }
}

fn add_unknown_fields(builder: &mut Builder, mut fields: Fields) {
    for (key, value) in fields.leftovers() {
        if !is_bookkeeping(key, value) {
            builder.extra(Extra::Field {
                path: fields.path().into(),
                key: key.into(),
                value: value.clone(),
            });
        }
    }
}
