//! The decoder on the tiny checkpoints that `scripts/make_fixtures.py` writes.

mod batching;
mod branching;
mod damage;
mod early_exit;
mod fixture;
mod packed_weights;
mod parity;
mod published;
