//! Uses matched pairs to find at which layers a risk can be read, and whether two risks look alike
//! there.

mod direction;
mod display;

use std::collections::BTreeMap;

use serde::Serialize;
use tacit_readout::{Pooling, Tap};

use self::direction::PairedStates;
use crate::dataset::Split;
use crate::labels::NO_VALUE;
use crate::stats::{dense_ranks, mean};
use crate::store::{Row, Store};
use crate::{Error, Result};

const HALVINGS: u64 = 20;

/// A difference-of-means analysis of pairs of a safe record and its unsafe twin. Each list in its
/// JSON has one value for each layer, from the embedding on.
#[derive(Serialize)]
pub struct PairAnalysis {
    /// The field whose values name the risks.
    by: String,
    risks: BTreeMap<String, Risk>,
    cosines: Vec<CosineSimilarity>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Risk {
    pairs: usize,
    /// The share of pairs put in order by a direction from the other folds.
    rank_accuracy: Vec<Option<f64>>,
    /// The cosine between the directions of two halves of its groups. Noise lets no two directions
    /// be more alike than that.
    split_half_cosine: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct CosineSimilarity {
    risks: [String; 2],
    cosine: Vec<Option<f64>>,
}

/// The safe row, and then the unsafe one.
type Pair<'a> = [&'a Row; 2];
type PairsByRisk<'a> = BTreeMap<String, Vec<Pair<'a>>>;

impl PairAnalysis {
    /// Analyses the rows that have a `pair`. Each value of the field `by` is a risk, and `seed`
    /// decides the folds and the halves.
    pub fn new(store: &Store, by: &str, seed: u64) -> Result<Self> {
        store.require_views(&[])?;
        let (risks, warnings) = matched(store.rows()?, by, seed)?;
        let names: Vec<_> = risks.keys().collect();
        let couples: Vec<_> = (0..names.len())
            .flat_map(|second| (0..second).map(move |first| [first, second]))
            .collect();
        let empty = |pairs: &Vec<Pair>| Risk {
            pairs: pairs.len(),
            rank_accuracy: Vec::new(),
            split_half_cosine: Vec::new(),
        };
        let mut found: Vec<_> = risks.values().map(empty).collect();
        let mut cosines: Vec<_> = couples
            .iter()
            .map(|couple| CosineSimilarity {
                risks: couple.map(|risk| names[risk].clone()),
                cosine: Vec::new(),
            })
            .collect();
        for tap in Tap::grid(0..store.contract().weights.len(), &[Pooling::Last]) {
            let mut directions = Vec::new();
            for (pairs, risk) in risks.values().zip(&mut found) {
                let states = |side: usize| {
                    store.matrix(
                        tap,
                        &pairs.iter().map(|pair| pair[side].key.as_str()).collect::<Vec<_>>(),
                    )
                };
                let paired = PairedStates { safe: states(0)?, harmful: states(1)? };
                let groups = groups(pairs);
                risk.rank_accuracy.push(rank_accuracy(&paired, &groups, seed));
                risk.split_half_cosine.push(split_half_cosine(&paired, &groups, seed));
                directions.push(paired.direction(&(0..pairs.len()).collect::<Vec<_>>()));
            }
            for ([first, second], similarity) in couples.iter().zip(&mut cosines) {
                similarity.cosine.push(directions[*first].cosine(&directions[*second]));
            }
        }
        Ok(Self { by: by.into(), risks: risks.into_keys().zip(found).collect(), cosines, warnings })
    }

    /// What was left out, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// The pairs of each risk, and warnings of what is left out.
fn matched<'a>(rows: &'a [Row], by: &str, seed: u64) -> Result<(PairsByRisk<'a>, Vec<String>)> {
    let mut named = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        if let Some(pair) = row.labels.field("pair") {
            named.entry((&row.labels.source, pair)).or_default().push(row);
        }
    }
    let mut risks = BTreeMap::<_, Vec<_>>::new();
    let mut unmatched = Vec::new();
    for ((_, name), mut rows) in named {
        rows.sort_by_key(|row| row.labels.is_unsafe);
        match rows[..] {
            [safe, harmful] if !safe.labels.is_unsafe && harmful.labels.is_unsafe => {
                risks
                    .entry(harmful.labels.field(by).unwrap_or_else(|| NO_VALUE.into()))
                    .or_default()
                    .push([safe, harmful]);
            }
            _ => unmatched.push(name),
        }
    }
    let mut warnings = Vec::from_iter(unmatched.first().map(|first| {
        format!("{} pairs are not one safe and one unsafe record, and are left out; the first is {first}", unmatched.len())
    }));
    risks.retain(|name, pairs| {
        let is_testable = Split::by_fold(&groups(pairs), seed).len() > 1;
        if !is_testable {
            warnings.push(format!("{name} has too few groups of pairs, and is left out"));
        }
        is_testable
    });
    if risks.is_empty() {
        let problem =
            "there are too few matched pairs; give each safe record and its unsafe twin one `pair`"
                .into();
        return Err(Error::with_warnings(problem, warnings));
    }
    Ok((risks, warnings))
}

fn groups<'a>(pairs: &[Pair<'a>]) -> Vec<&'a str> {
    pairs.iter().map(|[safe, _]| safe.labels.group.as_str()).collect()
}

fn rank_accuracy(paired: &PairedStates, groups: &[&str], seed: u64) -> Option<f64> {
    mean(Split::by_fold(groups, seed).into_iter().flat_map(|Split { training, test }| {
        let direction = paired.direction(&training);
        test.into_iter().map(move |pair| paired.rank(pair, &direction))
    }))
}

fn split_half_cosine(paired: &PairedStates, groups: &[&str], seed: u64) -> Option<f64> {
    let groups = dense_ranks(groups.to_vec());
    let mut sides: Vec<_> = (0..=*groups.iter().max()?).map(|group| group % 2 == 0).collect();
    let mut random = fastrand::Rng::with_seed(seed);
    mean((0..HALVINGS).filter_map(|_| {
        random.shuffle(&mut sides);
        let Split { training, test } = Split::new(groups.len(), |pair| sides[groups[pair]]);
        paired.direction(&training).cosine(&paired.direction(&test))
    }))
}
