//! The kernels and their launch code on the emulator, against the reference and against
//! transformers.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use candle_core::{DType, Device, Result, Tensor};
use fastrand::Rng;
use serde_json::{Value, json};

use super::Fused;
use super::batch::ScatteredPage;
use super::emulator::Emulator;
use crate::backend::Backend;
use crate::checkpoint::{Checkpoint, Config};
use crate::decoder::Decoder;
use crate::device::Dtype;
use crate::kernels::interface::Kernels;
use crate::kernels::reference::Reference;
use crate::paging::{Branch, Page, Spans, Trunk};
use crate::self_test::{QueryRun, attention, compare, relative_error};

/// The results and the softmax's weights are rounded to 8 bits.
const ROUNDING: f32 = 1e-2;

fn fused(emulator: &Arc<Emulator>) -> Box<dyn Kernels> {
    Box::new(Fused::on(emulator.clone()))
}

fn shape(heads: usize, kv_heads: usize, head_width: usize) -> Config {
    let config = json!({
        "model_type": "qwen3", "num_hidden_layers": 3, "hidden_size": 40, "intermediate_size": 52,
        "num_attention_heads": heads, "num_key_value_heads": kv_heads, "head_dim": head_width,
        "vocab_size": 256, "max_position_embeddings": 1024,
    });
    Config::from_json(&config.to_string()).unwrap()
}

fn decoder(checkpoint: &Checkpoint, depth: usize, kernels: Box<dyn Kernels>) -> Decoder {
    Decoder::with_kernels(kernels, checkpoint, &(0..=depth).collect()).unwrap()
}

fn tokens(length: usize) -> Vec<u32> {
    let mut random = Rng::with_seed(length as u64);
    (0..length).map(|_| random.u32(..256)).collect()
}

fn uncached(tokens: &[u32]) -> Branch<'_> {
    Branch { trunk: Trunk::Pages(&[]), start: 0, tokens }
}

/// NaN is the worst of all.
fn worst_error(ours: &[Vec<f32>], expected: &[Vec<f32>]) -> f32 {
    assert_eq!(ours.len(), expected.len());
    let errors = ours.iter().zip(expected).map(|(a, b)| relative_error(a, b).abs());
    errors.max_by(f32::total_cmp).unwrap()
}

fn attention_error(
    kernels: &dyn Kernels,
    config: &Config,
    past: usize,
    steps: &[QueryRun],
) -> crate::error::Result<f32> {
    Ok(worst_error(
        &attention(kernels, config, past, steps)?,
        &attention(&Reference, config, past, steps)?,
    ))
}

/// A decoder's pooled states, after branches that leave a cached trunk and one another.
fn branches(kernels: Box<dyn Kernels>) -> crate::error::Result<Vec<Vec<f32>>> {
    let decoder = decoder(&Checkpoint::random(shape(3, 1, 24)), 1, kernels);
    let long = tokens(37);
    let short = tokens(3);
    let trunk = decoder.forward_branches(&[uncached(&long)])?.remove(0);
    let pages = decoder.forward_branches(&[
        Branch { trunk: Trunk::Pages(&trunk), start: 34, tokens: &short },
        Branch { trunk: Trunk::Branch(0), start: 35, tokens: &short[..2] },
    ])?;
    let read = |pages, layer| Spans { pages, layer, spans: vec![0..37, 30..35, 36..37] };
    decoder.means(&[read(&trunk, 1), read(&pages[0], 0), read(&pages[0], 1), read(&pages[1], 1)])
}

/// Three rows of a norm and three of a gate, each wider than a block.
fn wide_rows(kernels: &dyn Kernels, scale: f64) -> Result<Vec<Vec<f32>>> {
    let mut random = Rng::with_seed(1);
    let mut matrix = |rows, width| {
        let values = (0..rows * width).map(|_| f32::from(random.i8(..)) / 128.0).collect();
        Tensor::from_vec(values, (rows, width), &Device::Cpu)?.to_dtype(kernels.storage().1)
    };
    let normed =
        kernels.rms_norm(&(matrix(3, 2568)? * scale)?, &matrix(1, 2568)?.squeeze(0)?, 1e-6)?;
    let gated = kernels.swiglu(matrix(1028, 8)?, matrix(1028, 8)?)?.apply(&matrix(3, 8)?, None)?;
    Ok([normed.to_dtype(DType::F32)?.to_vec2()?, gated.to_dtype(DType::F32)?.to_vec2()?].concat())
}

/// Whether all five kernels are right on small inputs, in both orders of their threads.
fn kernels_are_correct(emulator: &Arc<Emulator>) -> bool {
    let expected = branches(Box::new(Reference)).unwrap();
    let wide = wide_rows(&Reference, 1.0).unwrap();
    [false, true].into_iter().all(|is_reversed| {
        emulator.state.lock().unwrap().is_reversed = is_reversed;
        let steps = [QueryRun { start: 70, rows: 23 }, QueryRun { start: 0, rows: 1 }];
        attention_error(&*fused(emulator), &shape(3, 1, 24), 70, &steps)
            .is_ok_and(|error| error <= ROUNDING)
            && wide_rows(&*fused(emulator), 1.0)
                .is_ok_and(|ours| worst_error(&ours, &wide) <= ROUNDING)
            && branches(fused(emulator))
                .is_ok_and(|ours| worst_error(&ours, &expected) <= 2.0 * ROUNDING)
    })
}

#[test]
fn attention_matches_for_each_familys_heads_at_every_edge_and_in_both_orders() {
    let emulator = Emulator::new();
    let step = |(start, rows)| QueryRun { start, rows };
    // Those of Qwen3-4B, Llama 3.1 and SmolLM3; of Qwen3-0.6B; of SmolLM2; and a padded head.
    for (config, past, steps) in [
        (shape(8, 2, 128), 65, vec![(0, 17), (65, 1), (31, 2), (64, 16)]),
        (shape(2, 1, 128), 1100, vec![(1100, 3), (511, 2), (1023, 33)]),
        (shape(9, 3, 64), 33, vec![(0, 1), (0, 65), (32, 32), (33, 22), (1, 31)]),
        (shape(1, 1, 72), 600, vec![(450, 70), (600, 1)]),
    ] {
        for is_reversed in [false, true] {
            emulator.state.lock().unwrap().is_reversed = is_reversed;
            let steps: Vec<_> = steps.iter().copied().map(step).collect();
            let error = attention_error(&*fused(&emulator), &config, past, &steps).unwrap();
            assert!(error <= ROUNDING, "{config:?}, reversed {is_reversed}: {error}");
        }
    }
}

#[test]
fn the_plain_path_keeps_its_scores_in_f32_too() {
    let plain = Backend::Tensors(crate::device::Device::Cpu, Dtype::Bf16).kernels().unwrap();
    let error =
        attention_error(&*plain, &shape(8, 2, 128), 600, &[QueryRun { start: 600, rows: 40 }]);
    assert!(*error.as_ref().unwrap() <= ROUNDING, "{error:?}");
}

#[test]
fn a_norm_turns_an_overflow_into_nan() {
    let rows = wide_rows(&*fused(&Emulator::new()), 1e25).unwrap();
    assert!(rows[..3].concat().iter().all(|value| value.is_nan()));
}

#[test]
fn the_tests_fail_without_any_one_barrier_wait_or_bound() {
    assert!(kernels_are_correct(&Emulator::new()));
    let in_tile = "rows[query] < tile.rows && ";
    // The file, the text, which of its occurrences, and what takes its place.
    for (file, text, nth, replacement) in [
        ("attention.cuh", "__syncthreads();", 0, ""),
        ("attention.cuh", "__syncthreads();", 1, ""),
        ("rowwise.cuh", "__syncthreads();", 0, ""),
        ("pooling.cuh", "__syncthreads();", 0, ""),
        ("attention.cuh", "wait_for_copies();", 0, ""),
        ("attention.cuh", "wait_for_copies();", 1, ""),
        ("attention.cuh", in_tile, 0, ""),
        ("attention.cuh", in_tile, 1, ""),
        ("attention.cuh", "min(key, tile.end_key - 1)", 0, "key"),
        ("attention.cuh", "key < seen", 0, "key <= seen"),
        ("rowwise.cuh", "if (head >= all_heads) return;", 0, ""),
        ("rowwise.cuh", "if (column >= args.width) return;", 0, ""),
        ("pooling.cuh", " || !has_column", 0, ""),
    ] {
        let broken = Emulator::edited(|name, mut source| {
            if name == file {
                let (at, _) = source.match_indices(text).nth(nth).expect(text);
                source.replace_range(at..at + text.len(), replacement);
            }
            source
        });
        assert!(!kernels_are_correct(&broken), "{file}: {text} ({nth})");
    }
}

#[test]
fn whole_decoders_match_transformers() {
    let emulator = Emulator::new();
    for model in ["llama", "llama3", "qwen3", "smollm3"] {
        let folder =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/models").join(model);
        let decoder = decoder(&Checkpoint::open(&folder).unwrap(), 3, fused(&emulator));
        for case in fs::read_to_string(folder.join("expected.jsonl")).unwrap().lines() {
            let mut case: Value = serde_json::from_str(case).unwrap();
            let tokens: Vec<u32> = serde_json::from_value(case["tokens"].take()).unwrap();
            let pages = &decoder.forward_branches(&[uncached(&tokens)]).unwrap()[0];
            for (pooling, start) in [("last", tokens.len() - 1), ("mean", 0)] {
                let spans = Vec::from_iter(Some(start..tokens.len()));
                let reads = [0, 1, 2, 3].map(|layer| Spans { pages, layer, spans: spans.clone() });
                let expected: Vec<Vec<f32>> = serde_json::from_value(case[pooling].take()).unwrap();
                let error = worst_error(&decoder.means(&reads).unwrap(), &expected);
                // As for the plain path in bf16.
                assert!(error <= 8e-2, "{model}, {} tokens, {pooling}: {error}", tokens.len());
            }
        }
    }
}

#[test]
fn the_self_test_passes_the_kernels_and_catches_a_join_that_drops_a_part() {
    let failures = |emulator| {
        let checks = compare(fused(&emulator), Dtype::Bf16, false).unwrap();
        Vec::from_iter(checks.iter().filter(|check| !check.passed).map(|check| check.name))
    };
    assert_eq!(failures(Emulator::new()), [""; 0]);
    let broken = Emulator::edited(|_, source| source.replace("int part = 0;", "int part = 1;"));
    assert!(failures(broken).contains(&"long"));
}

#[test]
fn a_layer_takes_nine_launches_and_pooling_one_whatever_the_batch() {
    let emulator = Emulator::new();
    let checkpoint = Checkpoint::random(shape(4, 1, 8));
    let launches = || std::mem::take(&mut emulator.state.lock().unwrap().launches);
    let decoder = decoder(&checkpoint, 2, fused(&emulator));
    let page = tokens(32);
    let short = tokens(5);
    let long = vec![decoder.forward_branches(&[uncached(&page)]).unwrap().remove(0).remove(0); 20];
    let layer = [
        "add_norm",
        "cublas",
        "rotate",
        "attend_64",
        "cublas",
        "add_norm",
        "cublas",
        "swiglu",
        "cublas",
    ];
    assert_eq!(launches(), layer.repeat(2));

    // Some of these have their keys split.
    let on_long = |start| Branch { trunk: Trunk::Pages(&long), start, tokens: &short };
    let pages = decoder
        .forward_branches(&[on_long(640), uncached(&page), on_long(601), on_long(3)])
        .unwrap();
    assert_eq!(launches(), layer.repeat(2));
    let reads = pages.iter().zip([0, 1, 2, 2]).map(|(pages, layer)| Spans {
        pages,
        layer,
        spans: vec![0..4, 2..3],
    });
    decoder.means(&Vec::from_iter(reads)).unwrap();
    assert_eq!(launches(), ["pool"]);
}

#[test]
fn a_step_copies_no_cached_key_or_value_even_from_inside_a_page() {
    let decoder = decoder(&Checkpoint::random(shape(4, 1, 8)), 2, fused(&Emulator::new()));
    let addresses = |pages: &[Arc<Page>]| {
        let pages = pages.iter().map(|page| page.all_layers::<ScatteredPage>().unwrap());
        pages.flat_map(|page| page.addresses.clone()).collect::<Vec<_>>()
    };
    let trunk = decoder.forward_branches(&[uncached(&tokens(50))]).unwrap().remove(0);
    let step = Branch { trunk: Trunk::Pages(&trunk), start: 45, tokens: &[1, 2, 3] };
    let branch = addresses(&decoder.forward_branches(&[step]).unwrap()[0]);
    let trunk = addresses(&trunk);
    assert_eq!(branch[..45], trunk[..45]);
    assert!(branch.len() == 48 && branch[45..].iter().all(|new| !trunk.contains(new)));
}
