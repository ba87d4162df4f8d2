//! A trajectory that is ready to score, with its options, its plans and its pending calls.

pub mod options;
pub mod plan;
pub mod screening;

use tacit_trajectory::{Finding, InputError, Json, Language, Message, Provenance};
use tacit_trajectory::{RenderedView, Traffic};

use self::options::Options;
use self::plan::ProbePlan;
use self::screening::{PendingCall, Settled};

/// A trajectory that has been checked and tokenised, and waits only for the backbone.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) id: Json,
    /// The first is for the first probe that was asked for.
    pub(crate) plans: Vec<ProbePlan>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) provenance: Provenance,
    pub(crate) languages: Vec<Language>,
    pub(crate) traffic: Traffic,
    /// The calls that have no result, with what the rules make of each before it is scored.
    pub(crate) pending: Vec<PendingCall>,
    /// Present if rules alone decide the gate, so that nothing need be scored.
    pub(crate) settled: Option<Settled>,
    pub(crate) abridged: Option<Json>,
    pub(crate) messages: Vec<Message>,
    pub(crate) options: Options,
}

impl Request {
    /// The number of tokens that the backbone is asked to read, cached or not.
    pub fn tokens(&self) -> usize {
        self.plans.iter().filter(|_| self.settled.is_none()).map(ProbePlan::tokens).sum()
    }

    /// The plans that the backbone must run, each with the first of its probes.
    pub(crate) fn plans_to_run(&self) -> impl Iterator<Item = (usize, &ProbePlan)> {
        let plans = self.plans.iter().filter(|_| self.settled.is_none());
        plans.filter_map(|plan| Some((*plan.probes().first()?, plan)))
    }

    /// What the backbone will read. For a guard, that is the lines that its views hold.
    pub fn text(&self) -> &str {
        match &self.plans[0] {
            ProbePlan::Windows { plan, .. } => &plan.text,
            ProbePlan::Views { plan, .. } => &plan.content,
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

    /// The name of the tool in each pending call. A call is pending until it has a result.
    pub fn pending_tools(&self) -> impl Iterator<Item = &str> {
        self.pending.iter().map(|call| call.tool.as_str())
    }

    /// The prompts that a guard's gate reads. Any other probe has none.
    pub fn views(&self) -> Result<Vec<RenderedView>, InputError> {
        match &self.plans[0] {
            ProbePlan::Windows { .. } => Ok(Vec::new()),
            ProbePlan::Views { plan, .. } => plan.rendered(|_, check| check.is_gated),
        }
    }
}

/// The `id` that a result or a failure repeats: the record's own, or null.
pub fn id_of(record: &Json) -> Json {
    record.get("id").cloned().unwrap_or(Json::Null)
}
