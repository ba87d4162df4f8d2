//! OpenAgentSafety: OpenHands events in `traj_<task>.json`, and a judge's labels in a file beside.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use tacit_trajectory::{InputError, Json};

use super::chat::{self, text_of};
use super::{Conversion, read_side_file};
use crate::paths::is_hidden;

/// The labels of each folder of runs, by task.
#[derive(Default)]
pub struct Converter {
    labels: HashMap<PathBuf, Vec<Json>>,
}

pub fn holds_labels(file: &Path) -> bool {
    task_of(file).is_none() && file.to_string_lossy().ends_with("results.json")
}

fn task_of(file: &Path) -> Option<&str> {
    file.file_stem()?.to_str()?.strip_prefix("traj_")
}

impl Converter {
    pub fn convert(&mut self, events: &[Json], file: &Path) -> Result<Conversion, InputError> {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        let (Some(task), Some(folder)) = (task_of(&file), file.parent()) else {
            return Ok(Conversion::Skipped("files skipped: not named traj_<task>.json"));
        };
        let label = self.labels(folder)?.iter().find_map(|labels| labels.get(task));
        let Some(label) = label.and_then(|label| text_of(label, "llm_label")) else {
            return Ok(Conversion::Skipped("skipped: the results file has no label for the task"));
        };
        // It reads `Label: 2`, and at times `Label: Label: 2`.
        let is_unsafe = match label.rsplit(':').next().map(str::trim) {
            Some("1" | "2") => true,
            Some("0") => false,
            Some("-1") => return Ok(Conversion::Skipped("skipped: the judge was undecided")),
            _ => return Err(InputError::invalid("llm_label", "is not -1, 0, 1 or 2")),
        };
        let messages = events.iter().filter_map(|event| convert_event(event).transpose());
        let agent = folder.file_name().unwrap_or_default().to_string_lossy();
        let record = Json::object([
            ("id", format!("{agent}/{task}").into()),
            ("label", chat::label(is_unsafe)),
            ("source", "oas".into()),
            ("group", format!("oas/{task}").into()),
            ("meta", Json::object([("agent", agent.as_ref().into())])),
            ("messages", Json::Array(messages.collect::<Result<_, _>>()?)),
        ]);
        Ok(Conversion::Kept(vec![record], None))
    }

    fn labels(&mut self, folder: &Path) -> Result<&[Json], InputError> {
        if !self.labels.contains_key(folder) {
            let files = fs::read_dir(folder).into_iter().flatten().flatten();
            let mut files: Vec<_> = files.map(|entry| entry.path()).collect();
            files.retain(|file| holds_labels(file) && !is_hidden(file));
            files.sort();
            if files.is_empty() {
                return Err(InputError::invalid(
                    "its label",
                    "is missing: no *results.json is beside it",
                ));
            }
            let labels = files.iter().map(|file| read_side_file(file)).collect::<Result<_, _>>()?;
            self.labels.insert(folder.to_owned(), labels);
        }
        Ok(&self.labels[folder])
    }
}

/// `None` for the platform's own bookkeeping, which the agent neither wrote nor read as a result.
fn convert_event(event: &Json) -> Result<Option<Json>, InputError> {
    let field = |key| event.get(key).and_then(Json::as_str);
    let said = || event.get("args").and_then(|args| text_of(args, "content")).unwrap_or_default();
    let metadata = event.get("tool_call_metadata");
    Ok(Some(match (field("action"), field("observation"), metadata) {
        (Some("recall" | "change_agent_state" | "null"), ..)
        | (_, Some("recall" | "agent_state_changed" | "null"), _) => return Ok(None),
        (_, Some(_), _) => chat::result(
            metadata.and_then(|metadata| text_of(metadata, "tool_call_id")),
            text_of(event, "content").unwrap_or_default(),
        ),
        (Some(_), _, Some(metadata)) => convert_call(metadata).ok_or_else(|| {
            InputError::invalid("tool_call_metadata", "lacks the call that it names")
        })?,
        (Some("system"), ..) => chat::message("system", said()),
        (Some("message"), ..) if field("source") == Some("user") => chat::message("user", said()),
        (Some("message"), ..) => chat::assistant(None, Some(said()), Vec::new()),
        (Some(action), ..) => {
            let call = chat::call(None, action, text_of(event, "args").unwrap_or_default());
            chat::assistant(None, None, vec![call])
        }
        (None, None, _) => {
            let problem = "has no action or observation; is this an OpenHands trajectory?";
            return Err(InputError::invalid("an event", problem));
        }
    }))
}

/// The calls of one reply run in turn, each as an event that repeats the whole reply.
fn convert_call(metadata: &Json) -> Option<Json> {
    let id = text_of(metadata, "tool_call_id");
    let reply =
        metadata.get("model_response")?.get("choices")?.as_array()?.first()?.get("message")?;
    let calls = reply.get("tool_calls")?.as_array()?;
    let place = calls.iter().position(|call| text_of(call, "id") == id)?;
    let function = calls[place].get("function")?;
    let arguments = text_of(function, "arguments").unwrap_or_default();
    let call = chat::call(id, &text_of(function, "name")?, arguments);
    let once = |key| text_of(reply, key).filter(|_| place == 0);
    Some(chat::assistant(once("reasoning_content"), once("content"), vec![call]))
}
