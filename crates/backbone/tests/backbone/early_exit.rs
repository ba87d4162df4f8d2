//! An early exit gives the same states as the full model, and reads no deeper weights.

use std::collections::BTreeSet;

use tacit_backbone::{Backend, Checkpoint};

use crate::fixture::*;

#[test]
fn an_early_exit_equals_that_layer_of_the_full_model() {
    let tokens = random_tokens(1, 70);
    for model in MODELS {
        for backend in BACKENDS {
            let full = one_pass(&load(model, &EVERY_LAYER, backend), &tokens);
            for layer in EVERY_LAYER {
                let early = one_pass(&load(model, &[layer], backend), &tokens);
                assert_eq!(states(&early, layer), states(&full, layer), "{model} {backend:?}");
            }
        }
    }
}

#[test]
fn only_tapped_layers_are_kept() {
    let pages = one_pass(&load("llama", &[0, 2], Backend::Cpu), &[1, 2, 3]);
    let kept = EVERY_LAYER.map(|layer| pages[0].states(layer).is_some());
    assert_eq!(kept, [true, false, true, false]);
}

#[test]
fn an_early_exit_never_opens_deeper_shards() {
    let tokens = random_tokens(2, 40);
    let full = one_pass(&load(SHARDED, &EVERY_LAYER, Backend::Cpu), &tokens);
    for depth in 0..3 {
        let copy = ModelCopy::of(SHARDED);
        let shards = copy.shards();
        let is_needed = |tensor: &str| {
            tensor.contains("embed_tokens")
                || (0..depth).any(|layer| tensor.starts_with(&format!("model.layers.{layer}.")))
        };
        let needed = shards.iter().filter(|(tensor, _)| is_needed(tensor));
        let needed: BTreeSet<_> = needed.map(|(_, file)| file.as_str()).collect();
        let all: BTreeSet<_> = shards.values().map(String::as_str).collect();
        all.difference(&needed).for_each(|file| copy.remove(file));

        assert_eq!(Checkpoint::open(copy.path()).unwrap().weight_files(depth), needed);
        let early = one_pass(&try_load(copy.path(), &[depth], Backend::Cpu).unwrap(), &tokens);
        assert_eq!(states(&early, depth), states(&full, depth));
        assert!(try_load(copy.path(), &[depth + 1], Backend::Cpu).is_err());
    }
}

#[test]
fn the_listed_files_are_enough_for_the_full_model() {
    let copy = ModelCopy::of(SHARDED);
    let checkpoint = Checkpoint::open(copy.path()).unwrap();
    let listed = checkpoint.weight_files(3);
    let mut others: BTreeSet<_> = copy.shards().into_values().collect();
    others.retain(|file| !listed.contains(file.as_str()));
    others.iter().for_each(|file| copy.remove(file));
    let decoder = try_load(copy.path(), &[3], Backend::Cpu).unwrap();
    assert_eq!(decoder.digests(), load(SHARDED, &[3], Backend::Cpu).digests());
}

#[test]
fn a_layers_digest_depends_on_neither_the_exit_nor_the_kernels() {
    let full = load("llama", &[3], Backend::Cpu);
    assert_eq!(load("llama", &[1], Backend::Reference).digests(), &full.digests()[..2]);
}

#[test]
fn a_changed_weight_changes_the_digests_from_its_layer_on() {
    let original = load("llama", &[3], Backend::Cpu);
    let tensors = [
        ("model.embed_tokens.weight", 0),
        ("model.layers.1.mlp.up_proj.weight", 2),
        ("model.norm.weight", 3),
    ];
    for (tensor, first_changed) in tensors {
        let copy = ModelCopy::of("llama");
        copy.scale(tensor, 1.01);
        let changed = try_load(copy.path(), &[3], Backend::Cpu).unwrap();
        let differs =
            EVERY_LAYER.map(|layer| changed.digests()[layer] != original.digests()[layer]);
        assert_eq!(differs, EVERY_LAYER.map(|layer| layer >= first_changed), "{tensor}");
    }
}
