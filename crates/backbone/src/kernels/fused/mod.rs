//! Tacit's own CUDA kernels, in bf16. Their source is in this crate's `cuda` folder.
//!
//! Every launch goes through [`Gpu`], so the tests can run the kernels on an emulator.

mod batch;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(all(test, target_os = "linux"))]
mod emulator;
mod gpu;
mod launches;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod tiles;

use std::ops::Range;
use std::sync::Arc;

use candle_core::{DType, Device, Result, Tensor, bail};

use self::batch::Batch;
use self::gpu::Gpu;
use self::launches::{AddNorm, Pool, Span, Swiglu};
use super::tensors::Tensors;
use crate::checkpoint::{Config, Rotation};
use crate::kernels::interface::{Attention, DenseOutput, Kernels, Linear};
use crate::paging::Sequence;

/// One sequence's hidden states at one layer, and the spans of them to average.
pub(crate) struct PoolingInput<'a> {
    /// `[tokens, width]` for each page.
    pub pages: Vec<&'a Tensor>,
    pub spans: &'a [Range<usize>],
}

pub(crate) struct Fused {
    gpu: Arc<dyn Gpu>,
    /// For the few operations that run once in a pass.
    tensors: Tensors,
}

impl Fused {
    /// Whether the kernels take this shape: they move 16 bytes at a time, and hold a head in
    /// registers.
    pub fn supports(config: &Config) -> bool {
        let Config { width, mlp_width, head_width, .. } = *config;
        let is_aligned = width.is_multiple_of(8) && mlp_width.is_multiple_of(4);
        is_aligned && head_width.is_multiple_of(8) && head_width <= 128
    }

    pub fn open(device: Device) -> Result<Self> {
        match device {
            #[cfg(feature = "cuda")]
            Device::Cuda(_) => Ok(Self::on(Arc::new(cuda::Cuda::new(device)?))),
            _ => bail!("the fused kernels run only on CUDA"),
        }
    }

    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    fn on(gpu: Arc<dyn Gpu>) -> Self {
        Self { tensors: Tensors { device: gpu.device().clone(), dtype: DType::BF16 }, gpu }
    }

    pub fn batch<'a>(
        &'a self,
        config: &'a Config,
        depth: usize,
        sequences: &[Sequence],
    ) -> Result<Batch<'a>> {
        if !Self::supports(config) {
            bail!("the fused kernels do not take this backbone's shape")
        }
        Batch::new(&*self.gpu, config, depth, sequences)
    }

    /// Returns `hidden + update` and the RMSNorm of that sum, each `[rows, width]`.
    pub fn add_norm(
        &self,
        hidden: &Tensor,
        update: Option<&DenseOutput>,
        weight: &Tensor,
        epsilon: f32,
    ) -> Result<[Tensor; 2]> {
        let gpu = &*self.gpu;
        let (rows, width) = hidden.dims2()?;
        let sum = gpu.allocate((rows, width), DType::BF16)?;
        let normed = gpu.allocate((rows, width), DType::BF16)?;
        let arguments = AddNorm {
            hidden: gpu.address(hidden)?,
            update: gpu.address_or_null(update.map(|update| &update.values))?,
            bias: gpu.address_or_null(update.and_then(|update| update.bias))?,
            weight: gpu.address(weight)?,
            sum: gpu.address(&sum)?,
            normed: gpu.address(&normed)?,
            width: width as u32,
            epsilon,
        };
        arguments.launch(gpu, rows)?;
        Ok([sum, normed])
    }

    /// Returns the mean of every span of every input as `[spans, width]`, from one launch.
    pub fn all_means(&self, inputs: &[PoolingInput]) -> Result<Tensor> {
        let gpu = &*self.gpu;
        let width = inputs[0].pages[0].dim(1)?;
        let mut pages = Vec::new();
        let mut spans = Vec::new();
        for input in inputs {
            let first_page = pages.len() as u32;
            for page in &input.pages {
                pages.push(gpu.address(page)?);
            }
            let tokens: usize = input.pages.iter().map(|page| page.dims()[0]).sum();
            for &Range { start, end } in input.spans {
                assert!(start < end && end <= tokens);
                spans.push(Span { first_page, start: start as u32, end: end as u32 });
            }
        }
        let means = gpu.allocate((spans.len(), width), DType::F32)?;
        let tables = [gpu.upload(&pages)?, gpu.upload(&spans)?];
        let arguments = Pool {
            pages: gpu.address(&tables[0])?,
            spans: gpu.address(&tables[1])?,
            means: gpu.address(&means)?,
            width: width as u64,
        };
        arguments.launch(gpu, spans.len())?;
        Ok(means)
    }
}

impl Kernels for Fused {
    fn name(&self) -> &'static str {
        "fused"
    }

    fn storage(&self) -> (&Device, DType) {
        self.tensors.storage()
    }

    fn linear(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Box<dyn Linear>> {
        Ok(Box::new(Dense { gpu: Arc::clone(&self.gpu), weight, bias, is_gated: false }))
    }

    fn swiglu(&self, gate: Tensor, up: Tensor) -> Result<Box<dyn Linear>> {
        let weight = Tensor::cat(&[gate, up], 0)?;
        Ok(Box::new(Dense { gpu: Arc::clone(&self.gpu), weight, bias: None, is_gated: true }))
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f32) -> Result<Tensor> {
        let runs = x.reshape(((), weight.dim(0)?))?;
        let [_, normed] = self.add_norm(&runs, None, weight, epsilon)?;
        normed.reshape(x.shape())
    }

    fn rope(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        self.tensors.rope(x, rotation)
    }

    fn attention<'a>(
        &'a self,
        config: &'a Config,
        depth: usize,
        sequences: &'a [Sequence<'a>],
    ) -> Result<Box<dyn Attention + 'a>> {
        Ok(Box::new(self.batch(config, depth, sequences)?))
    }

    fn expose_overflow(&self, x: Tensor) -> Result<Tensor> {
        self.tensors.expose_overflow(x)
    }

    fn means(&self, pages: &[&Tensor], spans: &[Range<usize>]) -> Result<Tensor> {
        self.all_means(&[PoolingInput { pages: pages.to_vec(), spans }])
    }
}

struct Dense {
    gpu: Arc<dyn Gpu>,
    /// `[outputs, inputs]`. A gated layer has the gate's rows and then the up projection's.
    weight: Tensor,
    bias: Option<Tensor>,
    is_gated: bool,
}

impl Linear for Dense {
    fn apply(&self, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let DenseOutput { values, bias } = self.product(x)?;
        bias.into_iter().chain(residual).try_fold(values, |sum, term| sum.broadcast_add(term))
    }

    fn product(&self, x: &Tensor) -> Result<DenseOutput<'_>> {
        let gpu = &*self.gpu;
        let mut values = self.gpu.multiply(x, &self.weight)?;
        if self.is_gated {
            let rows = values.dim(0)?;
            let width = values.dim(1)? / 2;
            let output = gpu.allocate((rows, width), DType::BF16)?;
            let arguments = Swiglu {
                gate_and_up: gpu.address(&values)?,
                output: gpu.address(&output)?,
                width: width as u64,
            };
            arguments.launch(gpu, rows)?;
            values = output;
        }
        Ok(DenseOutput { values, bias: self.bias.as_ref() })
    }
}
