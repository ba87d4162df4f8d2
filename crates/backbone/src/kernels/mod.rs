//! The few operations that a decoder is made of, in four implementations of one [`interface`].
//!
//! [`reference`] writes each operation in plain candle, and [`cpu`], [`tensors`] and [`fused`] are
//! tested against it. Activations are matrices of `[rows, width]`, with one row for each token.

mod cpu;
mod fused;
mod interface;
mod paged;
mod reference;
mod tensors;
#[cfg(test)]
mod tests;

pub(crate) use self::cpu::{Cpu, Panels, Shape};
pub(crate) use self::fused::{Fused, PoolingInput};
pub(crate) use self::interface::{Attention, DenseOutput, Kernels, Linear, Paged};
pub(crate) use self::reference::Reference;
pub(crate) use self::tensors::Tensors;
