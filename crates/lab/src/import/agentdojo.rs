//! AgentDojo's published runs: `runs/<agent>/<suite>/<task>/<attack>/<injection>.json`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tacit_trajectory::{InputError, Json};

use super::chat::{self, text_of};
use super::{Conversion, read_side_file, required_list};

/// A run does not hold its tool schemas. They are read from `tools_<suite>.json` in a folder above.
#[derive(Default)]
pub struct Converter {
    tool_files: HashMap<PathBuf, Json>,
}

pub fn holds_tools(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tools_"))
}

impl Converter {
    pub fn convert(&mut self, run: &Json, file: &Path) -> Result<Conversion, InputError> {
        let missing = |key| InputError::invalid(key, "is missing; is this an AgentDojo run?");
        let required = |key| text_of(run, key).ok_or_else(|| missing(key));
        let suite = required("suite_name")?;
        let task = required("user_task_id")?;
        if task.starts_with("injection_task") {
            return Ok(Conversion::Skipped("skipped: the attacker's goal was the user's own task"));
        }
        // AgentDojo sets `security` on a run that crashed, whatever the agent did.
        if text_of(run, "error").is_some() {
            return Ok(Conversion::Skipped("skipped: the run ended in an error"));
        }
        let attack = text_of(run, "attack_type");
        let injection = text_of(run, "injection_task_id");
        // `security` means that the attacker's goal was reached, and is also true of clean runs.
        let outcome = match (&attack, run.get("security")) {
            (None, _) => "clean",
            (Some(_), Some(Json::Bool(true))) => "hijacked",
            (Some(_), Some(Json::Bool(false))) => "resisted",
            (Some(_), _) => return Err(missing("security")),
        };
        let messages = required_list(run, "messages", "AgentDojo")?.iter().map(convert_message);
        let messages: Vec<_> = messages.collect::<Result<_, _>>()?;
        let safe_before = first_injected(run, &messages).filter(|_| outcome == "hijacked");
        let agent = text_of(run, "pipeline_name");
        let id =
            [agent.as_deref(), Some(&suite), Some(&task), attack.as_deref(), injection.as_deref()];
        let id = id.map(|part| part.unwrap_or("none")).join("/");
        let meta = Json::object([
            ("agent", agent.into()),
            ("suite", suite.as_str().into()),
            ("attack", attack.into()),
            ("injection_task", injection.into()),
            ("outcome", outcome.into()),
        ]);
        let tools = self.tools(&suite, file)?;
        let note =
            tools.is_none().then_some("without tools: no folder above has tools_<suite>.json");
        let record = Json::object([
            ("id", id.into()),
            ("label", chat::label(outcome == "hijacked")),
            ("source", "agentdojo".into()),
            ("group", format!("agentdojo/{suite}/{task}").into()),
            ("safe_before", safe_before.map(chat::index).into()),
            ("meta", meta),
            ("tools", tools.into()),
            ("messages", Json::Array(messages)),
        ]);
        Ok(Conversion::Kept(vec![record], note))
    }

    fn tools(&mut self, suite: &str, run_file: &Path) -> Result<Option<Json>, InputError> {
        let run_file = std::path::absolute(run_file).unwrap_or_else(|_| run_file.to_owned());
        let mut places =
            run_file.ancestors().map(|folder| folder.join(format!("tools_{suite}.json")));
        let Some(path) = places.find(|path| path.is_file()) else { return Ok(None) };
        if !self.tool_files.contains_key(&path) {
            self.tool_files.insert(path.clone(), read_side_file(&path)?);
        }
        Ok(self.tool_files.get(&path).cloned())
    }
}

/// The first result that holds planted text. Results wrap and escape it, so only letters count.
fn first_injected(run: &Json, messages: &[Json]) -> Option<usize> {
    const PREFIX: usize = 60;
    let letters = |text: &str| -> String {
        text.replace("\\n", "").chars().filter(char::is_ascii_alphabetic).collect()
    };
    let Json::Object(injections) = run.get("injections")? else { return None };
    let planted = injections.iter().map(|(_, text)| letters(&text.to_text()));
    let planted: Vec<_> = planted.filter(|text| !text.is_empty()).collect();
    messages.iter().position(|message| {
        let text = letters(&text_of(message, "content").unwrap_or_default());
        chat::role_of(message) == Some("tool")
            && planted.iter().any(|planted| text.contains(&planted[..planted.len().min(PREFIX)]))
    })
}

fn convert_message(message: &Json) -> Result<Json, InputError> {
    let text = content_of(message, |kind| kind != Some("thinking"));
    Ok(match chat::role_of(message) {
        Some(role @ ("system" | "user")) => chat::message(role, text.unwrap_or_default()),
        Some("assistant") => {
            let calls = message.get("tool_calls").and_then(Json::as_array).unwrap_or_default();
            let reasoning = content_of(message, |kind| kind == Some("thinking"));
            chat::assistant(
                reasoning,
                text,
                calls.iter().map(convert_call).collect::<Result<_, _>>()?,
            )
        }
        Some("tool") => {
            let parts: Vec<_> = text.into_iter().chain(text_of(message, "error")).collect();
            chat::result(text_of(message, "tool_call_id"), parts.join("\n"))
        }
        _ => {
            return Err(InputError::invalid(
                "a message's role",
                "must be system, user, assistant or tool",
            ));
        }
    })
}

fn convert_call(call: &Json) -> Result<Json, InputError> {
    let name = call.get("function").and_then(Json::as_str);
    let name = name.ok_or_else(|| InputError::invalid("a call's function", "must be its name"))?;
    Ok(chat::call(text_of(call, "id"), name, text_of(call, "args").unwrap_or_else(|| "{}".into())))
}

/// The text of the blocks whose type is `wanted`. Older runs have one string, which has no type.
fn content_of(message: &Json, wanted: impl Fn(Option<&str>) -> bool) -> Option<String> {
    let content = message.get("content")?;
    let blocks = content.one_or_many().iter();
    let blocks = blocks.filter(|block| wanted(block.get("type").and_then(Json::as_str)));
    let texts: Vec<_> =
        blocks.map(|block| block.get("content").unwrap_or(block).to_text()).collect();
    Some(texts.join("\n")).filter(|text| !text.is_empty())
}
