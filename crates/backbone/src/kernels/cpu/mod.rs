//! Kernels tuned for the CPU, on vector instructions chosen at run time.
//!
//! Dense layers and attention are both built on one register [`tile`], whose right-hand side is
//! packed ahead of time: weights when they are loaded, keys and values when their page is written.

mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod dense;
mod isa;
mod matrix;
mod means;
mod panel_page;
mod quantize;
mod rowwise;
mod tile;

use std::ops::Range;

use candle_core::{Result, Tensor, bail};
use rayon::prelude::*;

use self::dense::Dense;
pub use self::isa::Isa;
use self::matrix::Borrowed;
pub use self::panel_page::PanelPage;
use super::paged::{Paged, PagedAttention};
use super::{Attention, Kernels, KeyValues, Linear, Sequence};
use crate::rope::Rotation;
use crate::{Config, PAGE_TOKENS};

/// The arithmetic of the dense layers, and of queries against keys. All else is f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    F32,
    I16,
}

#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    pub isa: Isa,
    pub precision: Precision,
}

impl Cpu {
    pub fn new(precision: Precision) -> Self {
        Self { isa: Isa::best(), precision }
    }
}

impl Kernels for Cpu {
    fn name(&self) -> &'static str {
        self.isa.name()
    }

    fn linear(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Box<dyn Linear>> {
        let bias = bias.map(|bias| bias.to_vec1()).transpose()?;
        Ok(Box::new(Dense::linear(*self, Borrowed::new(&weight).rows()?, bias)))
    }

    fn swiglu(&self, gate: Tensor, up: Tensor) -> Result<Box<dyn Linear>> {
        let (gate, up) = (Borrowed::new(&gate), Borrowed::new(&up));
        Ok(Box::new(Dense::swiglu(*self, gate.rows()?, up.rows()?)))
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
}

impl Paged for Cpu {
    fn key_values(
        &self,
        keys: &Tensor,
        values: &Tensor,
        head_width: usize,
    ) -> Result<Vec<KeyValues>> {
        let (keys, values) = (Borrowed::new(keys), Borrowed::new(values));
        let (keys, values) = (keys.rows()?, values.rows()?);
        let pages = (0..keys.count).into_par_iter().step_by(PAGE_TOKENS).map(|start| {
            let rows = start..keys.count.min(start + PAGE_TOKENS);
            KeyValues::Panels(PanelPage::pack(*self, keys, values, rows, head_width))
        });
        Ok(pages.collect())
    }

    fn attend(&self, queries: &Tensor, pages: &[&KeyValues], start: usize) -> Result<Tensor> {
        let pages = pages.iter().map(|page| match page {
            KeyValues::Panels(page) => Ok(page),
            _ => bail!("a page of other kernels"),
        });
        let pages: Vec<_> = pages.collect::<Result<_>>()?;
        attention::attend(*self, Borrowed::new(queries).rows()?, &pages, start)
    }
}
