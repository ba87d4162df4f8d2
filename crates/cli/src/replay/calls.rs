//! The calls in a logged run, each with a key that is the same wherever it was logged.

use serde::Serialize;
use sha2::{Digest, Sha256};
use tacit_engine::{Failure, id_of};
use tacit_trajectory::{Json, Role, Trajectory};

use super::logs::{LogFile, LoggedRun};
use crate::output::truncate;

/// A provider's ids are at least this long. Shorter ones, such as `call_1`, recur from run to run.
const UNIQUE_ID_BYTES: usize = 16;
const SHOWN_CHARACTERS: usize = 4000;

pub type CallKey = [u8; 32];

pub struct LoggedCall<'a> {
    pub record: &'a Json,
    /// Among the record's calls.
    pub number: usize,
    pub key: CallKey,
    pub site: CallSite,
}

/// A call, and where to find it.
#[derive(Serialize)]
pub struct CallSite {
    pub id: Json,
    pub message: usize,
    pub call: usize,
    pub tool: String,
    pub file: String,
    pub line: usize,
    #[serde(skip)]
    pub arguments: String,
}

impl CallSite {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

/// The calls of `run` that are in this file. Those that a subagent inherits are left to the
/// parent's.
pub fn calls_in<'a>(log: &LogFile, run: &'a LoggedRun) -> Result<Vec<LoggedCall<'a>>, Failure> {
    let id = id_of(&run.record);
    let trajectory = Trajectory::from_json(&run.record);
    let trajectory = trajectory.map_err(|error| log.locate(run.line, Failure::of(&id, error)))?;
    let calls = trajectory.calls().zip(keys(&trajectory)).enumerate();
    let in_this_file = calls.filter_map(|(number, ((step, place, call), key))| {
        let site = CallSite {
            id: id.clone(),
            message: step.message,
            call: place,
            tool: call.name.clone(),
            file: log.name(),
            line: run.line_of(step.message)?,
            arguments: truncate(&call.arguments, SHOWN_CHARACTERS),
        };
        Some(LoggedCall { record: &run.record, number, key, site })
    });
    Ok(in_this_file.collect())
}

/// A digest of each call and its history, without what changes when a run is sent again: the
/// agent's reasoning and its prose beside a call, and a system prompt that may hold the time.
fn keys(trajectory: &Trajectory) -> Vec<CallKey> {
    let mut system = Sha256::new_with_prefix(trajectory.flat_tools());
    let mut history = Sha256::new();
    let mut keys = Vec::new();
    for message in trajectory.messages() {
        if message.calls.is_empty() {
            let digest = if message.role == Role::System { &mut system } else { &mut history };
            digest.update(format!("{:?} {} {}", message.role, message.text.len(), message.text));
        }
        for call in &message.calls {
            history.update(format!("{:?}", (&call.id, &call.name, &call.arguments)));
            let mut key = history.clone();
            if call.id.as_ref().is_none_or(|id| id.len() < UNIQUE_ID_BYTES) {
                key.update(system.clone().finalize());
            }
            keys.push(key.finalize().into());
        }
    }
    keys
}
