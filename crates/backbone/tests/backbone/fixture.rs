//! The checkpoints, copies of them to damage, and ways to run and compare them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use candle_core::{Device, Tensor};
use serde::Deserialize;
use serde_json::Value;
use tacit_backbone::{Backend, Checkpoint, Decoder, Dtype, Error, Page, Segment};
use tempfile::TempDir;

pub const MODELS: [&str; 5] = ["llama", "llama3", "qwen2", "qwen3", "smollm3"];
pub const SHARDED: &str = "qwen3";
pub const BACKENDS: [Backend; 5] =
    [Backend::Cpu, Backend::CpuI16, Backend::CpuI8, Backend::Reference, tensors(Dtype::F32)];
pub const EVERY_LAYER: [usize; 4] = [0, 1, 2, 3];
pub const ROUNDING: f32 = 2e-5;
pub const WEIGHTS: &str = "model.safetensors";
pub const INDEX: &str = "model.safetensors.index.json";

/// What a GPU runs, on the CPU.
pub const fn tensors(dtype: Dtype) -> Backend {
    Backend::Tensors(tacit_backbone::Device::Cpu, dtype)
}

pub fn folder(model: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/models").join(model)
}

/// A sequence, with transformers' pooled state at each layer.
#[derive(Deserialize)]
pub struct Expected {
    pub tokens: Vec<u32>,
    pub last: Vec<Vec<f32>>,
    pub mean: Vec<Vec<f32>>,
}

pub fn expected(model: &str) -> Vec<Expected> {
    let lines = fs::read_to_string(folder(model).join("expected.jsonl")).unwrap();
    let cases: Vec<_> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty());
    cases
}

pub fn try_load(folder: &Path, taps: &[usize], backend: Backend) -> Result<Decoder, Error> {
    Decoder::load(&Checkpoint::open(folder)?, &taps.iter().copied().collect(), backend, 2)
}

pub fn load(model: &str, taps: &[usize], backend: Backend) -> Decoder {
    try_load(&folder(model), taps, backend).unwrap()
}

pub fn random_tokens(seed: u64, length: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.u32(0..256)).collect()
}

pub fn one_pass(decoder: &Decoder, tokens: &[u32]) -> Vec<Page> {
    decoder.forward(&[Segment { past: &[], tokens }]).unwrap().remove(0)
}

/// One row for each token.
pub fn states<'a>(pages: impl IntoIterator<Item = &'a Page>, layer: usize) -> Vec<Vec<f32>> {
    pages.into_iter().flat_map(|page| page.states(layer).unwrap()).collect()
}

pub fn assert_equals_one_pass(decoder: &Decoder, pages: &[Arc<Page>], tokens: &[u32], case: &str) {
    let whole = one_pass(decoder, tokens);
    for layer in EVERY_LAYER {
        let rows = states(pages.iter().map(Arc::as_ref), layer);
        assert_eq!(rows.len(), tokens.len(), "{case}");
        for (token, (row, expected)) in rows.iter().zip(states(&whole, layer)).enumerate() {
            let error = relative_error(row, &expected);
            assert!(error <= ROUNDING, "{case}, layer {layer}, token {token}: {error:e}");
        }
    }
}

pub fn into_shared(pages: Vec<Page>) -> Vec<Arc<Page>> {
    pages.into_iter().map(Arc::new).collect()
}

/// The L2 norm of the difference, divided by that of `expected`.
pub fn relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    let difference: f32 = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (difference / expected.iter().map(|value| value * value).sum::<f32>()).sqrt()
}

/// A copy of a model's folder, which a test may change.
pub struct ModelCopy(TempDir);

impl ModelCopy {
    pub fn of(model: &str) -> Self {
        let copy = TempDir::new().unwrap();
        for entry in fs::read_dir(folder(model)).unwrap().map(Result::unwrap) {
            fs::write(copy.path().join(entry.file_name()), fs::read(entry.path()).unwrap())
                .unwrap();
        }
        Self(copy)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path().join(file)).unwrap();
    }

    pub fn edit_bytes(&self, file: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.path().join(file)).unwrap();
        edit(&mut bytes);
        fs::write(self.path().join(file), bytes).unwrap();
    }

    pub fn edit_json(&self, file: &str, edit: impl FnOnce(&mut Value)) {
        self.edit_bytes(file, |bytes| {
            let mut json = serde_json::from_slice(bytes).unwrap();
            edit(&mut json);
            *bytes = json.to_string().into_bytes();
        });
    }

    pub fn edit_weights(&self, edit: impl FnOnce(&mut HashMap<String, Tensor>)) {
        let path = self.path().join(WEIGHTS);
        let mut tensors = candle_core::safetensors::load(&path, &Device::Cpu).unwrap();
        edit(&mut tensors);
        candle_core::safetensors::save(&tensors, &path).unwrap();
    }

    pub fn scale(&self, name: &str, factor: f64) {
        self.edit_weights(|tensors| {
            let tensor = tensors.get_mut(name).unwrap();
            *tensor = (&*tensor * factor).unwrap();
        });
    }

    /// Each tensor's name, and the shard that holds it.
    pub fn shards(&self) -> HashMap<String, String> {
        let index: Value =
            serde_json::from_slice(&fs::read(self.path().join(INDEX)).unwrap()).unwrap();
        HashMap::deserialize(&index["weight_map"]).unwrap()
    }
}
