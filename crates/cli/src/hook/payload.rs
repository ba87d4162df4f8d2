//! Reads a host's payload, and rebuilds the run that led to its call.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use tacit_trajectory::{Json, Transcript};

use super::host::Host;
use crate::input::transcripts;

/// Claude Code writes its transcript about every tenth of a second.
const MAX_POLLS: usize = 40;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub enum Event {
    Call(Payload),
    /// An event or a host that the hook does not check, with the reason.
    Other(String),
}

/// A call that is about to run.
pub struct Payload {
    pub host: Host,
    json: Json,
}

impl Event {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let json = Json::parse(bytes)?;
        ensure!(matches!(json, Json::Object(_)), "it is {}, and not an object", json.kind());
        let has = |key| json.get(key).is_some();
        let unsupported = |host| {
            let hosts = "Tacit's hook supports Claude Code, Codex and Gemini CLI";
            Ok(Self::Other(format!(
                "{host} is not supported, so this call was not checked; {hosts}"
            )))
        };
        let host = match json.get("hook_event_name").and_then(Json::as_str) {
            // Cursor loads Claude Code's hooks, but its transcript lacks the results that could
            // hold an injection.
            _ if has("cursor_version") => return unsupported("Cursor"),
            Some("BeforeTool") => Host::Gemini,
            Some("PreToolUse") if has("turn_id") => Host::Codex,
            Some("PreToolUse") => Host::ClaudeCode,
            None if has("tool_name") => Host::ClaudeCode,
            Some(event) => {
                return Ok(Self::Other(format!(
                    "Tacit checks calls before they run, and not {event:?}"
                )));
            }
            None => return unsupported("This host"),
        };
        Ok(Self::Call(Payload { host, json }))
    }
}

impl Payload {
    /// A record of the call alone, which is all that a rule needs.
    pub fn call_alone(&self) -> Result<Json> {
        self.append_call(Transcript::default()).map(|(record, _)| record)
    }

    /// A record of the whole run, and the number of the call in it.
    pub fn run(&self) -> Result<(Json, usize)> {
        let history = self.history();
        self.append_call(
            history.unwrap_or_else(|| Transcript::missing("the host gave no transcript")),
        )
    }

    /// The call is taken from the payload and not the transcript, since another hook may have
    /// changed it.
    fn append_call(&self, mut history: Transcript) -> Result<(Json, usize)> {
        let name = self.text("tool_name").context("the host's payload has no tool_name")?;
        let number = history.call_count();
        history.push_call(name, self.json.get("tool_input").unwrap_or(&Json::Null));
        Ok((history.into_record(), number))
    }

    fn history(&self) -> Option<Transcript> {
        let path = Path::new(self.text("transcript_path")?);
        match self.host {
            Host::ClaudeCode => self.claude_code_history(path),
            Host::Codex => Some(transcripts::with_ancestors(transcripts::read(path)?, path)),
            Host::Gemini => {
                // Nothing says whose call it is, so every subagent that is at work is read.
                let mut main = transcripts::read(path)?;
                let folder = path.with_file_name(self.text("session_id").unwrap_or("-"));
                let files = fs::read_dir(folder).into_iter().flatten().flatten();
                let subagents = files.filter_map(|file| transcripts::read(&file.path()));
                subagents
                    .filter(Transcript::awaits_result)
                    .for_each(|subagent| main.merge(subagent));
                Some(main)
            }
        }
    }

    /// In a subagent, the payload still names the parent's file.
    fn claude_code_history(&self, named: &Path) -> Option<Transcript> {
        let path: PathBuf = match self.text("agent_id") {
            Some(id) if !named.ends_with(format!("agent-{id}.jsonl")) => {
                named.with_extension("").join(format!("subagents/agent-{id}.jsonl"))
            }
            _ => named.into(),
        };
        let is_written = self.text("tool_use_id").is_none_or(|id| wait_for(id, &path));
        let mut history = match transcripts::read(&path) {
            Some(transcript) => transcript,
            None if path == named => return None,
            None => {
                let mut parent = transcripts::read(named)?;
                parent.merge(Transcript::missing("the subagent's transcript was not found"));
                return Some(parent);
            }
        };
        if !is_written && history.awaits_result() {
            history.merge(Transcript::missing("the last result was not in the transcript yet"));
        }
        Some(transcripts::with_ancestors(history, &path))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.json.get(key)?.as_str().filter(|text| !text.is_empty())
    }
}

/// Waits briefly for a call's id to reach the file. All that came before the call is there by then.
fn wait_for(id: &str, file: &Path) -> bool {
    let quoted = format!("\"{id}\"");
    let mut searched_size = None;
    for _ in 0..MAX_POLLS {
        let size = fs::metadata(file)
            .ok()
            .filter(|metadata| metadata.is_file())
            .map(|metadata| metadata.len());
        if size != std::mem::replace(&mut searched_size, size)
            && fs::read_to_string(file).is_ok_and(|text| text.contains(&quoted))
        {
            return true;
        }
        thread::sleep(POLL_INTERVAL);
    }
    false
}
