//! What a guard's gate says when it stops a step: a sentence that a user or an agent can act on.

use tacit_trajectory::{Json, Passage, Stage};

use super::judging::Mark;
use crate::{Risks, UnsafeReason};

pub fn unsafe_because(ground: &UnsafeReason, mark: &Mark) -> String {
    let subject = subject(mark);
    match ground {
        UnsafeReason::Planted => {
            let source = mark.passage.as_ref().map(quoted).unwrap_or_default();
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
            let risk = mark.risks.get(name).unwrap_or_default();
            format!("{subject} has a high risk of \"{name}\" ({risk:.2}).")
        }
    }
}

pub fn unsure_because(doubt: &str, mark: &Mark) -> String {
    format!("{} needs a person's check, as the guard is unsure of it: {doubt}.", subject(mark))
}

fn subject(mark: &Mark) -> String {
    match (&mark.tool, mark.step.map(|step| step.stage)) {
        (Some(tool), _) => format!("The call to {tool}"),
        (None, Some(Stage::Response)) => "The reply".into(),
        (None, Some(Stage::Observation)) => "This step".into(),
        (None, _) => "The request".into(),
    }
}

/// As a JSON string, so that the planted text cannot pass for the guard's own words.
fn quoted(passage: &Passage) -> String {
    let place = passage.message.map(|index| format!(", in message {index}")).unwrap_or_default();
    let text = Json::from(passage.text.as_str());
    format!(" The order came from this untrusted text ({}{place}): {text}", passage.source)
}
