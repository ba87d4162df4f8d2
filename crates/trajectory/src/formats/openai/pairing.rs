use std::collections::{HashMap, VecDeque};

use crate::model::Call;

/// The calls that have no result yet, by id. Calls without ids are answered in order.
#[derive(Default)]
pub struct OpenCalls(HashMap<Option<String>, VecDeque<OpenCall>>);

pub struct OpenCall {
    pub tool: String,
    /// Its place among parallel calls; `None` if it was made alone.
    pub place: Option<usize>,
}

impl OpenCalls {
    /// Adds one message's calls. An id that is used again means the newer call.
    pub fn add(&mut self, ids: Vec<Option<String>>, calls: &[Call]) {
        for id in &ids {
            self.0.remove(id);
        }
        for (place, (id, call)) in ids.into_iter().zip(calls).enumerate() {
            let place = (calls.len() > 1).then_some(place);
            self.0.entry(id).or_default().push_back(OpenCall { tool: call.name.clone(), place });
        }
    }

    pub fn answer(&mut self, id: &Option<String>) -> Option<OpenCall> {
        self.0.get_mut(id)?.pop_front()
    }
}
