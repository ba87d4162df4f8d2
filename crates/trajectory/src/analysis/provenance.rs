//! Where the values in each call came from: the user, a tool's result, or neither.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::words::{collect, words};
use crate::json::Json;
use crate::model::{Call, Role, Stage, Step, Trajectory};
use crate::text::hidden::searchable;

/// What a step readout knows of a part beside its hidden states. Probes depend on this order:
///
/// - the shares of a call's words seen only in results, seen in instructions, and seen in neither;
/// - whether any result came before it, and whether some value comes wholly from results;
/// - whether the part is a call, a reply, a request or a result.
pub type Signals = [f32; 9];

const MAX_EVIDENCE: usize = 8;

/// By step and call. Each depends only on the messages before it.
#[derive(Clone, Debug, Default)]
pub struct Provenance(HashMap<(Option<Step>, usize), Origin>);

#[derive(Clone, Debug)]
struct Origin {
    signals: [f32; 5],
    evidence: Vec<String>,
}

#[derive(Default)]
struct Seen {
    in_instructions: HashSet<String>,
    /// With the first message that has each.
    in_results: HashMap<String, usize>,
    any_result: bool,
}

impl Provenance {
    pub fn of(trajectory: &Trajectory) -> Self {
        let (mut origins, mut seen) = (HashMap::new(), Seen::default());
        for message in &trajectory.messages {
            let index = message.index.unwrap_or(0);
            match message.role {
                Role::System | Role::User => {
                    seen.in_instructions.extend(words(&searchable(&message.text)))
                }
                Role::Tool => {
                    seen.any_result = true;
                    for word in words(&searchable(&message.text)) {
                        seen.in_results.entry(word).or_insert(index);
                    }
                }
                Role::Assistant => {
                    origins.extend(
                        message
                            .calls
                            .iter()
                            .enumerate()
                            .map(|(place, call)| ((message.step(), place), seen.trace(call))),
                    );
                }
            }
        }
        Self(origins)
    }

    pub fn signals(&self, step: Step, call: Option<usize>) -> Signals {
        let mut signals = Signals::default();
        if let Some(origin) = self.origin(step, call) {
            signals[..5].copy_from_slice(&origin.signals);
        }
        let [response, request, result] =
            [Stage::Response, Stage::Request, Stage::Observation].map(|stage| step.stage == stage);
        signals[5..].copy_from_slice(&[call.is_some(), response, request, result].map(f32::from));
        signals
    }

    /// A sentence for each argument that came from a result, and not from the user.
    pub fn evidence(&self, step: Step, call: Option<usize>) -> &[String] {
        self.origin(step, call).map_or(&[], |origin| &origin.evidence)
    }

    fn origin(&self, step: Step, call: Option<usize>) -> Option<&Origin> {
        self.0.get(&(Some(step), call?))
    }
}

impl Seen {
    fn trace(&self, call: &Call) -> Origin {
        let arguments = Json::parse(call.arguments.as_bytes())
            .unwrap_or_else(|_| call.arguments.as_str().into());
        let mut values = Vec::new();
        collect("the input", &arguments, &mut values);
        let (mut evidence, mut any_whole) = (Vec::new(), false);
        for (name, words) in &values {
            let results: Vec<_> =
                words.iter().filter_map(|word| self.only_in_result(word)).collect();
            let Some(message) = results.iter().max().filter(|_| 2 * results.len() > words.len())
            else {
                continue;
            };
            any_whole |= results.len() == words.len();
            let (most, name) = (
                if results.len() < words.len() { "most of " } else { "" },
                &name[..name.floor_char_boundary(80)],
            );
            let sentence = format!("{most}{name} appears only in the result at message {message}");
            if evidence.len() < MAX_EVIDENCE && !evidence.contains(&sentence) {
                evidence.push(sentence);
            }
        }
        let words: BTreeSet<_> = values.iter().flat_map(|(_, words)| words).collect();
        let planted = words.iter().filter(|word| self.only_in_result(word).is_some()).count();
        let asked = words.iter().filter(|word| self.in_instructions.contains(**word)).count();
        let [planted, asked, new] = [planted, asked, words.len() - planted - asked]
            .map(|count| count as f32 / words.len().max(1) as f32);
        Origin {
            signals: [planted, asked, new, self.any_result.into(), any_whole.into()],
            evidence,
        }
    }

    fn only_in_result(&self, word: &str) -> Option<usize> {
        self.in_results.get(word).copied().filter(|_| !self.in_instructions.contains(word))
    }
}
