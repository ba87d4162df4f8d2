//! Joins the groups of rows that would give one another away if they fell across a split.

use std::collections::HashSet;

use super::{Extensions, UnionFind};
use crate::Result;
use crate::store::{Row, Store};

/// Each row's group, after joining those that have duplicates, twins or extensions in common.
/// `copies` has the rows of each distinct trajectory.
pub fn join_groups<'a>(
    store: &Store,
    copies: &[&[&'a Row]],
    warnings: &mut Vec<String>,
) -> Result<Vec<&'a str>> {
    let is_spread = |own: &&[&Row]| own.iter().any(|row| row.labels.group != own[0].labels.group);
    let rows = copies.concat();
    let texts = store.texts()?;
    let with_text = rows.iter().filter_map(|&row| Some((row, texts.get(&row.key)?.as_str())));
    let (with_text, texts): (Vec<_>, Vec<_>) = with_text.unzip();
    let Extensions { pairs, is_common_opening } = Extensions::find(&texts);
    let openings = with_text.iter().zip(is_common_opening).filter(|(_, is_common)| *is_common);
    let openings: Vec<_> = openings.map(|(&row, _)| row).collect();
    if !openings.is_empty() {
        warnings.push(format!(
            "{} short rows are the opening of many different ones, and join no groups; the first \
                 are records {}",
            openings.len(),
            ids(&openings)
        ));
    }
    let openings: HashSet<_> = openings.iter().map(|row| &row.key).collect();
    let mut spread: Vec<_> = copies.iter().copied().filter(is_spread).collect();
    spread.retain(|own| !openings.contains(&own[0].key));
    if let Some(first) = spread.first() {
        warnings.push(format!(
            "{} trajectories have duplicates in other groups, which could fall across a split, so \
                 their groups are joined; the first is records {}",
            spread.len(),
            ids(first)
        ));
    }
    let mut paired: Vec<_> =
        rows.iter().copied().filter(|row| row.labels.others.contains_key("pair")).collect();
    paired.sort_by_cached_key(|row| row.labels.pair_key());
    let twins = paired.chunk_by(|a, b| a.labels.pair_key() == b.labels.pair_key());
    let parted: Vec<_> = twins.filter(is_spread).collect();
    if let Some(first) = parted.first() {
        warnings.push(format!(
            "{} pairs have twins in different groups, so those are joined; the first is records {}",
            parted.len(),
            ids(first)
        ));
    }
    let mut joined = UnionFind::default();
    for pair in spread.iter().chain(&parted).flat_map(|related| related.windows(2)) {
        joined.join(&pair[0].labels.group, &pair[1].labels.group);
    }
    warnings.extend(join_extensions(&with_text, pairs, &mut joined));
    Ok(rows.iter().map(|row| joined.root_of(&row.labels.group)).collect())
}

/// Joins the groups of rows that go on from one another, and returns a warning if there are any.
fn join_extensions<'a>(
    rows: &[&'a Row],
    mut pairs: Vec<(usize, usize)>,
    joined: &mut UnionFind<'a>,
) -> Option<String> {
    pairs.retain(|&(short, long)| joined.join(&rows[short].labels.group, &rows[long].labels.group));
    pairs.first().map(|&(short, long)| {
        format!(
            "{} rows go on from a row of another group, as the requests of one run do, so their \
             groups are joined; the first is records {}",
            pairs.len(),
            ids(&[rows[short], rows[long]])
        )
    })
}

/// Names the first few of `rows`, for a warning.
pub fn ids(rows: &[&Row]) -> String {
    let name = |row: &&Row| match &row.labels.id {
        serde_json::Value::Null => format!("with key {}", row.key),
        id => id.to_string(),
    };
    rows.iter().take(4).map(name).collect::<Vec<_>>().join(", ")
}
