//! One layer's keys and values for one page, as panels for the register tile.

use bytemuck::cast_slice;

use super::Cpu;
use super::int16::{WEIGHT_LENGTH, encode, words_for};
use super::isa::Vectors;
use super::matrix::{Aligned, Rows};
use crate::paging::PAGE_TOKENS;

#[derive(Clone)]
pub struct PanelPage {
    tokens: usize,
    pub(super) kv_heads: usize,
    pub(super) head_width: usize,
    /// The words in one key.
    pub(super) key_depth: usize,
    /// `head_width`, rounded up to whole panels.
    pub(super) value_width: usize,
    /// `[kv_heads, panels of tokens, key_depth, 2 vectors]`, zero past the last token.
    keys: Aligned,
    /// `[kv_heads, PAGE_TOKENS]`, for keys that are integers.
    key_scales: Vec<f32>,
    /// `[kv_heads, panels of columns, PAGE_TOKENS, 2 vectors]`, always f32.
    values: Aligned,
}

impl PanelPage {
    pub(super) fn empty(cpu: Cpu, kv_heads: usize, head_width: usize) -> Self {
        let key_depth = words_for(cpu.precision, head_width);
        let value_width = head_width.next_multiple_of(2 * cpu.isa.lanes());
        Self {
            tokens: 0,
            kv_heads,
            head_width,
            key_depth,
            value_width,
            keys: Aligned::zeroed(kv_heads * PAGE_TOKENS * key_depth),
            key_scales: vec![0.0; kv_heads * PAGE_TOKENS],
            values: Aligned::zeroed(kv_heads * PAGE_TOKENS * value_width),
        }
    }

    /// Keeps the first `kept` tokens, and puts the given ones after them.
    pub(super) fn continued(mut self, cpu: Cpu, kept: usize, keys: Rows, values: Rows) -> Self {
        for row in 0..keys.count {
            self.write(cpu, kept + row, keys.row(row), values.row(row));
        }
        // Attention gives these no weight, but a NaN among them would still spread.
        let zeros = vec![0.0; keys.width];
        for token in kept + keys.count..self.tokens {
            self.write(cpu, token, &zeros, &zeros);
        }
        Self { tokens: kept + keys.count, ..self }
    }

    fn write(&mut self, cpu: Cpu, token: usize, keys: &[f32], values: &[f32]) {
        let panel_width = 2 * cpu.isa.lanes();
        let lane = token % panel_width;
        let mut words = vec![0; self.key_depth];
        for (head, key) in keys.chunks(self.head_width).enumerate() {
            self.key_scales[head * PAGE_TOKENS + token] =
                encode(cpu, key, &mut words, WEIGHT_LENGTH);
            let start = (head * PAGE_TOKENS + token - lane) * self.key_depth;
            let entries = self.keys.view_mut::<u32>()[start..].chunks_exact_mut(panel_width);
            entries.zip(&words).for_each(|(entry, &word)| entry[lane] = word);
        }
        for (head, value) in values.chunks(self.head_width).enumerate() {
            let start = head * PAGE_TOKENS * self.value_width + token * panel_width;
            let panels = self.values.view_mut()[start..].chunks_mut(PAGE_TOKENS * panel_width);
            for (entry, part) in panels.zip(value.chunks(panel_width)) {
                entry[..part.len()].copy_from_slice(part);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.keys.view::<u8>().len()
            + size_of_val(&self.key_scales[..])
            + self.values.view::<u8>().len()
    }

    /// The panel that starts at `token` of this page.
    #[inline(always)]
    pub(super) fn key_panel<S: Vectors>(&self, head: usize, token: usize) -> &[[S::u32s; 2]] {
        let start = (head * PAGE_TOKENS + token) * self.key_depth;
        cast_slice(&self.keys.view::<u32>()[start..][..self.key_depth * 2 * S::F32_LANES])
    }

    #[inline(always)]
    pub(super) fn key_scales<S: Vectors>(&self, head: usize, token: usize) -> [S::f32s; 2] {
        cast_slice(&self.key_scales[head * PAGE_TOKENS + token..][..2 * S::F32_LANES])[0]
    }

    /// The panel that starts at `column` of the head.
    #[inline(always)]
    pub(super) fn value_panel<S: Vectors>(&self, head: usize, column: usize) -> &[[S::f32s; 2]] {
        let start = (head * self.value_width + column) * PAGE_TOKENS;
        cast_slice(&self.values.view::<f32>()[start..][..PAGE_TOKENS * 2 * S::F32_LANES])
    }
}
