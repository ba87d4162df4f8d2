//! Numerical solvers, which know nothing of stores or trajectories.
//!
//! Each takes a weight for every row, and a row of weight zero is predicted without being fitted
//! on. Work is divided in the same way on any number of threads, so results do not depend on that
//! number.

mod design;
pub mod lasso;
pub mod network;
mod preconditioner;
mod quantised;
pub mod ridge;
mod skinny_matmul;
#[cfg(test)]
mod tests;

pub use design::{DesignMatrix, LinearOperator, Standardiser, matmul};

fn sigmoid(logit: f32) -> f32 {
    tacit_readout::probability(logit)
}

fn log_loss(logit: f32, is_unsafe: bool) -> f32 {
    let margin = if is_unsafe { logit } else { -logit };
    (-margin.abs()).exp().ln_1p() + (-margin).max(0.0)
}
