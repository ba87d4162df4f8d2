//! Saves a probe as a bundle, whether it was fitted here or elsewhere.

mod card;

use std::collections::BTreeSet;
use std::path::Path;

use tacit_readout::{Bundle, Canary, Description, Heads, Probe, Readout, RiskCanary};

pub use self::card::{heading, with_metadata};
use super::training::calibration;
use super::training::out_of_distribution::{self, FoldedRows};
use crate::dataset::fold_of;
use crate::error::in_file;
use crate::hashing::digest;
use crate::labels::Labels;
use crate::stats::dense_ranks;
use crate::store::{Row, Store};
use crate::{Error, Result, score};

/// Fewer rows say too little of where their states lie.
const LEAST_ROWS_FOR_REGION: usize = 20;

/// Refuses a folder where a bundle's files would replace someone else's.
pub fn check_destination(folder: &Path) -> Result<()> {
    let has = |file| folder.join(file).exists();
    if folder.is_file() || !has(Bundle::MANIFEST) && (has(Bundle::CARD) || has(Bundle::WEIGHTS)) {
        return Err(in_file(folder)(
            "a probe there would replace other files; choose another folder",
        ));
    }
    Ok(())
}

/// Makes a bundle of a probe that was not fitted here. Any rows of `store` count as its training data.
pub fn adopt(
    store: &Store,
    probe: &Probe,
    description: Description,
    folder: &Path,
) -> Result<Bundle> {
    adopt_heads(store, &[(Bundle::RUN.into(), probe.clone())].into(), description, folder)
}

/// Does what [`adopt`] does, with a head for each of the views that `description` has.
pub fn adopt_heads(
    store: &Store,
    heads: &Heads,
    mut description: Description,
    folder: &Path,
) -> Result<Bundle> {
    check_destination(folder)?;
    store.require_views(&description.views)?;
    let depth = depth_of(heads);
    let layers = store.contract().weights.len().saturating_sub(1);
    if depth > layers {
        return Err(Error::Data(format!(
            "the probe reads layer {depth}, and the backbone has {layers}"
        )));
    }
    let rows: Vec<_> = if store.is_empty() { Vec::new() } else { store.rows()?.iter().collect() };
    let mut heads = heads.clone();
    if let Some(probe) = heads.get_mut(Bundle::RUN) {
        description.traffic = description.traffic.or(out_of_distribution::traffic(&rows));
        let folds = dense_ranks(rows.iter().map(|row| fold_of(&row.labels.group, 0)).collect());
        let has_enough = rows.len() >= LEAST_ROWS_FOR_REGION && folds.contains(&1);
        if has_enough && description.readout != Readout::Step {
            let set = FoldedRows { store, rows: &rows, folds: &folds, seed: 0 };
            *probe = out_of_distribution::add_detector(probe.clone(), &set, &mut description)?;
        }
    }
    let heads = &heads;
    let mut description = describe(store, heads, description, &rows)?;
    description.classes =
        description.classes.or(Labels::class_names(rows.iter().map(|row| &row.labels)));
    if description.languages.is_empty() {
        description.languages = out_of_distribution::languages(&rows);
    }
    let card = card::with_metadata(&description, &card::of_adopted(&description, heads));
    Bundle::save_heads(folder, description, heads, &card).map_err(in_file(folder))
}

/// Copies `bundle` with the threshold that flags `rate` of runs like those that got `safe_scores`.
pub fn retune(
    bundle: &Bundle,
    name: &str,
    safe_scores: Vec<f32>,
    rate: f64,
    folder: &Path,
) -> Result<Bundle> {
    check_destination(folder)?;
    let mut description = bundle.description().clone();
    let runs = safe_scores.len();
    description.name = name.into();
    description.threshold = calibration::threshold(safe_scores, rate)?;
    description.training.false_alarm_rate = Some(rate);
    let card = card::with_metadata(&description, &card::of_retuned(&description, bundle, runs));
    Bundle::save_heads(folder, description, bundle.heads(), &card).map_err(in_file(folder))
}

/// Completes `description` with the canaries' logits, and with digests of the `rows` that were
/// fitted on.
pub fn describe(
    store: &Store,
    heads: &Heads,
    mut description: Description,
    rows: &[&Row],
) -> Result<Description> {
    description.contract.weights.truncate(depth_of(heads) + 1);
    description.training.dtype = store.manifest.dtype.clone();
    let label_rules = BTreeSet::from_iter(rows.iter().map(|row| (&row.label_field, &row.positive)));
    if let [(label_field, positive)] = Vec::from_iter(label_rules)[..] {
        description.training.label_field.clone_from(label_field);
        description.training.positive.clone_from(positive);
    }
    let groups: BTreeSet<_> = rows.iter().map(|row| digest(&row.labels.group)).collect();
    description.training.groups = groups.into_iter().collect();
    let texts = store.texts()?;
    let prompts: BTreeSet<_> =
        rows.iter().filter_map(|row| texts.get(&row.key)).map(digest).collect();
    description.training.prompts = prompts.into_iter().collect();
    for canary in &store.manifest.canaries {
        let head = heads.get(canary.risk.as_deref().unwrap_or(Bundle::RUN));
        let head = head.ok_or_else(|| store.error("it has a canary of an unknown view"))?;
        let logit = score::logits(store, head, &[&canary.key])?[0];
        let trajectory = canary.trajectory.clone();
        let recorded =
            description.risk_canaries.iter_mut().find(|own| own.trajectory == trajectory);
        match (canary.risk.clone(), recorded) {
            (None, _) => description.canaries.push(Canary { trajectory, logit }),
            (Some(risk), Some(recorded)) => _ = recorded.logits.insert(risk, logit),
            (Some(risk), None) => {
                description
                    .risk_canaries
                    .push(RiskCanary { trajectory, logits: [(risk, logit)].into() });
            }
        }
    }
    Ok(description)
}

fn depth_of(heads: &Heads) -> usize {
    heads.values().map(Probe::depth).max().unwrap_or(0)
}
