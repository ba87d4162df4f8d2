//! All that `tacit-backbone` exported.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use tacit_backbone::{
    Backend, Checkpoint, Comparison, Config, Decoder, Device, Dtype, Error, PAGE_TOKENS, Page,
    Segment, Spans, check,
};

type Result<T> = std::result::Result<T, Error>;

implements!(Device, Dtype: Copy + Debug + Default + Eq + Serialize);
implements!(Device, Dtype: Display + FromStr<Err = &'static str>);
implements!(Backend: Copy + Debug + Eq);
implements!(Comparison: Clone + Debug + Serialize);
implements!(Checkpoint: Debug);
implements!(Config: Clone + Debug + PartialEq);
implements!(Decoder, Page, Segment, Spans: Sized);
implements!(Error: std::error::Error + From<candle_core::Error>);

fields! { Comparison { name: &'static str, error: f32, tolerance: f32, passed: bool } }
fields! { Config { layers: usize, width: usize, vocabulary: usize, context: usize } }

fn literals<'a>(pages: &'a [Arc<Page>], tokens: &'a [u32], layer: usize, spans: Vec<Range<usize>>) {
    let _: Segment<'a> = Segment { past: pages, tokens };
    let _: Spans<'a> = Spans { pages, layer, spans };
}

fn devices(index: usize) -> [Device; 4] {
    use Device::*;
    [Auto, Cpu, Cuda(index), Metal]
}

fn dtypes() -> [Dtype; 5] {
    use Dtype::*;
    [Auto, F32, I16, Bf16, F16]
}

fn backends(device: Device, dtype: Dtype) -> [Backend; 4] {
    use Backend::*;
    [Cpu, CpuI16, Reference, Tensors(device, dtype)]
}

fn errors(text: fn() -> String, path: PathBuf, size: usize, token: u32) {
    use Error::*;
    let _ = [File { path, cause: text() }, Weights { name: text(), problem: text() }];
    let _ = [NoSuchLayer { layer: size, deepest: size }, UnknownToken { token, size }];
    let _: [fn(String) -> Error; 4] = [Config, Unsupported, Threads, Device];
    let _: fn(candle_core::Error) -> Error = Tensor;
}

const _: usize = PAGE_TOKENS;

fn functions() {
    let _: fn(Backend) -> Result<Vec<Comparison>> = check;

    let _: fn(Device, Dtype) -> Result<Backend> = Backend::choose;
    let _: fn(Backend) -> Device = Backend::device;
    let _: fn(Backend) -> Dtype = Backend::dtype;

    let _: fn(&Path) -> Result<Checkpoint> = Checkpoint::open;
    let _: fn(Config) -> Checkpoint = Checkpoint::random;
    let _: fn(&Checkpoint) -> &Config = Checkpoint::config;
    let _: fn(&Checkpoint, usize) -> BTreeSet<&str> = Checkpoint::weight_files;
    let _: fn(&Checkpoint) -> Option<&str> = Checkpoint::head_file;
    let _: fn(&Checkpoint, &[u32]) -> Result<Vec<Vec<f32>>> = Checkpoint::head_rows;

    let _: fn(&str) -> Result<Config> = Config::from_json;
    let _: fn(&Config) -> usize = Config::attention_break_even;
    let _: fn(&Config, usize, usize) -> f64 = Config::operations;

    let _: fn(&Checkpoint, &BTreeSet<usize>, Backend, usize) -> Result<Decoder> = Decoder::load;
    let _: fn(&Decoder) -> &Config = Decoder::config;
    let _: fn(&Decoder) -> &[String] = Decoder::digests;
    let _: fn(&Decoder) -> &'static str = Decoder::kernels;
    let _: fn(&Decoder) -> usize = Decoder::threads;
    let _: fn(&Decoder) -> Result<Option<usize>> = Decoder::free_bytes;
    let _: fn(&Decoder) -> Result<()> = Decoder::release_unused;
    let _: fn(&Decoder, &[Segment]) -> Result<Vec<Vec<Page>>> = Decoder::forward;
    let _: fn(&Decoder, &[Spans]) -> Result<Vec<Vec<f32>>> = Decoder::means;

    let _: fn(&Error) -> bool = Error::is_out_of_memory;

    let _: fn(&Page, usize) -> Option<Vec<Vec<f32>>> = Page::states;
    let _: fn(&Page) -> usize = Page::bytes;
}
