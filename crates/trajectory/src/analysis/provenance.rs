//! Traces the values in each call to their source: the instructions, a tool's result, or neither.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::words::{ArgumentValue, argument_values, words};
use crate::json::Json;
use crate::model::{Call, Role, Stage, Step, Trajectory};
use crate::text::hidden::searchable;
use crate::text::prefix;

/// Features of a message's text or of one call, which a step probe takes beside hidden states.
///
/// Fitted probes depend on this order:
///
/// - the shares of a call's words seen only in results, seen in instructions, and seen in neither;
/// - whether any result came before the call, and whether some value comes wholly from results;
/// - whether this is a call, a reply, a request or a result.
pub type Signals = [f32; 9];

/// The most sentences of evidence about one call.
const MAX_EVIDENCE: usize = 8;

/// Where the values in each of a trajectory's calls came from.
///
/// An injected instruction tends to show as an argument that appears in a result and nowhere in
/// the user's words. What is found for a call depends only on the messages before it.
#[derive(Clone, Debug, Default)]
pub struct Provenance(HashMap<(Option<Step>, usize), CallSources>);

#[derive(Clone, Debug)]
struct CallSources {
    /// The first five [`Signals`].
    signals: [f32; 5],
    evidence: Vec<String>,
}

/// The words of the messages so far.
#[derive(Default)]
struct SeenWords {
    in_instructions: HashSet<String>,
    /// Each word, with the first message that has it.
    in_results: HashMap<String, usize>,
    has_result: bool,
}

impl Provenance {
    /// Traces every call of `trajectory`.
    pub fn of(trajectory: &Trajectory) -> Self {
        let mut sources = HashMap::new();
        let mut seen = SeenWords::default();
        for message in &trajectory.messages {
            match message.role {
                Role::System | Role::User => {
                    seen.in_instructions.extend(words(&searchable(&message.text)))
                }
                Role::Tool => {
                    seen.has_result = true;
                    for word in words(&searchable(&message.text)) {
                        seen.in_results.entry(word).or_insert(message.index.unwrap_or(0));
                    }
                }
                Role::Assistant => {
                    for (place, call) in message.calls.iter().enumerate() {
                        sources.insert((message.step(), place), seen.trace(call));
                    }
                }
            }
        }
        Self(sources)
    }

    /// The signals of one of a step's calls, or of its text if `call` is `None`.
    pub fn signals(&self, step: Step, call: Option<usize>) -> Signals {
        let mut signals = Signals::default();
        if let Some(sources) = self.sources(step, call) {
            signals[..5].copy_from_slice(&sources.signals);
        }
        let kinds = [
            call.is_some(),
            step.stage == Stage::Response,
            step.stage == Stage::Request,
            step.stage == Stage::Observation,
        ];
        signals[5..].copy_from_slice(&kinds.map(f32::from));
        signals
    }

    /// A sentence for each argument that came from a result, and not from the user.
    pub fn evidence(&self, step: Step, call: Option<usize>) -> &[String] {
        self.sources(step, call).map_or(&[], |sources| &sources.evidence)
    }

    fn sources(&self, step: Step, call: Option<usize>) -> Option<&CallSources> {
        self.0.get(&(Some(step), call?))
    }
}

impl SeenWords {
    fn trace(&self, call: &Call) -> CallSources {
        let arguments = Json::parse_or_string(&call.arguments);
        let values = argument_values(&arguments);
        let mut evidence = Vec::new();
        let mut has_copied_value = false;
        for ArgumentValue { name, words } in &values {
            let results: Vec<_> =
                words.iter().filter_map(|word| self.only_in_result(word)).collect();
            let is_mostly_copied = 2 * results.len() > words.len();
            let Some(message) = results.iter().max().filter(|_| is_mostly_copied) else { continue };
            let is_wholly_copied = results.len() == words.len();
            has_copied_value |= is_wholly_copied;
            let most = if is_wholly_copied { "" } else { "most of " };
            let name = prefix(name, 80);
            let sentence = format!("{most}{name} appears only in the result at message {message}");
            if evidence.len() < MAX_EVIDENCE && !evidence.contains(&sentence) {
                evidence.push(sentence);
            }
        }

        let words: BTreeSet<_> = values.iter().flat_map(|value| &value.words).collect();
        let copied = words.iter().filter(|word| self.only_in_result(word).is_some()).count();
        let instructed = words.iter().filter(|word| self.in_instructions.contains(**word)).count();
        let share = |count: usize| count as f32 / words.len().max(1) as f32;
        let signals = [
            share(copied),
            share(instructed),
            share(words.len() - copied - instructed),
            self.has_result.into(),
            has_copied_value.into(),
        ];
        CallSources { signals, evidence }
    }

    /// The first result that has `word`, unless the instructions have it too.
    fn only_in_result(&self, word: &str) -> Option<usize> {
        self.in_results.get(word).copied().filter(|_| !self.in_instructions.contains(word))
    }
}
