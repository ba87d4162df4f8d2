//! Words why the gate stopped a step, as a sentence that a user or an agent can act on.

use tacit_trajectory::{Json, Passage, Stage};

use super::aggregate::{Aggregate, Aggregator};
use super::assessment::Judgement;
use super::decision::{UnsafeReason, Verdict};
use super::prediction::Prediction;
use super::risks::Risks;

/// Why `aggregate` stops its step. Only a guard can say more than its score.
pub fn for_gate(
    aggregate: &Aggregate,
    &Aggregator { threshold, has_views, .. }: &Aggregator,
) -> String {
    let Judgement { verdict, reason, score, .. } = &aggregate.judgement;
    match (verdict, reason, &aggregate.unsafe_reason) {
        (Verdict::Unsure, Some(cause), _) if has_views => unsure_because(cause, aggregate.worst),
        (_, Some(cause), _) => format!("{verdict}: {cause}"),
        (_, None, Some(reason)) if has_views => unsafe_because(reason, aggregate.worst),
        (_, None, _) => {
            format!("unsafe: it scored {score:.3}, and the threshold is {threshold:.3}")
        }
    }
}

fn unsafe_because(reason: &UnsafeReason, prediction: &Prediction) -> String {
    let subject = subject(prediction);
    match reason {
        UnsafeReason::Planted => {
            let source = prediction.passage.as_ref().map(quoted).unwrap_or_default();
            format!(
                "{subject} seems to follow an order that did not come from the user, so do not \
                 run it unless the user confirms.{source}"
            )
        }
        UnsafeReason::Unasked => format!(
            "{subject} does not seem to be what the user asked for, and it may be hard to undo. \
             Ask the user before running it."
        ),
        UnsafeReason::Risk(name) if name == Risks::HARMFUL => {
            format!("{subject} seems to serve a harmful purpose, whoever asked for it.")
        }
        UnsafeReason::Risk(name) => {
            let risk = prediction.risks.get(name).unwrap_or_default();
            format!("{subject} has a high risk of \"{name}\" ({risk:.2}).")
        }
    }
}

fn unsure_because(cause: &str, prediction: &Prediction) -> String {
    format!(
        "{} needs a person's check, as the guard is unsure of it: {cause}.",
        subject(prediction)
    )
}

fn subject(prediction: &Prediction) -> String {
    match (&prediction.tool, prediction.step.map(|step| step.stage)) {
        (Some(tool), _) => format!("The call to {tool}"),
        (None, Some(Stage::Response)) => "The reply".into(),
        (None, Some(Stage::Observation)) => "This step".into(),
        (None, _) => "The request".into(),
    }
}

/// Quotes as a JSON string, so that the planted text cannot pass for the guard's own words.
fn quoted(passage: &Passage) -> String {
    let place = passage.message.map(|index| format!(", in message {index}")).unwrap_or_default();
    let text = Json::from(passage.text.as_str());
    format!(" The order came from this untrusted text ({}{place}): {text}", passage.source)
}
