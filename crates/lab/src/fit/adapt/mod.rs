//! Adapts a guard to its user's own traffic, without the data that it was fitted on.
//!
//! Each labelled step is an example, and each example puts bounds on the logits of its prompts.
//! Each head then takes the smallest shift that meets its bounds. The anchors are prompts of many
//! kinds, which stand in for the original data: the shift must not move their logits towards the
//! other class.

mod bounds;
mod card;
mod examples;
mod logits;
mod shift;

use std::collections::BTreeSet;
use std::path::Path;

use tacit_readout::{Bundle, Description, Heads};

use self::bounds::Bounds;
use self::card::AdaptationCard;
use self::logits::Logits;
use super::bundle::{check_destination, describe, with_metadata};
use crate::error::in_file;
use crate::store::Store;
use crate::{Error, Result, score};

/// Writes to `folder` the guard nearest to `base` that agrees with the labels in `store`, and that
/// is as sure of `anchors` as `base` is. Returns it as read back.
pub fn adapt(
    base: &Bundle,
    store: &Store,
    anchors: &Store,
    name: &str,
    folder: &Path,
) -> Result<Bundle> {
    check_destination(folder)?;
    score::check_contract(store, base)?;
    score::check_contract(anchors, base)?;
    let examples = examples::of_rows(store.rows()?);
    if examples.is_empty() {
        return Err(Error::Data("no record has a step that this guard's views read".into()));
    }
    let before = Logits::read(store, base.heads(), &examples)?;
    let bounds = Bounds::new(&examples, &before, base.description());
    let mut heads = Heads::new();
    for (risk, head) in base.heads() {
        heads.insert(risk.clone(), shift::apply(head, risk, &bounds.of(risk), store, anchors)?);
    }

    let after = Logits::read(store, &heads, &examples)?;
    let description = description(base, store, &heads, name)?;
    let card = AdaptationCard {
        name,
        base,
        records: store.rows()?.len(),
        anchors: anchors.rows()?.len(),
        examples: &examples,
        before: &before,
        after: &after,
    };
    let card = with_metadata(&description, &card.to_string());
    Bundle::save_heads(folder, description, &heads, &card).map_err(in_file(folder))
}

/// That of `base`, with new canaries, and with the rows of `store` among those fitted on.
fn description(base: &Bundle, store: &Store, heads: &Heads, name: &str) -> Result<Description> {
    let mut description = base.description().clone();
    description.name = name.into();
    description.risk_canaries.clear();
    let mut description = describe(store, heads, description, &Vec::from_iter(store.rows()?))?;

    let union = |a: &[String], b: &[String]| {
        a.iter().chain(b).cloned().collect::<BTreeSet<_>>().into_iter().collect()
    };
    let earlier = &base.description().training;
    let training = &mut description.training;
    training.groups = union(&training.groups, &earlier.groups);
    training.prompts = union(&training.prompts, &earlier.prompts);
    training.validation_f1 = None;
    Ok(description)
}
