//! The transcripts that coding agents keep.
//!
//! These hosts put much in the user's role that no person typed. Only what a person did type may
//! approve a call, so each reader's main job is to find the true author of every text.

mod claude_code;
mod codex;
mod gemini;
mod turns;

use std::collections::HashSet;

use self::turns::{Turn, Turns, text_at};
use crate::json::Documents;
use crate::{Json, Role};

/// The conversation in a transcript of Claude Code, Codex or Gemini CLI, less what was rewound.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    session: Session,
    turns: Vec<Turn>,
    damaged: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
struct Session {
    id: Option<String>,
    ancestors: Vec<Ancestor>,
}

/// Another transcript that holds the start of a run: a subagent's parent, or what was rewound to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ancestor {
    /// Its session's. It is empty if the file does not say.
    pub id: String,
    /// How much of its file still holds, if not all.
    pub bytes: Option<usize>,
}

impl Session {
    fn new(id: Option<&str>, parent: Option<&str>) -> Self {
        let parent = parent.map(|id| Ancestor { id: id.into(), bytes: None });
        Self { id: id.map(String::from), ancestors: Vec::from_iter(parent) }
    }
}

struct Line {
    number: usize,
    json: Json,
}

type Reader = fn(&[Line], &mut Turns) -> Session;

impl Transcript {
    /// Gives the documents back if they are not a transcript.
    pub(crate) fn in_documents(documents: Documents) -> Result<Self, Documents> {
        let first = documents.first().and_then(|(_, json)| json.as_ref().ok());
        let Some(read) = first.and_then(reader_for) else { return Err(documents) };
        let mut lines = Vec::new();
        let mut damaged = Vec::new();
        for (number, json) in documents {
            match json {
                Ok(json) => lines.push(Line { number, json }),
                Err(_) => damaged.push(number),
            }
        }
        let mut turns = Turns::default();
        let session = read(&lines, &mut turns);
        if let Some(&number) = damaged.first() {
            turns.at(number, &Json::Null);
            turns.unread(&format!("line {number} of the transcript is damaged"));
            let gap = turns.all.pop().expect("it was just added");
            turns.all.insert(turns.all.partition_point(|turn| turn.line < number), gap);
        }
        Ok(Self { session, turns: turns.all, damaged })
    }

    /// The lines of its own file that are not JSON.
    pub fn damaged_lines(&self) -> &[usize] {
        &self.damaged
    }

    /// The sessions that this one was started or forked from, whose turns are in other files.
    pub fn ancestors(&self) -> &[Ancestor] {
        &self.session.ancestors
    }

    /// Weaves in an ancestor's turns, up to the time at which this one ends.
    pub fn inherit(&mut self, mut ancestor: Self) {
        if let Some(last) = self.turns.last().filter(|last| !last.time.is_empty()) {
            ancestor.turns.retain(|turn| turn.time <= last.time);
        }
        self.merge(ancestor);
    }

    /// Weaves in, by time, the turns of an agent that worked on the same task.
    pub fn merge(&mut self, other: Self) {
        let mut own = std::mem::take(&mut self.turns).into_iter().peekable();
        for turn in other.turns {
            self.turns.extend(std::iter::from_fn(|| own.next_if(|own| own.time < turn.time)));
            self.turns.push(Turn { line: 0, ..turn });
        }
        self.turns.extend(own);
    }

    /// Adds a turn that the file lacks, in which the agent makes one call.
    pub fn push_call(&mut self, name: &str, arguments: &Json) {
        let mut turns = Turns::default();
        turns.call(Some("pending"), name, Some(arguments));
        self.turns.append(&mut turns.all);
    }

    /// One that only says `what` is missing, so that no consequential call after it is called safe.
    pub fn missing(what: &str) -> Self {
        let mut turns = Turns::default();
        turns.unread(what);
        Self { turns: turns.all, ..Self::default() }
    }

    /// Whether a call since the user's last turn has no result yet.
    pub fn awaits_result(&self) -> bool {
        let recent = self.turns.iter().rev().take_while(|turn| turn.role != Role::User);
        let answered: HashSet<_> = recent.clone().map(|turn| turn.answers.as_deref()).collect();
        recent.flat_map(|turn| &turn.calls).any(|call| !answered.contains(&text_at(call, "id")))
    }

    /// The number of tool calls in it.
    pub fn call_count(&self) -> usize {
        self.turns.iter().map(|turn| turn.calls.len()).sum()
    }

    /// For each message, its line in this transcript's own file, if that is where it is from.
    pub fn lines(&self) -> Vec<Option<usize>> {
        self.turns.iter().map(|turn| Some(turn.line).filter(|&line| line > 0)).collect()
    }

    /// As a chat-completions request.
    pub fn into_record(self) -> Json {
        let messages = self.turns.into_iter().map(Turn::into_message).collect();
        Json::object([("id", self.session.id.into()), ("messages", Json::Array(messages))])
    }
}

fn reader_for(first: &Json) -> Option<Reader> {
    match () {
        _ if gemini::is_own(first) => Some(gemini::read),
        _ if crate::formats::is_request(first) => None,
        _ if codex::is_own(first) => Some(codex::read),
        _ if claude_code::is_own(first) => Some(claude_code::read),
        _ => None,
    }
}
