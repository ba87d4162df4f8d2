//! The numerical methods, which know nothing of stores or trajectories.
//!
//! Each takes a weight for every row, and a row of weight zero is predicted without being fitted
//! on. Work is divided alike on any number of threads, so results do not depend on that number.

mod coarse;
mod damping;
mod design;
pub mod lasso;
pub mod network;
pub mod ridge;
#[cfg(test)]
mod tests;
mod thin;

pub use design::{Design, Products, Standardiser, product};

fn sigmoid(logit: f32) -> f32 {
    tacit_readout::probability(logit)
}

fn log_loss(logit: f32, is_unsafe: bool) -> f32 {
    let margin = if is_unsafe { logit } else { -logit };
    (-margin.abs()).exp().ln_1p() + (-margin).max(0.0)
}
