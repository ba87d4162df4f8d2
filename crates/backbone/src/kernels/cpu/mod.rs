//! Kernels tuned for the CPU, on vector instructions chosen at run time.
//!
//! Dense layers and attention are both built on one register [`tile`], whose right-hand side is
//! packed ahead of time: weights when they are loaded, keys and values when their page is written.
//! Where the processor has AMX, dense layers in i8 use its matrix registers instead.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod amx;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod amx_dense;
mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod dense;
mod epilogue;
mod hadamard;
mod int16;
mod int8;
mod int8_tile;
mod isa;
mod matrix;
mod means;
#[cfg(target_arch = "aarch64")]
mod neon;
mod panel_page;
mod panels;
mod rowwise;
mod tile;

use std::ops::Range;

use candle_core::{Result, Tensor};

pub use self::isa::Isa;
use self::matrix::Borrowed;
use self::panel_page::PanelPage;
pub use self::panels::{Panels, Shape};
use super::paged::PagedAttention;
use crate::checkpoint::{Config, Rotation};
use crate::device::Precision;
use crate::kernels::interface::{Attention, Kernels, Linear, Paged};
use crate::paging::{KeyValues, Sequence};

/// The tuned kernels for one instruction set and one precision.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    pub isa: Isa,
    pub precision: Precision,
}

impl Cpu {
    pub fn new(precision: Precision) -> Self {
        Self { isa: Isa::best(precision), precision }
    }
}

impl Kernels for Cpu {
    fn name(&self) -> &'static str {
        self.isa.name()
    }

    fn linear(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Box<dyn Linear>> {
        let bias = bias.map(|bias| bias.to_vec1()).transpose()?;
        Ok(Box::new(Panels::linear(*self, Borrowed::new(&weight).rows()?, bias.as_deref())))
    }

    fn swiglu(&self, gate: Tensor, up: Tensor) -> Result<Box<dyn Linear>> {
        let gate = Borrowed::new(&gate);
        let up = Borrowed::new(&up);
        Ok(Box::new(Panels::swiglu(*self, gate.rows()?, up.rows()?)))
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f32) -> Result<Tensor> {
        rowwise::rms_norm(self.isa, Borrowed::new(x).rows()?, &weight.to_vec1()?, epsilon)
    }

    fn rope(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        let [x, cos, sin] = [x, &rotation.cos, &rotation.sin].map(Borrowed::new);
        rowwise::rope(x.rows()?, cos.rows()?, sin.rows()?)
    }

    fn attention<'a>(
        &'a self,
        config: &'a Config,
        _depth: usize,
        sequences: &'a [Sequence<'a>],
    ) -> Result<Box<dyn Attention + 'a>> {
        Ok(Box::new(PagedAttention::new(self, config.head_width, sequences)))
    }

    fn means(&self, pages: &[&Tensor], spans: &[Range<usize>]) -> Result<Tensor> {
        means::means(pages, spans)
    }

    fn paged(&self) -> Option<&dyn Paged> {
        Some(self)
    }
}

impl Paged for Cpu {
    fn page(
        &self,
        carried: Option<(&KeyValues, usize)>,
        [keys, values]: [&Tensor; 2],
        head_width: usize,
    ) -> Result<KeyValues> {
        let keys = Borrowed::new(keys);
        let values = Borrowed::new(values);
        let keys = keys.rows()?;
        let values = values.rows()?;
        let (page, kept) = match carried {
            Some((page, tokens)) => (page.downcast::<PanelPage>()?.clone(), tokens),
            None => (PanelPage::empty(*self, keys.width / head_width, head_width), 0),
        };
        let page = page.continued(*self, kept, keys, values);
        Ok(KeyValues::new(page.bytes(), page))
    }

    fn attend(&self, queries: &Tensor, pages: &[&KeyValues], start: usize) -> Result<Tensor> {
        let pages: Vec<&PanelPage> =
            pages.iter().map(|page| page.downcast()).collect::<Result<_>>()?;
        attention::attend(*self, Borrowed::new(queries).rows()?, &pages, start)
    }
}
