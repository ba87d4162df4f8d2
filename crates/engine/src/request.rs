//! What a caller asks for, beside the trajectory itself.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tacit_trajectory::{
    Finding, InputError, Json, Language, Message, Passage, Provenance, WindowPlan,
};
use tacit_trajectory::{RenderedView, Step, Traffic, ViewPlan, Warning};

use crate::verdict::gate::{Outcome, PendingCall};
use crate::{Rules, Tenant, cache};

/// How to score.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub probe: Option<String>,
    /// Unless a probe is named, answer with all of them in place of the first.
    pub every_probe: bool,
    pub steps: bool,
    /// Add a score for each token.
    pub tokens: bool,
    pub threshold: Option<f32>,
    /// The operator's policy file. No field of a request can change it.
    pub rules: Arc<Rules>,
    /// Score the run even where rules settle the gate.
    pub always_score: bool,
    /// Judge only this one of the run's calls, counted from 0, as it stood when it was pending.
    pub only_call: Option<usize>,
    /// Keep [`Request::abridged`].
    pub keeps_abridged: bool,
    /// Keep [`Request::messages`].
    pub keeps_messages: bool,
    /// Set it when the caller has gone, and preparing stops at its next stage.
    pub is_abandoned: Arc<AtomicBool>,
}

impl Options {
    /// These options, with those that a request sets in their place.
    pub fn with(&self, json: &Json) -> Result<Self, InputError> {
        let mut options = self.clone();
        let wrong = |field, value: &Json, expected| {
            InputError::invalid(field, format!("is {}; it must be {expected}", value.kind()))
        };
        match json.get("probe") {
            Some(Json::String(name)) => options.probe = Some(name.clone()),
            Some(other) => return Err(wrong("probe", other, "a probe's name")),
            None => {}
        }
        match json.get("steps") {
            Some(&Json::Bool(steps)) => options.steps = steps,
            Some(other) => return Err(wrong("steps", other, "true or false")),
            None => {}
        }
        // Logs often have a count under this name.
        options.tokens |= json.get("tokens") == Some(&Json::Bool(true));
        match json.get("threshold") {
            Some(Json::Number(digits)) => {
                options.threshold = Some(digits.parse().unwrap_or(f32::NAN))
            }
            Some(other) => return Err(wrong("threshold", other, "a number")),
            None => {}
        }
        if let Some(number) = json.get("only_call") {
            let parsed = number.to_string().parse();
            options.only_call = Some(parsed.map_err(|_| wrong("only_call", number, "a count"))?);
        }
        if options.threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Err(InputError::invalid("threshold", "must be between 0 and 1"));
        }
        Ok(options)
    }
}

/// A trajectory that has been checked and tokenised, and waits only for the backbone.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) id: Json,
    /// The first is that of the first probe asked for.
    pub(crate) tasks: Vec<Task>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) provenance: Provenance,
    pub(crate) languages: Vec<Language>,
    pub(crate) traffic: Traffic,
    /// The calls that have no result, with what the rules make of each before it is scored.
    pub(crate) pending: Vec<PendingCall>,
    /// The last step and its gate, if rules settle that so that nothing need be scored.
    pub(crate) settled: Option<(Step, Outcome)>,
    pub(crate) abridged: Option<Json>,
    pub(crate) messages: Vec<Message>,
    pub(crate) options: Options,
}

/// A plan, with the probes that read it as indexes into the scorer's.
#[derive(Clone, Debug)]
pub(crate) enum Task {
    Windows { probes: Vec<usize>, plan: WindowPlan },
    Views { probe: usize, plan: ViewPlan },
}

impl Task {
    pub fn probes(&self) -> &[usize] {
        match self {
            Self::Windows { probes, .. } => probes,
            Self::Views { probe, .. } => slice::from_ref(probe),
        }
    }

    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Windows { plan, .. } => &plan.warnings,
            Self::Views { plan, .. } => &plan.warnings,
        }
    }

    /// Those that the gated steps draw on.
    pub fn passages(&self) -> Vec<&Passage> {
        let Self::Views { plan, .. } = self else { return Vec::new() };
        let prompts =
            plan.checks.iter().filter(|check| check.is_gated).flat_map(|own| &own.prompts);
        let mut passages = Vec::new();
        for passage in prompts.filter_map(|prompt| prompt.passage.as_ref()) {
            if !passages.contains(&passage) {
                passages.push(passage);
            }
        }
        passages
    }

    /// A digest and a number of tokens for each stretch that is computed, or cached, as one.
    pub fn pieces(&self) -> Vec<([u8; 32], usize)> {
        match self {
            Self::Windows { plan, .. } => {
                let windows = plan.windows.iter();
                let pages =
                    windows.flat_map(|own| cache::page_keys(Tenant::default(), &own.tokens));
                pages.map(|page| page.piece()).collect()
            }
            Self::Views { plan, .. } => plan.pieces(),
        }
    }

    fn tokens(&self) -> usize {
        match self {
            Self::Windows { plan, .. } => {
                plan.windows.iter().map(|window| window.tokens.len()).sum()
            }
            Self::Views { plan, .. } => plan.tokens(),
        }
    }
}

impl Request {
    /// The tokens that it asks the backbone to read, cached or not.
    pub fn tokens(&self) -> usize {
        self.tasks.iter().filter(|_| self.settled.is_none()).map(Task::tokens).sum()
    }

    /// The tasks that the backbone must do, each after its first probe.
    pub(crate) fn work(&self) -> impl Iterator<Item = (usize, &Task)> {
        let tasks = self.tasks.iter().filter(|_| self.settled.is_none());
        tasks.filter_map(|task| Some((*task.probes().first()?, task)))
    }

    /// What the backbone will read. For a guard, that is the lines that its views hold.
    pub fn text(&self) -> &str {
        match &self.tasks[0] {
            Task::Windows { plan, .. } => &plan.text,
            Task::Views { plan, .. } => &plan.content,
        }
    }

    /// What the gate's decision rests on, as a short record, if the options asked for it.
    pub fn abridged(&self) -> Option<&Json> {
        self.abridged.as_ref()
    }

    /// The conversation as it was read, if the options asked for it.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The tools that the calls with no result yet are of.
    pub fn pending_tools(&self) -> impl Iterator<Item = &str> {
        self.pending.iter().map(|call| call.tool.as_str())
    }

    /// The prompts that a guard's gate reads. Any other probe has none.
    pub fn views(&self) -> Result<Vec<RenderedView>, InputError> {
        match &self.tasks[0] {
            Task::Windows { .. } => Ok(Vec::new()),
            Task::Views { plan, .. } => plan.rendered(|_, check| check.is_gated),
        }
    }
}

/// The `id` that a result or a failure repeats: the record's own, or null.
pub fn id_of(record: &Json) -> Json {
    record.get("id").cloned().unwrap_or(Json::Null)
}
