//! The decoder on the tiny checkpoints that `scripts/make_fixtures.py` writes.

mod damage;
mod early_exit;
mod fixture;
mod packing;
mod parity;
mod published;
