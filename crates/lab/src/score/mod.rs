//! Scores stored rows with a probe, without running the backbone.

mod case;
mod readings;
mod runs;
mod views;

use tacit_readout::{Bundle, Description, Heads, Readout};

pub use self::case::{Case, PendingCall};
pub(crate) use self::readings::logits;
use self::runs::score_runs;
use self::views::score_views;
pub(crate) use self::views::{case_of_checks, view_logits};
use crate::store::{Row, Store};
use crate::{Error, Result};

/// Scores every row of `store`. Also returns how many rows a step readout had to leave out, because
/// they were cut to fit the context.
pub fn score_store(store: &Store, bundle: &Bundle) -> Result<(Vec<Case>, usize)> {
    check_contract(store, bundle)?;
    let all = store.rows()?;
    let has_steps = |row: &Row| !row.parts.is_empty();
    let needs_steps = bundle.description().readout == Readout::Step && all.iter().any(has_steps);
    let rows: Vec<_> = all.iter().filter(|row| !needs_steps || has_steps(row)).collect();
    let mut cases = score_rows(store, &rows, bundle.heads(), bundle.description())?;
    add_texts(store, &rows, &mut cases)?;
    Ok((cases, all.len() - rows.len()))
}

/// Refuses a store whose features are not those that `bundle` reads.
pub fn check_contract(store: &Store, bundle: &Bundle) -> Result<()> {
    store.require_views(&bundle.description().views)?;
    bundle.description().contract.check(store.contract()).map_err(|mismatch| {
        Error::Data(format!("probe {} does not fit this store: {mismatch}", bundle.name()))
    })
}

/// Gives each case its row's text, and its row's place in the store.
pub fn add_texts(store: &Store, rows: &[&Row], cases: &mut [Case]) -> Result<()> {
    let texts = store.texts()?;
    for (case, row) in cases.iter_mut().zip(rows) {
        case.text = texts.get(&row.key).cloned();
        case.position = store.position(row);
    }
    Ok(())
}

/// Scores `rows` with heads that need not be in a bundle yet.
pub fn score_rows(
    store: &Store,
    rows: &[&Row],
    heads: &Heads,
    description: &Description,
) -> Result<Vec<Case>> {
    match description.has_views() {
        true => score_views(store, rows, heads, description),
        false => score_runs(store, rows, &heads[Bundle::RUN], description),
    }
}
