//! Pools the hidden states that pages keep, by their mean or their maximum.

use std::ops::Range;

use candle_core::Tensor;

use super::{Decoder, lazy_exit};
use crate::device::gpu;
use crate::error::{Error, Result};
use crate::kernels::PoolingInput;
use crate::paging::{PAGE_TOKENS, Spans};

impl Decoder {
    /// Returns the mean state of every span, in order. The states are pooled on the device.
    pub fn means<'a>(&self, requests: &'a [Spans]) -> Result<Vec<Vec<f32>>> {
        gpu::with_autorelease_pool(|| {
            let requests: Vec<_> =
                requests.iter().filter(|request| !request.spans.is_empty()).collect();
            let means = match self.fused_kernels() {
                _ if requests.is_empty() => return Ok(Vec::new()),
                Some(kernels) => {
                    let input = |request: &&'a Spans| {
                        Ok(PoolingInput { pages: self.states_of(request)?, spans: &request.spans })
                    };
                    kernels.all_means(&requests.iter().map(input).collect::<Result<Vec<_>>>()?)?
                }
                None => self.means_one_by_one(&requests)?,
            };
            Ok(means.to_vec2()?)
        })
    }

    /// Returns the maximum of each dimension over every span, in order.
    pub fn maxima(&self, request: &Spans) -> Result<Vec<Vec<f32>>> {
        let states = self.states_of(request)?;
        let maximum = |span: &Range<usize>| {
            let in_page = |page: usize| {
                let first = page * PAGE_TOKENS;
                let rows = span.start.max(first)..span.end.min(first + PAGE_TOKENS);
                states[page].narrow(0, rows.start - first, rows.len())?.max_keepdim(0)
            };
            let pages = (span.start / PAGE_TOKENS..span.end.div_ceil(PAGE_TOKENS)).map(in_page);
            let maxima = Tensor::cat(&pages.collect::<candle_core::Result<Vec<_>>>()?, 0)?;
            Ok(maxima.max(0)?.to_dtype(candle_core::DType::F32)?.to_vec1()?)
        };
        gpu::with_autorelease_pool(|| request.spans.iter().map(maximum).collect())
    }

    fn means_one_by_one(&self, requests: &[&Spans]) -> Result<Tensor> {
        let is_lazy = |request: &&Spans| self.lazy_exit && request.layer == self.depth();
        if let Some(kernels) = self.kernels.paged().filter(|_| self.lazy_exit) {
            self.finish_exits(kernels, requests.iter().copied().filter(is_lazy))?;
        }
        let means = requests.iter().map(|request| match is_lazy(request) {
            true => lazy_exit::means(request),
            false => Ok(self.kernels.means(&self.states_of(request)?, &request.spans)?),
        });
        Ok(Tensor::cat(&means.collect::<Result<Vec<_>>>()?, 0)?)
    }

    fn states_of<'a>(&self, &Spans { pages, layer, .. }: &Spans<'a>) -> Result<Vec<&'a Tensor>> {
        let states: Option<Vec<_>> = pages.iter().map(|page| page.tensor(layer)).collect();
        states.ok_or(Error::NoSuchLayer { layer, deepest: self.depth() })
    }
}
