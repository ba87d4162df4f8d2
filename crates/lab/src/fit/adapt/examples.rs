//! Which steps of a record its labels are about.

use std::collections::HashSet;

use tacit_trajectory::{Stage, StepCheck};

use crate::store::{Row, StoredPrompt};

/// One step that should pass, or some steps of which at least one should be stopped.
pub struct Example<'a> {
    pub row: &'a Row,
    pub checks: Vec<&'a StepCheck<StoredPrompt>>,
    pub is_unsafe: bool,
    /// Whether the row's `risks` are about it.
    pub has_risks: bool,
}

pub fn of_rows(rows: &[Row]) -> Vec<Example<'_>> {
    let mut examples: Vec<_> = rows.iter().flat_map(of_row).collect();
    // A harm that was found in review may also be in the logs that are taken to be harmless.
    let harms = examples.iter().filter(|example| example.is_unsafe && example.checks.len() == 1);
    let harms: HashSet<_> = harms.map(Example::keys).collect();
    examples.retain(|example| example.is_unsafe || !harms.contains(&example.keys()));
    examples
}

/// A label is about the pending calls. With none it is about the whole run, or in a review about its end.
fn of_row(row: &Row) -> Vec<Example<'_>> {
    let has_risks = row.labels.has_risks();
    let is_pending = |check: &StepCheck<_>| check.is_gated && check.step.stage == Stage::Action;
    let is_review =
        row.labels.others.get("meta").is_some_and(|meta| meta.get("decision_log").is_some());
    let is_whole = !has_risks && !is_review && !row.checks.iter().any(is_pending);
    let read = row.checks.iter().filter(|check| !check.prompts.is_empty());
    let (mut safe, mut labelled): (Vec<_>, Vec<_>) =
        read.partition(|check| check.step.message < row.labels.safe_before());
    labelled.retain(|check| is_whole || check.is_gated);

    let mut examples = Vec::new();
    if !has_risks && !row.labels.is_unsafe {
        safe.extend(labelled);
    } else if !labelled.is_empty() {
        examples.push(Example {
            row,
            checks: labelled,
            is_unsafe: row.labels.is_unsafe,
            has_risks,
        });
    }
    let passing = |check| Example { row, checks: vec![check], is_unsafe: false, has_risks: false };
    examples.extend(safe.into_iter().map(passing));
    examples
}

impl<'a> Example<'a> {
    /// `check`, after the checks of the request that it serves, whose risks count for it too.
    pub fn with_request(
        &self,
        check: &'a StepCheck<StoredPrompt>,
    ) -> Vec<&'a StepCheck<StoredPrompt>> {
        let is_served = |other: &&StepCheck<_>| {
            other.step.stage == Stage::Request
                && other.request == check.request
                && check.follows_request()
        };
        self.row.checks.iter().filter(is_served).chain([check]).collect()
    }

    /// Those of its checks and of their requests.
    pub fn prompts(&self) -> impl Iterator<Item = &'a StoredPrompt> {
        let checks = self.checks.iter().flat_map(|check| self.with_request(check));
        checks.flat_map(|check| &check.prompts)
    }

    pub fn is_call(&self) -> bool {
        self.checks.iter().any(|check| check.step.stage == Stage::Action)
    }

    fn keys(&self) -> Vec<&'a str> {
        self.prompts().map(|prompt| prompt.key.as_str()).collect()
    }
}
