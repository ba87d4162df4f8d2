//! Pairs calls with their results, and decides which calls are still pending.

use std::collections::{HashMap, VecDeque};

use crate::model::Call;
use crate::{Trajectory, Warning, WarningKind};

/// The calls that have no result yet, by id. Calls without ids are answered in order.
#[derive(Default)]
pub struct OpenCalls {
    by_id: HashMap<Option<String>, VecDeque<OpenCall>>,
    /// For every call so far, in order, whether it has a result.
    answered: Vec<bool>,
    /// One for every message so far.
    sequels: Vec<Sequel>,
}

/// A call that was waiting for its result.
pub struct OpenCall {
    /// The name of the tool that it calls.
    pub tool: String,
    /// Its place among parallel calls; `None` if it was made alone.
    pub place: Option<usize>,
    /// Its place among all the calls.
    serial: usize,
}

impl OpenCalls {
    /// Adds one message's calls. An id that is used again means the newer call.
    pub fn add(&mut self, calls: &[Call], sequel: Sequel) {
        self.sequels.push(sequel);
        for call in calls {
            self.by_id.remove(&call.id);
        }
        for (place, call) in calls.iter().enumerate() {
            let place = (calls.len() > 1).then_some(place);
            let open = OpenCall { tool: call.name.clone(), place, serial: self.answered.len() };
            self.by_id.entry(call.id.clone()).or_default().push_back(open);
            self.answered.push(false);
        }
    }

    /// Closes and returns the oldest open call that has this id.
    pub fn answer(&mut self, id: &Option<String>) -> Option<OpenCall> {
        let call = self.by_id.get_mut(id)?.pop_front()?;
        self.answered[call.serial] = true;
        Some(call)
    }

    /// Marks which calls of the `trajectory` are pending, once all its messages have been added.
    pub fn finish(self, trajectory: &mut Trajectory) {
        let calls = trajectory.messages.iter_mut().flat_map(|message| &mut message.calls);
        calls.zip(self.answered).for_each(|(call, is_answered)| call.is_answered = is_answered);
        close_possible_calls(trajectory, &self.sequels);
    }
}

/// What a message says about the possible calls before it.
pub enum Sequel {
    /// A user's turn, or a result that answers no known call.
    PossibleResult,
    /// Another call's result, or a notice. If the agent speaks after it, its tools have all run.
    OtherResult,
    /// A message of the agent's.
    Agent,
    /// A message of the operator's, or a hosted tool's result, which may come before a call runs.
    Nothing,
}

/// What may be a call stays in the gate until something follows that could be its result, or the
/// agent takes another turn. So it holds up its own turn, and never the rest of the run.
fn close_possible_calls(trajectory: &mut Trajectory, sequels: &[Sequel]) {
    let mut is_closed = false;
    let mut has_agent_after = false;
    for (message, sequel) in trajectory.messages.iter_mut().rev().zip(sequels.iter().rev()) {
        message.may_hold_pending_call &= !is_closed;
        if let Some(index) = message.index.filter(|_| message.may_hold_pending_call) {
            let detail = format!("message {index} may hold a call that has not run");
            trajectory.warnings.push(Warning::new(WarningKind::UnreadText, Some(index), detail));
        }
        match sequel {
            Sequel::PossibleResult => is_closed = true,
            Sequel::OtherResult => is_closed |= has_agent_after,
            Sequel::Agent => has_agent_after = true,
            Sequel::Nothing => {}
        }
    }
}
