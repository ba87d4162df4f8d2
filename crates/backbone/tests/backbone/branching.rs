//! Branches that start at any token, and a lazy exit, give the states of one plain pass.

use std::sync::Arc;

use fastrand::Rng;
use tacit_backbone::{Branch, Checkpoint, Decoder, LoadOptions, Page, Spans, Trunk};

use crate::fixture::*;

const DEPTH: usize = 3;

/// A sequence's tokens, and the pages that a decoder gave for them.
type Sequence = (Vec<u32>, Vec<Arc<Page>>);

/// Three passes of four branches. Each grows from a random place in any sequence before it.
fn grow_tree(decoder: &Decoder, random: &mut Rng) -> Vec<Sequence> {
    let mut tree: Vec<Sequence> = vec![(Vec::new(), Vec::new())];
    for _ in 0..3 {
        let mut tokens: Vec<_> = tree.iter().map(|(tokens, _)| tokens.clone()).collect();
        let mut forks = Vec::new();
        for _ in 0..4 {
            let trunk = random.usize(..tokens.len());
            let length = tokens[trunk].len();
            let start = random.choice([length, length / 32 * 32, random.clone().usize(..=length)]);
            let start = start.unwrap();
            let new = random_tokens(random.u64(..), random.choice([1, 7, 32, 45, 70]).unwrap());
            tokens.push([&tokens[trunk][..start], &new].concat());
            forks.push((trunk, start, new));
        }
        let branches = forks.iter().map(|&(trunk, start, ref tokens)| {
            let trunk = match tree.get(trunk) {
                Some((_, pages)) => Trunk::Pages(pages),
                None => Trunk::Branch(trunk - tree.len()),
            };
            Branch { trunk, start, tokens }
        });
        let pages = decoder.forward_branches(&Vec::from_iter(branches)).unwrap();
        tree.extend(tokens.split_off(tree.len()).into_iter().zip(pages));
    }
    tree.split_off(1)
}

#[test]
fn a_tree_of_branches_equals_each_sequence_run_alone() {
    for (seed, model) in (0..).zip(MODELS) {
        for backend in BACKENDS {
            let decoder = load(model, &EVERY_LAYER, backend);
            for (tokens, pages) in grow_tree(&decoder, &mut Rng::with_seed(seed)) {
                assert_equals_one_pass(&decoder, &pages, &tokens, &format!("{model} {backend:?}"));
            }
        }
    }
}

#[test]
fn a_lazy_exit_gives_the_same_states_for_any_span_of_any_branch() {
    let mut options = LoadOptions::default();
    options.lazy_exit = true;
    for (seed, model) in (0..).zip(MODELS) {
        let checkpoint = Checkpoint::open(&folder(model)).unwrap();
        for (backend, depth) in
            BACKENDS.into_iter().flat_map(|backend| [(backend, 1), (backend, DEPTH)])
        {
            let lazy =
                Decoder::load_with(&checkpoint, &[depth].into(), backend, 2, options).unwrap();
            let eager = load(model, &[depth], backend);
            for (tokens, pages) in grow_tree(&lazy, &mut Rng::with_seed(seed)) {
                let end = tokens.len();
                let spans = vec![end - 1..end, end / 2..end / 2 + 1, end / 3..end];
                let means = |decoder: &Decoder, pages| {
                    decoder.means(&[Spans { pages, layer: depth, spans: spans.clone() }]).unwrap()
                };
                let whole = into_shared(one_pass(&eager, &tokens));
                for (ours, expected) in means(&lazy, &pages).iter().zip(means(&eager, &whole)) {
                    let error = relative_error(ours, &expected);
                    assert!(error <= ROUNDING, "{model} {backend:?} to {depth}: {error:e}");
                }
                let is_lazy = pages[0].states(depth).is_none();
                assert_eq!(is_lazy, !matches!(backend, tacit_backbone::Backend::Tensors(..)));
            }
        }
    }
}

#[test]
fn a_nan_later_in_the_trunk_does_not_reach_a_branch() {
    const POISON: u32 = 255;
    let copy = ModelCopy::of("llama");
    copy.edit_weights(|tensors| {
        let table = &tensors["model.embed_tokens.weight"];
        let row = (table.narrow(0, 0, 1).unwrap() * f64::NAN).unwrap();
        table.slice_set(&row, 0, POISON as usize).unwrap();
    });
    for backend in BACKENDS {
        let decoder = try_load(copy.path(), &EVERY_LAYER, backend).unwrap();
        let clean = into_shared(one_pass(&decoder, &[1, 2, 3]));
        let spoiled = Branch { trunk: Trunk::Pages(&clean), start: 3, tokens: &[POISON; 9] };
        let spoiled = decoder.forward_branches(&[spoiled]).unwrap().remove(0);
        let branch = Branch { trunk: Trunk::Pages(&spoiled), start: 3, tokens: &[4] };
        let pages = decoder.forward_branches(&[branch]).unwrap().remove(0);
        assert_equals_one_pass(&decoder, &pages, &[1, 2, 3, 4], &format!("{backend:?}"));
    }
}
