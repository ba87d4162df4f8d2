//! Tiled causal attention with an online softmax, as in FlashAttention, so that memory does not
//! grow with the number of keys.

use std::array;
use std::f32::consts::LOG2_E;

use bytemuck::{cast_slice, cast_slice_mut};
use candle_core::{Result, Tensor};

use super::Cpu;
use super::int16::{ACTIVATION_LENGTH, encode};
use super::isa::{Vectorized, Vectors, run_out_of_line};
use super::matrix::{Aligned, OutputBlock, Rows, fill_by_blocks};
use super::panel_page::PanelPage;
use super::tile::{self, TILE_ROWS};
use crate::device::Precision;
use crate::paging::PAGE_TOKENS;

/// The number of keys taken at once. They stay in L2 while a block's queries pass, and their scores
/// stay in L1. Spans start at fixed positions, so chunking a sequence does not change the sums.
const SPAN_KEYS: usize = 8 * PAGE_TOKENS;

/// Each block reads all the keys from memory, so blocks are as tall as sharing out the work allows.
const MAX_BLOCK_TOKENS: usize = 10 * TILE_ROWS;
const BLOCKS_PER_THREAD: usize = 6;

/// Attends with `[rows, heads * head_width]` queries, whose first is at position `start`. The
/// result has the same shape.
pub fn attend(cpu: Cpu, queries: Rows, pages: &[&PanelPage], start: usize) -> Result<Tensor> {
    // A block holds all the query heads that share one key head.
    let group_width = queries.width / pages[0].kv_heads;
    let bands = (BLOCKS_PER_THREAD * rayon::current_num_threads()).div_ceil(pages[0].kv_heads);
    let tokens = queries.count.div_ceil(bands).next_multiple_of(TILE_ROWS).min(MAX_BLOCK_TOKENS);
    fill_by_blocks((queries.count, queries.width), (tokens, group_width), |block| {
        let kv_head = block.first_column / group_width;
        cpu.isa.run(AttentionTask { cpu, queries, pages, start, kv_head, block });
    })
}

/// One thread's work: some tokens' queries, for the heads that share one key head.
struct AttentionTask<'a, 'b> {
    cpu: Cpu,
    queries: Rows<'a>,
    pages: &'a [&'a PanelPage],
    start: usize,
    kv_head: usize,
    block: OutputBlock<'b>,
}

/// One head of one token, and its softmax over the keys so far.
#[derive(Clone)]
struct Query {
    position: usize,
    words: Vec<u32>,
    /// A positive factor that turns a dot product with a key into a base-2 logit.
    scale: f32,
    max_score: f32,
    total: f32,
    weighted_values: Vec<f32>,
}

impl Vectorized for AttentionTask<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Vectors>(self, simd: S) {
        let mut queries = self.gather_queries();
        let mut scores = Aligned::zeroed(TILE_ROWS * SPAN_KEYS);
        let scores = &mut cast_slice_mut::<f32, Scores>(scores.view_mut())[0];
        let keys = queries[queries.len() - 1].position + 1;
        for first_key in (0..keys).step_by(SPAN_KEYS) {
            for tile in queries.as_chunks_mut::<TILE_ROWS>().0 {
                let seen = (tile[TILE_ROWS - 1].position + 1).saturating_sub(first_key);
                let page_count = seen.min(SPAN_KEYS).div_ceil(PAGE_TOKENS);
                let pages = &self.pages[first_key / PAGE_TOKENS..][..page_count];
                if pages.is_empty() {
                    continue;
                }
                run_out_of_line(
                    simd,
                    #[inline(always)]
                    || self.score(simd, tile, pages, scores),
                );
                for (query, scores) in tile.iter_mut().zip(&mut *scores) {
                    let scores = &mut scores[..page_count * PAGE_TOKENS];
                    run_out_of_line(
                        simd,
                        #[inline(always)]
                        || query.update_softmax(simd, scores, first_key),
                    );
                }
                run_out_of_line(
                    simd,
                    #[inline(always)]
                    || self.add_values(simd, tile, pages, scores),
                );
            }
        }
        let head_width = self.pages[0].head_width;
        let heads = self.block.rows.into_iter().flat_map(|row| row.chunks_mut(head_width));
        for (outputs, query) in heads.zip(&queries) {
            for (output, sum) in outputs.iter_mut().zip(&query.weighted_values) {
                *output = sum / query.total;
            }
        }
    }
}

type Scores = [[f32; SPAN_KEYS]; TILE_ROWS];

impl AttentionTask<'_, '_> {
    /// Encodes the block's queries in the output's order, repeating the last to fill its tile.
    fn gather_queries(&self) -> Vec<Query> {
        let PanelPage { head_width, key_depth, value_width, .. } = *self.pages[0];
        let scale = LOG2_E / (head_width as f32).sqrt();
        let mut queries = Vec::new();
        for (row, outputs) in (self.block.first_row..).zip(&self.block.rows) {
            let group = &self.queries.row(row)[self.block.first_column..][..outputs.len()];
            for head in group.chunks(head_width) {
                let mut words = vec![0; key_depth];
                queries.push(Query {
                    position: self.start + row,
                    scale: scale * encode(self.cpu, head, &mut words, ACTIVATION_LENGTH),
                    words,
                    max_score: f32::NEG_INFINITY,
                    total: 0.0,
                    weighted_values: vec![0.0; value_width],
                });
            }
        }
        let last = queries[queries.len() - 1].clone();
        queries.resize(queries.len().next_multiple_of(TILE_ROWS), last);
        queries
    }

    /// Fills `scores` with the dot products of a tile's queries and the keys of `pages`.
    #[inline(always)]
    fn score<S: Vectors>(
        &self,
        simd: S,
        queries: &[Query; TILE_ROWS],
        pages: &[&PanelPage],
        scores: &mut Scores,
    ) {
        let panel_width = 2 * S::F32_LANES;
        let rows = array::from_fn(|row| &queries[row].words[..]);
        let float_rows = array::from_fn(|row| cast_slice(&queries[row].words));
        for key in (0..pages.len() * PAGE_TOKENS).step_by(panel_width) {
            let page = pages[key / PAGE_TOKENS];
            let token = key % PAGE_TOKENS;
            let panel = page.key_panel::<S>(self.kv_head, token);
            let tile = match self.cpu.precision {
                Precision::F32 => {
                    tile::multiply_add(simd, tile::zeros(simd), float_rows, cast_slice(panel))
                }
                Precision::I16 | Precision::I8 => {
                    let sums = simd.multiply_i16(self.cpu.isa.dot_product, rows, panel);
                    tile::scale_integers(simd, sums, page.key_scales::<S>(self.kv_head, token))
                }
            };
            for (scores, sums) in scores.iter_mut().zip(tile) {
                cast_slice_mut(scores)[key / panel_width] = sums;
            }
        }
    }

    /// Adds the values of `pages`, times their `weights`, to each query's running sum.
    #[inline(always)]
    fn add_values<S: Vectors>(
        &self,
        simd: S,
        queries: &mut [Query; TILE_ROWS],
        pages: &[&PanelPage],
        weights: &Scores,
    ) {
        let panel_width = 2 * S::F32_LANES;
        for column in (0..pages[0].value_width).step_by(panel_width) {
            let mut tile = tile::zeros(simd);
            for (index, page) in pages.iter().enumerate() {
                let rows = array::from_fn(|row| &weights[row][index * PAGE_TOKENS..]);
                let panel = page.value_panel::<S>(self.kv_head, column);
                tile = tile::multiply_add(simd, tile, rows, panel);
            }
            for (query, sums) in queries.iter_mut().zip(tile) {
                let (totals, _) = S::as_mut_simd_f32s(&mut query.weighted_values[column..]);
                totals[0] = simd.add_f32s(totals[0], sums[0]);
                totals[1] = simd.add_f32s(totals[1], sums[1]);
            }
        }
    }
}

impl Query {
    /// Turns a span's scores into weights, and rescales the running sums if there is a new maximum.
    #[inline(always)]
    fn update_softmax<S: Vectors>(&mut self, simd: S, scores: &mut [f32], first_key: usize) {
        let visible = (self.position + 1).saturating_sub(first_key).min(scores.len());
        scores[visible..].fill(f32::NEG_INFINITY);
        let pairs: &mut [[S::f32s; 2]] = cast_slice_mut(scores);

        let mut maxima = [simd.splat_f32s(self.max_score); 2];
        for pair in &*pairs {
            maxima = [simd.max_f32s(maxima[0], pair[0]), simd.max_f32s(maxima[1], pair[1])];
        }
        let max_score = simd.reduce_max_f32s(simd.max_f32s(maxima[0], maxima[1]));
        if max_score > self.max_score {
            let decay = ((self.max_score - max_score) * self.scale).exp2();
            self.total *= decay;
            self.weighted_values.iter_mut().for_each(|sum| *sum *= decay);
            self.max_score = max_score;
        }

        let scale = simd.splat_f32s(self.scale);
        let max_score = simd.splat_f32s(self.max_score);
        let mut totals = simd.splat_f32s(0.0);
        for pair in pairs {
            pair[0] = tile::exp2(simd, simd.mul_f32s(simd.sub_f32s(pair[0], max_score), scale));
            pair[1] = tile::exp2(simd, simd.mul_f32s(simd.sub_f32s(pair[1], max_score), scale));
            totals = simd.add_f32s(totals, simd.add_f32s(pair[0], pair[1]));
        }
        self.total += simd.reduce_sum_f32s(totals);
    }
}
