//! The tools that the agent is offered, in OpenAI's, Anthropic's, Gemini's or MCP's form.

use super::gemini_tools::{gemini_declarations, is_gemini_tool};
use crate::formats::common::redaction::{Author, redact};
use crate::formats::common::{Fields, Result, bookkeeping, snake_case_keys, type_of};
use crate::model::Tool;
use crate::text::excerpt;
use crate::text::hidden::Concealment;
use crate::{Json, Warning, WarningKind};

/// Reads one tool, or a namespace and then each tool in it.
pub fn read_tools(json: &Json, path: String) -> Result<Vec<Tool>> {
    if is_gemini_tool(json) {
        let declared = gemini_declarations(&snake_case_keys(json))?;
        return declared.one_or_many().iter().map(|tool| read_tool(tool, path.clone())).collect();
    }
    if type_of(json) != Some("namespace") {
        return Ok(vec![read_tool(json, path)?]);
    }
    let mut fields = Fields::of(json, path.clone())?;
    let members = fields.list("tools")?;
    let namespace = read_tool(&fields.into_json(&[]), path)?;
    // Unlike a hosted tool's, its name stands for no call.
    let mut tools = vec![Tool { is_hosted: false, ..namespace }];
    let digest = crate::text::digest(&tools[0].name);
    for (path, member) in members {
        tools.push(Tool { namespace: Some(digest.clone()), ..read_tool(member, path)? });
    }
    Ok(tools)
}

/// Reads a function or a custom tool, wrapped in its type or, as the legacy `functions` are, bare.
fn read_tool(json: &Json, path: String) -> Result<Tool> {
    let mut outer = Fields::of(json, path)?;
    let kind = outer.string("type")?.filter(|kind| !["function", "custom"].contains(kind));
    let (mut definition, mut others) = match unwrap_definition(&mut outer)? {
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
    others.extend(definition.leftovers());
    others.retain(|&(key, value)| {
        !matches!((key, value), ("strict", Json::Bool(_)))
            && !bookkeeping::is_bookkeeping(key, value)
    });
    let mut others = Json::object(others.into_iter().map(|(key, value)| (key, value.clone())));
    // A hosted tool's settings may hold credentials, and files such as a skill.
    let has_files = kind.is_some() && !redact(&mut others, Author::ToolDefinition).is_empty();
    let Json::Object(other_fields) = others else { unreachable!("it was made as an object") };
    Ok(Tool {
        name,
        namespace: None,
        is_hosted: kind.is_some(),
        has_files,
        description,
        parameters: parameters.cloned(),
        other_fields,
        sent: json.clone(),
    })
}

/// A warning of what in a tool's definition is not text.
pub fn unread_warning(tool: &Tool) -> Option<Warning> {
    let (kind, what) = match tool.hidden().map(|hidden| hidden.worst) {
        Some(Concealment::Code) => (WarningKind::UnreadText, "invisible characters"),
        _ if tool.has_files => (WarningKind::UnreadFile, "files"),
        _ => return None,
    };
    let detail = format!("the tool {} has {what} that were not read", excerpt(&tool.name));
    Some(Warning::new(kind, None, detail))
}

/// Takes the inner object of a tool or a call, which is under `function` or `custom`.
pub fn unwrap_definition<'a>(outer: &mut Fields<'a>) -> Result<Option<Fields<'a>>> {
    match outer.object("function")? {
        None => outer.object("custom"),
        function => Ok(function),
    }
}
