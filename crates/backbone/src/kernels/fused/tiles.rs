//! Divides a batch's attention among CUDA thread blocks.

use std::cmp::Reverse;

use super::launches::Tile;
use crate::checkpoint::Config;
use crate::paging::Sequence;

const TILE_QUERIES: usize = 64;
const TILE_KEYS: usize = 64;
/// About what a large GPU runs at once: two on each of an H100's 132 multiprocessors.
const BLOCKS_AT_ONCE: usize = 264;
/// Under this, joining the parts would cost more than splitting saves.
const LEAST_PART_KEYS: usize = 512;

/// The tiles, longest first, and the number of slots for partial results. Each sequence's tokens
/// follow the last one's in the table.
///
/// A short step on a long prefix has too few queries to fill the GPU, so its keys are split too.
pub fn plan(config: &Config, sequences: &[Sequence]) -> (Vec<Tile>, usize) {
    let whole = unsplit(config.heads / config.kv_heads, sequences);
    let all_keys: usize = whole.iter().map(|tile| tile.end_key as usize * config.kv_heads).sum();
    let part_keys =
        (all_keys / BLOCKS_AT_ONCE).max(LEAST_PART_KEYS).next_multiple_of(TILE_KEYS) as u32;
    let mut tiles = Vec::new();
    let mut slots = 0;
    for tile in whole {
        let parts = tile.end_key.div_ceil(part_keys);
        tiles.extend((0..parts).map(|part| {
            let first_key = part * part_keys;
            let end_key = tile.end_key.min(first_key + part_keys);
            Tile { first_key, end_key, first_slot: slots, part, parts, ..tile }
        }));
        slots += if parts > 1 { parts } else { 0 };
    }
    tiles.sort_by_key(|tile| Reverse(tile.end_key - tile.first_key));
    (tiles, slots as usize)
}

fn unsplit(group: usize, sequences: &[Sequence]) -> Vec<Tile> {
    let mut tiles = Vec::new();
    let mut first_token = 0;
    for sequence @ &Sequence { first_row, rows, start, .. } in sequences {
        tiles.extend((0..rows * group).step_by(TILE_QUERIES).map(|first_query| Tile {
            first_row: first_row as u32,
            rows: rows as u32,
            start: start as u32,
            first_token: first_token as u32,
            first_query: first_query as u32,
            end_key: (start + rows.min((first_query + TILE_QUERIES).div_ceil(group))) as u32,
            ..bytemuck::Zeroable::zeroed()
        }));
        first_token += sequence.end();
    }
    tiles
}
