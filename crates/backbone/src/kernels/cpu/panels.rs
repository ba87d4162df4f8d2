//! A dense layer's weights, packed as the right-hand side of the register tile.
//!
//! A panel is two vectors wide, with one output in each lane. Down a lane come the output's bias,
//! and then its weights in the layer's precision. Lanes past the last output hold zeros.

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::matrix::{Aligned, Rows};
use super::{Cpu, int8, int16};
use crate::device::Precision;

pub struct Panels {
    pub(super) cpu: Cpu,
    pub(super) shape: Shape,
    /// The words down one lane.
    pub(super) depth: usize,
    /// `[panels, depth, 2 vectors]`, in memory of its own or in a mapped file.
    words: Box<dyn AsRef<[u8]> + Send + Sync>,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub inputs: usize,
    pub outputs: usize,
    /// If so, a panel's first vector holds gate weights and its second the matching up weights.
    pub gated: bool,
}

impl Shape {
    pub fn packed_bytes(self, cpu: Cpu) -> usize {
        let panels = self.outputs.div_ceil(self.outputs_per_panel(cpu.isa.lanes()));
        panels * self.depth(cpu.precision) * 2 * cpu.isa.lanes() * size_of::<u32>()
    }

    #[inline(always)]
    pub(super) fn outputs_per_panel(self, lanes: usize) -> usize {
        if self.gated { lanes } else { 2 * lanes }
    }

    fn depth(self, precision: Precision) -> usize {
        1 + match precision {
            Precision::F32 => self.inputs,
            // A scale comes first.
            Precision::I16 => 1 + int16::words_for(precision, self.inputs),
            Precision::I8 => int8::weight_words(self.inputs),
        }
    }
}

impl Panels {
    pub fn linear(cpu: Cpu, weight: Rows, bias: Option<&[f32]>) -> Self {
        let shape = Shape { inputs: weight.width, outputs: weight.count, gated: false };
        let lanes = cpu.isa.lanes();
        Self::pack(cpu, shape, |panel, lane| {
            let output = panel * 2 * lanes + lane;
            (output < weight.count)
                .then(|| (bias.map_or(0.0, |bias| bias[output]), weight.row(output)))
        })
    }

    pub fn swiglu(cpu: Cpu, gate: Rows, up: Rows) -> Self {
        let shape = Shape { inputs: gate.width, outputs: gate.count, gated: true };
        let lanes = cpu.isa.lanes();
        Self::pack(cpu, shape, |panel, lane| {
            let output = panel * lanes + lane % lanes;
            (output < gate.count).then(|| (0.0, [gate, up][lane / lanes].row(output)))
        })
    }

    /// Takes back the [`Self::bytes`] of such panels, unless they are of another size.
    pub fn from_bytes(
        cpu: Cpu,
        shape: Shape,
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Option<Self> {
        let depth = shape.depth(cpu.precision);
        let fits = bytes.as_ref().len() == shape.packed_bytes(cpu);
        fits.then(|| Self { cpu, shape, depth, words: Box::new(bytes) })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        (*self.words).as_ref()
    }

    /// `source(panel, lane)` gives the bias and the weights of a lane that is in use.
    fn pack<'a>(
        cpu: Cpu,
        shape: Shape,
        source: impl Fn(usize, usize) -> Option<(f32, &'a [f32])> + Sync,
    ) -> Self {
        let depth = shape.depth(cpu.precision);
        let panel_width = 2 * cpu.isa.lanes();
        let mut words = Aligned::zeroed(shape.packed_bytes(cpu) / size_of::<u32>());
        let panels = words.view_mut::<u32>().par_chunks_exact_mut(depth * panel_width);
        panels.enumerate().for_each(|(index, panel)| {
            for lane in 0..panel_width {
                let Some((bias, weights)) = source(index, lane) else { continue };
                let words = encode_lane(cpu, depth, bias, weights);
                for (entry, word) in panel.chunks_exact_mut(panel_width).zip(words) {
                    entry[lane] = word;
                }
            }
        });
        Self { cpu, shape, depth, words: Box::new(words) }
    }
}

fn encode_lane(cpu: Cpu, depth: usize, bias: f32, weights: &[f32]) -> Vec<u32> {
    let mut words = Vec::with_capacity(depth);
    words.push(bias.to_bits());
    match cpu.precision {
        Precision::F32 => words.extend(cast_slice::<_, u32>(weights)),
        Precision::I16 => {
            words.resize(depth, 0);
            words[1] = int16::encode(cpu, weights, &mut words[2..], int16::WEIGHT_LENGTH).to_bits();
        }
        Precision::I8 => int8::encode_weights(cpu.isa, weights, &mut words),
    }
    words
}
