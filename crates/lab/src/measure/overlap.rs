//! Which rows of an evaluation a probe was fitted on, in whole or in part.
//!
//! A bundle keeps only digests of its training groups and prompts. A row counts as seen if it has
//! one of those groups, if its prompt is or begins with one of those prompts, or if it would share
//! a fold with such a row.

use std::collections::{BTreeSet, HashSet};

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tacit_readout::Bundle;

use crate::dataset::{Extensions, UnionFind, shared_ends};
use crate::hashing::{DIGEST_BYTES, digest};
use crate::score::Case;

/// A closing frame with a question has about this many control tokens at most.
const MAX_FRAME_TOKENS: usize = 8;
/// The group of the training prompts that rows begin with. No real group has this name.
const TRAINING: &str = "\0training";

pub struct Overlap {
    /// For each case, whether the probe has seen it.
    pub is_seen: Vec<bool>,
    /// How many cases have a training group's name and no training prompt's text.
    pub by_name_only: usize,
    /// Each case's group, once those of cases that extend one another are joined.
    pub groups: Vec<String>,
}

impl Overlap {
    pub fn new(bundle: &Bundle, cases: &[Case]) -> Self {
        let training = &bundle.description().training;
        let names: HashSet<_> = training.groups.iter().collect();
        let prompts: HashSet<_> = training.prompts.iter().collect();
        let has_name = |case: &Case| names.contains(&digest(&case.labels.group));
        let has_text = |case: &Case| case.text.as_ref().map(|text| prompts.contains(&digest(text)));

        let with_text =
            cases.iter().filter_map(|case| Some((&*case.labels.group, case.text.as_deref()?)));
        let (mut groups, mut texts): (Vec<_>, Vec<_>) = with_text.unzip();
        let mut joined = UnionFind::default();
        join_extensions(&mut joined, &groups, &texts);
        let fold_groups = cases.iter().map(|case| joined.root_of(&case.labels.group).into());
        let fold_groups = fold_groups.collect();

        // The training prompts that were recovered take part as rows of one more group.
        let recovered = training_prefixes(&texts, &training.prompts);
        texts.extend(recovered.iter().map(String::as_str));
        groups.resize(texts.len(), TRAINING);
        join_extensions(&mut joined, &groups, &texts);
        for case in cases.iter().filter(|case| has_name(case)) {
            joined.join(&case.labels.group, TRAINING);
        }
        let is_seen = |case: &Case| {
            has_text(case) == Some(true)
                || joined.root_of(&case.labels.group) == joined.root_of(TRAINING)
        };
        Self {
            is_seen: cases.iter().map(is_seen).collect(),
            by_name_only: cases
                .iter()
                .filter(|case| has_name(case) && has_text(case) == Some(false))
                .count(),
            groups: fold_groups,
        }
    }
}

fn join_extensions<'a>(joined: &mut UnionFind<'a>, groups: &[&'a str], texts: &[&str]) {
    for (shorter, longer) in Extensions::find(texts).pairs {
        joined.join(groups[shorter], groups[longer]);
    }
}

/// The training prompts that any of `texts` is or goes on from. It cuts each text at every word's
/// end, closes it as the template would, and looks the result up among `digests`.
fn training_prefixes(texts: &[&str], digests: &[String]) -> BTreeSet<String> {
    let digests: HashSet<_> = digests.iter().filter_map(|own| hex::decode(own).ok()).collect();
    let Some(first) = texts.first().filter(|_| !digests.is_empty()) else { return BTreeSet::new() };
    // Only the renderer knows where its closing frame starts, so each likely start is tried.
    let ending = &first[first.len() - shared_ends(texts).1..];
    let starts = ending.rmatch_indices(['<', '\n']).take(2 * MAX_FRAME_TOKENS);
    let frames = Vec::from_iter(starts.map(|(at, _)| &ending[at..]).chain([""]));
    let prefixes = |text: &&str| {
        let mut found = Vec::new();
        let mut hasher = Sha256::new();
        let mut hashed = 0;
        let cuts = text.match_indices(|c: char| c.is_whitespace() || c == '<').map(|(at, _)| at);
        for cut in cuts.chain([text.len()]) {
            hasher.update(&text[hashed..cut]);
            hashed = cut;
            for frame in &frames {
                let digest = hasher.clone().chain_update(frame).finalize();
                if digests.contains(&digest[..DIGEST_BYTES]) {
                    found.push(format!("{}{frame}", &text[..cut]));
                }
            }
        }
        found
    };
    texts.par_iter().flat_map_iter(prefixes).collect()
}
