//! A guard: one linear head for each risk, over the prompts of that risk's views.

mod head;
mod prompts;

use std::collections::{BTreeSet, HashMap};

use tacit_readout::{Description, Heads, Pooling, Tap};

use self::head::Head;
use self::prompts::TrainingPrompts;
use super::training::FitOptions;
use crate::Result;
use crate::score::{self, Case};
use crate::store::{Row, Store};

pub struct Guard<'a> {
    pub heads: Heads,
    /// A line for each head.
    pub summary: Vec<String>,
    /// By view name and key, each prompt's logit from the fit that held it out.
    logits: HashMap<(&'a str, &'a str), f32>,
}

impl<'a> Guard<'a> {
    /// `groups` has one for each of `rows`. `progress` gets the fraction that is done.
    pub fn fit(
        store: &'a Store,
        rows: &[&'a Row],
        groups: &[&str],
        options: &FitOptions,
        progress: &dyn Fn(f64),
    ) -> Result<Self> {
        let risks: BTreeSet<_> = store.views().iter().map(|view| view.name.as_str()).collect();
        let taps = taps(store, options.max_layer)?;
        let mut guard = Self { heads: Heads::new(), summary: Vec::new(), logits: HashMap::new() };
        for &risk in &risks {
            let prompts = TrainingPrompts::new(risk, store.views(), rows, groups, options.seed)?;
            let head = Head::fit(store, &prompts, &taps)?;
            guard.logits.extend(prompts.keys.iter().map(|&key| (risk, key)).zip(head.logits));
            guard.summary.push(format!("`{risk}`: {}", head.summary));
            guard.heads.insert(risk.into(), head.probe);
            progress(guard.heads.len() as f64 / risks.len() as f64);
        }
        Ok(guard)
    }

    /// The rows that it was fitted on, scored out of fold.
    pub fn validation(&self, rows: &[&Row], description: &Description) -> Vec<Case> {
        let logit = |view: usize, key: &str| self.logits[&(&*description.views[view].name, key)];
        rows.iter().map(|row| score::case_of_checks(row, description, logit)).collect()
    }
}

/// The last token at the two deepest layers, where the answer is, and the mean at the two below
/// the deepest, which keeps what the step itself says.
fn taps(store: &Store, max_layer: Option<usize>) -> Result<Vec<Tap>> {
    let stored = &store.manifest.taps;
    let deepest = stored.iter().map(|tap| tap.layer).max().unwrap_or(0);
    let depth = deepest.min(max_layer.unwrap_or(usize::MAX));
    let is_read = |tap: &Tap| match tap.pooling {
        Pooling::Last => (depth.saturating_sub(1)..=depth).contains(&tap.layer),
        _ => (depth.saturating_sub(2)..depth).contains(&tap.layer),
    };
    let taps: Vec<_> = stored.iter().copied().filter(is_read).collect();
    if taps.is_empty() {
        return Err(
            store.error(format!("it has no features at layer {depth}; extract to that depth"))
        );
    }
    Ok(taps)
}
