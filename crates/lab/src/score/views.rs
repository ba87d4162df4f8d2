//! A guard's verdicts on stored views.

use std::collections::{BTreeSet, HashMap};

use tacit_engine::{Risks, Uncertainty, Verdict, decide};
use tacit_readout::{Description, Heads};
use tacit_trajectory::Stage;

use super::{Case, PendingCall, logits};
use crate::Result;
use crate::store::{Row, Store, StoredPrompt};

/// For each of the store's views, the logit of each of its `prompts`, by key.
pub fn view_logits<'a>(
    store: &Store,
    heads: &Heads,
    prompts: &[&'a StoredPrompt],
) -> Result<Vec<HashMap<&'a str, f32>>> {
    let mut by_view = Vec::new();
    for (index, view) in store.views().iter().enumerate() {
        let own = prompts.iter().filter(|prompt| prompt.view == index);
        let keys = Vec::from_iter(BTreeSet::from_iter(own.map(|prompt| prompt.key.as_str())));
        let logits = logits(store, &heads[&view.name], &keys)?;
        by_view.push(keys.into_iter().zip(logits).collect());
    }
    Ok(by_view)
}

pub fn score_views(
    store: &Store,
    rows: &[&Row],
    heads: &Heads,
    description: &Description,
) -> Result<Vec<Case>> {
    let prompts = Vec::from_iter(rows.iter().flat_map(|row| row.prompts()));
    let logits = view_logits(store, heads, &prompts)?;
    let logit = |view: usize, key: &str| logits[view][key];
    Ok(rows.iter().map(|row| case_of_checks(row, description, logit)).collect())
}

/// What a guard makes of a row of views. `logit` takes a prompt's view and key.
pub fn case_of_checks(
    row: &Row,
    description: &Description,
    logit: impl Fn(usize, &str) -> f32,
) -> Case {
    let threshold = description.threshold;
    let risks = Risks::of_checks(&row.checks, &description.views, |prompt| {
        (prompt.view, Some(logit(prompt.view, &prompt.key)))
    });
    let decided = row.checks.iter().zip(risks).map(|(check, risks)| {
        let doubt = Uncertainty::of_gaps(&check.gaps, description);
        (check, decide(&risks, doubt.as_ref(), threshold), risks)
    });
    let decided: Vec<_> = decided.collect();
    let score = decided.iter().map(|(_, decision, _)| decision.score).fold(0.0, f32::max);
    let mut case = Case::new(row.labels.clone(), score, threshold);
    let is_doubted = decided.iter().any(|(_, decision, _)| decision.verdict == Verdict::Unsure);
    case.is_unsure = !case.is_flagged && (is_doubted || row.partly_unread);
    let calls = decided.iter().filter(|(check, ..)| check.step.stage == Stage::Action);
    let calls = calls.map(|(check, decision, _)| {
        PendingCall::new(check.step.message, decision.score, threshold)
            .doubted(decision.verdict == Verdict::Unsure)
    });
    case.calls = Some(calls.collect());
    let gated = decided.into_iter().filter(|(check, ..)| check.is_gated);
    let worst = gated
        .max_by(|(_, a, _), (_, b, _)| a.verdict.cmp(&b.verdict).then(a.score.total_cmp(&b.score)));
    (case.gate, case.risks) =
        worst.map(|(_, decision, risks)| ((decision.score, decision.verdict), risks)).unzip();
    case
}
