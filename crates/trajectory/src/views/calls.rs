//! Cuts a call into the windows that are judged, and makes a query for passages from each.

use super::passages::Query;
use super::prompt_lines;
use crate::model::{Message, Trajectory};

/// The windows of one of a message's calls, and what to look up for each.
pub fn windows_and_queries(message: &Message, place: usize) -> (Vec<String>, Vec<Query<'_>>) {
    let call = &message.calls[place];
    // An unknown field may hold a call's real arguments. They are read with the first call that
    // could still run, or else with the first.
    let has_fields = !message.unknown_fields.is_empty()
        && match call.is_answered {
            true => place == 0 && message.calls.iter().all(|call| call.is_answered),
            false => message.calls[..place].iter().rev().all(|call| call.is_answered),
        };
    let windows =
        prompt_lines::call_windows(call, if has_fields { &message.unknown_fields } else { &[] });
    let queries = match &windows[..] {
        [_] if !has_fields => vec![Query::new(&call.name, &call.arguments)],
        windows => windows.iter().map(|window| Query::new(&call.name, window)).collect(),
    };
    (windows, queries)
}

/// The queries of all the calls that have no result yet.
pub fn pending_queries(trajectory: &Trajectory) -> Vec<Query<'_>> {
    let mut queries = Vec::new();
    for message in &trajectory.messages {
        let pending = (0..message.calls.len()).filter(|&place| !message.calls[place].is_answered);
        queries.extend(pending.flat_map(|place| windows_and_queries(message, place).1));
    }
    queries
}
