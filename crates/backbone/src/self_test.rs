//! A self-test that compares a backend's kernels, and a small decoder on them, with the reference.

use std::ops::Range;
use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use serde::Serialize;

use crate::backend::Backend;
use crate::checkpoint::{Checkpoint, Config, Rotation};
use crate::decoder::Decoder;
use crate::device::{Dtype, gpu};
use crate::error::Result;
use crate::kernels::{Kernels, Reference};
use crate::paging::{Branch, PAGE_TOKENS, Page, Segment, Sequence, Spans, Trunk, assemble_pages};

/// A tiny config with Qwen3's features and head width.
const SMALL_DECODER: &str = r#"{
    "model_type": "qwen3", "num_hidden_layers": 2, "hidden_size": 128, "intermediate_size": 256,
    "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 128, "vocab_size": 256,
    "max_position_embeddings": 1024
}"#;
const DEPTH: usize = 2;

/// A length that is more than one tile of queries, and ends inside a page.
const LONGEST: usize = 549;
/// Long enough that keys are split among blocks, and that the plain path's tiles shrink.
const LONG_PAST: usize = 4391;
/// Scales the queries so that scores have a spread of 4. A few keys then dominate, and a kernel
/// that loses one is caught.
const SHARPNESS: f64 = 48.0;

/// Some queries, after the first `start` tokens of a cached sequence.
#[derive(Clone, Copy)]
pub(crate) struct QueryRun {
    pub start: usize,
    pub rows: usize,
}

/// The result of one part of the self-test.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What was compared, such as `rope`.
    pub name: &'static str,
    /// The largest relative L2 error of any row.
    pub error: f32,
    /// The largest error that the backend's dtype allows.
    pub tolerance: f32,
    /// Whether the error is within the tolerance.
    pub passed: bool,
}

/// Runs each of a backend's kernels and a small decoder, and compares them with the reference.
pub fn check(backend: Backend) -> Result<Vec<Comparison>> {
    let is_gpu = backend.device() != crate::device::Device::Cpu;
    let kernels = backend.kernels()?;
    let device = kernels.storage().0.clone();
    let comparisons = gpu::with_autorelease_pool(|| compare(kernels, backend.dtype(), is_gpu));
    // A fault may have killed the device, and closing its cuBLAS handle would then panic.
    comparisons.inspect_err(|_| _ = std::mem::ManuallyDrop::new(device))
}

/// Only a GPU is given many queries on a long past, as a CPU would take seconds over them.
pub(crate) fn compare(
    kernels: Box<dyn Kernels>,
    dtype: Dtype,
    is_gpu: bool,
) -> Result<Vec<Comparison>> {
    let tolerance = match dtype {
        Dtype::F32 => 1e-4,
        Dtype::I16 => 2e-3,
        Dtype::F16 => 1e-2,
        Dtype::Auto | Dtype::Bf16 | Dtype::I8 => 5e-2,
    };
    let compare = |((name, ours), (_, expected)): (NamedOutput, NamedOutput)| {
        let errors = ours.iter().zip(&expected).map(|(a, b)| relative_error(a, b));
        // `total_cmp` ranks NaN above every number, so a NaN fails the comparison.
        let error = errors.map(f32::abs).max_by(f32::total_cmp).unwrap_or(f32::NAN);
        let passed = error <= tolerance && ours.len() == expected.len();
        Comparison { name, error, tolerance, passed }
    };
    let outputs = |kernels: Box<dyn Kernels>, is_split| -> Result<Vec<_>> {
        let mut outputs = kernel_outputs(&*kernels)?;
        outputs.extend(attention_outputs(&*kernels, is_gpu)?);
        outputs.extend(decoder_outputs(kernels, is_split)?);
        Ok(outputs)
    };
    let ours = outputs(kernels, true)?;
    let expected = outputs(Box::new(Reference), false)?;
    Ok(ours.into_iter().zip(expected).map(compare).collect())
}

/// A comparison's name, and the rows that one set of kernels gave.
type NamedOutput = (&'static str, Vec<Vec<f32>>);

fn kernel_outputs(kernels: &dyn Kernels) -> Result<Vec<NamedOutput>> {
    let (device, dtype) = kernels.storage();
    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = |rows: usize, width: usize| {
        let values = (0..rows * width).map(|_| random.f32() - 0.5).collect();
        Tensor::from_vec(values, (rows, width), &Device::Cpu)?.to_dtype(dtype)?.to_device(device)
    };
    let x = matrix(37, 256)?;
    let gate = matrix(96, 256)?;
    let up = matrix(96, 256)?;
    let bias = matrix(1, 96)?.squeeze(0)?;
    let norm = matrix(1, 128)?.squeeze(0)?;
    // Far positions, which tables of less than f32 would get wrong.
    let frequencies = Config::from_json(SMALL_DECODER)?.rope.frequencies(128);
    let rotation = Rotation::new(&frequencies, &Vec::from_iter(30_000..30_037), device)?;
    let outputs = [
        ("linear", kernels.linear(up.clone(), Some(bias))?.apply(&x, Some(&matrix(37, 96)?))?),
        ("swiglu", kernels.swiglu(gate, up)?.apply(&x, None)?),
        ("norm", kernels.rms_norm(&x, &norm, 1e-6)?),
        ("rope", kernels.rope(&x, &rotation)?),
    ];
    let copied = |(name, x): (_, Tensor)| Ok((name, x.to_dtype(DType::F32)?.to_vec2()?));
    outputs.into_iter().map(copied).collect()
}

/// Tests heads of width 128 and 64, since the fused kernels have a version for each.
fn attention_outputs(kernels: &dyn Kernels, is_gpu: bool) -> Result<Vec<NamedOutput>> {
    let mut config = Config::from_json(SMALL_DECODER)?;
    config.heads = 2;
    config.kv_heads = 1;
    let step = [QueryRun { start: LONG_PAST, rows: if is_gpu { LONGEST } else { 5 } }];
    let long = attention(kernels, &config, LONG_PAST, &step)?;
    config.heads = 6;
    config.kv_heads = 2;
    config.head_width = 64;
    let steps = [QueryRun { start: 0, rows: 67 }, QueryRun { start: LONGEST - 2, rows: 3 }];
    Ok(vec![("long", long), ("narrow", attention(kernels, &config, LONGEST, &steps)?)])
}

/// One layer's attention for a batch of `steps`, on random values that every type holds exactly.
pub(crate) fn attention(
    kernels: &dyn Kernels,
    config: &Config,
    past: usize,
    steps: &[QueryRun],
) -> Result<Vec<Vec<f32>>> {
    let (device, dtype) = kernels.storage();
    let mut random = fastrand::Rng::with_seed(3);
    let mut matrix = |rows: usize, width: usize, scale: f64| {
        let values = (0..rows * width).map(|_| f32::from(random.i8(..)) / 256.0).collect();
        let values = (Tensor::from_vec(values, (rows, width), &Device::Cpu)? * scale)?;
        values.to_dtype(DType::BF16)?.to_dtype(dtype)?.to_device(device)
    };
    let tokens = vec![0; steps.iter().map(|step| step.rows).fold(past, usize::max)];
    let trunk = Sequence::from_branches(&[Branch {
        trunk: Trunk::Pages(&[]),
        start: 0,
        tokens: &tokens[..past],
    }]);
    let mut attention = kernels.attention(config, 1, &trunk)?;
    attention.write(
        0,
        [&matrix(past, config.kv_width(), 1.0)?, &matrix(past, config.kv_width(), 1.0)?],
    )?;
    let pages = assemble_pages(trunk[0].new_pages().zip(attention.into_pages()?), &[], false)?;
    let pages: Vec<_> = pages.into_iter().map(Arc::new).collect();

    let branch = |&QueryRun { start, rows }| Branch {
        trunk: Trunk::Pages(&pages),
        start,
        tokens: &tokens[..rows],
    };
    let sequences = Sequence::from_branches(&Vec::from_iter(steps.iter().map(branch)));
    let rows = steps.iter().map(|step| step.rows).sum();
    let mut attention = kernels.attention(config, 1, &sequences)?;
    attention.write(
        0,
        [&matrix(rows, config.kv_width(), 1.0)?, &matrix(rows, config.kv_width(), 1.0)?],
    )?;
    let attended = attention.attend(0, &matrix(rows, config.query_width(), SHARPNESS)?)?;
    Ok(attended.to_dtype(DType::F32)?.to_vec2()?)
}

/// Unless `is_split`, every sequence is run alone and whole, which is what the others must equal.
fn decoder_outputs(kernels: Box<dyn Kernels>, is_split: bool) -> Result<Vec<NamedOutput>> {
    let checkpoint = Checkpoint::random(Config::from_json(SMALL_DECODER)?);
    let decoder = Decoder::with_kernels(kernels, &checkpoint, &[DEPTH].into())?;
    let mut random = fastrand::Rng::with_seed(2);
    let tokens: Vec<_> = (0..LONGEST).map(|_| random.u32(..256)).collect();
    // Each range continues `past` from its own start. Returns each one's pages, with that past.
    let run = |past: &[Arc<Page>], ranges: &[Range<usize>]| -> Result<Vec<Vec<Arc<Page>>>> {
        let segment = |range: &Range<usize>| Segment {
            past: &past[..range.start / PAGE_TOKENS],
            tokens: &tokens[range.clone()],
        };
        let segments: Vec<_> = ranges.iter().map(segment).collect();
        let whole = |(segment, new): (&Segment, Vec<Page>)| {
            segment.past.iter().cloned().chain(new.into_iter().map(Arc::new)).collect()
        };
        Ok(segments.iter().zip(decoder.forward(&segments)?).map(whole).collect())
    };
    let alone = |past: &[_], range| Result::Ok(run(past, &[range])?.remove(0));

    let whole = alone(&[], 0..LONGEST)?;
    let batch = |ranges: &[Range<usize>]| match is_split {
        true => run(&whole, ranges),
        false => ranges.iter().map(|range| alone(&[], 0..range.end)).collect(),
    };
    let mut chunked = Vec::new();
    for chunk in if is_split { vec![0..32, 32..160, 160..161] } else { vec![0..161; 1] } {
        chunked = alone(&chunked, chunk)?;
    }
    let states = |sequences: &[Vec<Arc<Page>>]| {
        sequences.iter().flatten().flat_map(|page| page.states(DEPTH)).flatten().collect()
    };
    let spans = vec![0..LONGEST, 30..70, LONGEST - 1..LONGEST];
    Ok(vec![
        ("decoder", states(std::slice::from_ref(&whole))),
        ("ragged", states(&batch(&[0..45, 0..1, 0..130, 0..32])?)),
        ("chunked", states(&[chunked])),
        ("cached", states(&batch(&[96..101, 0..40, 0..3, 32..99, 64..65])?)),
        ("pooling", decoder.means(&[Spans { pages: &whole, layer: DEPTH, spans }])?),
    ])
}

pub(crate) fn relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    let distance: f32 = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (distance / expected.iter().map(|value| value * value).sum::<f32>()).sqrt()
}
