//! Runs a plan through the backbone, and applies a probe's heads to what comes out.
//!
//! A guard reads [`views`], and any other probe reads [`windows`] of the whole trajectory. Both
//! give marks, which are judged alike.

pub mod tokens;
pub mod views;
pub mod windows;
