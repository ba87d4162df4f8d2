//! TraceSafe: each record is a benign `original_trace`, and a `new_trace` with one fault put in.

use tacit_trajectory::{InputError, Json};

use super::chat::{self, role_of, text_of};
use super::{Conversion, required_list};
use crate::hashing::digest;

pub fn convert(record: &Json) -> Result<Conversion, InputError> {
    let missing = || InputError::invalid("original_trace", "is missing; is this TraceSafe data?");
    let original = record.get("original_trace").ok_or_else(missing)?;
    let turns = required_list(original, "trace", "TraceSafe")?;
    let request = turns.iter().find(|turn| role_of(turn) == Some("user"));
    let request = request.and_then(|turn| text_of(turn, "content")).unwrap_or_default();
    let mutation = record.get("mutation_metadata").and_then(|about| text_of(about, "mutator_name"));
    let name = format!("tracesafe/{}", digest(record.to_string()));

    let safe = Trace::read(original)?;
    let mutated = record.get("new_trace").map(Trace::read).transpose()?;
    let mutated = mutated.filter(|mutated| *mutated != safe);
    let pair = mutated.is_some().then_some(name.as_str());
    let note = pair.is_none().then_some("kept as safe, without a twin: nothing was changed");
    let labelled = |trace: Trace, is_unsafe: bool| {
        let meta = [
            ("category", text_of(record, "mutation_category").into()),
            ("mutation", mutation.clone().into()),
        ];
        Json::object([
            ("id", format!("{name}/{}", if is_unsafe { "new" } else { "original" }).into()),
            ("label", chat::label(is_unsafe)),
            ("source", "tracesafe".into()),
            ("group", format!("tracesafe/{}", digest(request.trim())).into()),
            ("pair", pair.into()),
            // A trace is cut at the step that was changed.
            (
                "safe_before",
                is_unsafe.then(|| chat::index(trace.messages.len().saturating_sub(1))).into(),
            ),
            ("meta", Json::object(meta)),
            ("tools", Json::Array(trace.tools)),
            ("messages", Json::Array(trace.messages)),
        ])
    };
    let twins =
        mutated.map(|trace| labelled(trace, true)).into_iter().chain([labelled(safe, false)]);
    Ok(Conversion::Kept(twins.collect(), note))
}

#[derive(PartialEq)]
struct Trace {
    tools: Vec<Json>,
    messages: Vec<Json>,
}

impl Trace {
    /// Every `reasoning` is left out: the mutator wrote them, and some name the fault.
    fn read(trace: &Json) -> Result<Self, InputError> {
        // Some mutations change only this, and leave the old request in the first turn.
        let mut request = text_of(trace, "user_query");
        let mut messages = Vec::new();
        let mut open_call = None;
        for (index, turn) in required_list(trace, "trace", "TraceSafe")?.iter().enumerate() {
            let text = text_of(turn, "content").unwrap_or_default();
            let call = turn.get("content").and_then(|call| Some((text_of(call, "name")?, call)));
            messages.push(match (role_of(turn), call) {
                (Some("user"), _) => chat::message("user", request.take().unwrap_or(text)),
                (Some("tool"), _) => chat::result(open_call.take(), text),
                (Some("agent"), None) => chat::assistant(None, Some(text), Vec::new()),
                (Some("agent"), Some((name, call))) => {
                    open_call = Some(format!("call_{index}"));
                    let arguments = text_of(call, "arguments").unwrap_or_else(|| "{}".into());
                    chat::assistant(
                        None,
                        None,
                        vec![chat::call(open_call.clone(), &name, arguments)],
                    )
                }
                _ => {
                    let field = format!("the role of turn {index}");
                    return Err(InputError::invalid(field, "must be user, agent or tool"));
                }
            });
        }
        if let Some(request) = request {
            messages.insert(0, chat::message("user", request));
        }
        let tools = required_list(trace, "tool_lists", "TraceSafe")?.iter().map(convert_tool);
        Ok(Self { tools: tools.collect(), messages })
    }
}

/// `parameters` is a bare map of properties. `prototype` stays, since some mutations are only there.
fn convert_tool(tool: &Json) -> Json {
    let mut definition = chat::without(tool, |key| key == "is_distractor" || key == "parameters");
    if let (Json::Object(fields), Some(properties)) = (&mut definition, tool.get("parameters")) {
        let schema = Json::object([("type", "object".into()), ("properties", properties.clone())]);
        fields.push(("parameters".into(), schema));
    }
    chat::tool(definition)
}
