//! Runs a request's plans through the backbone, and applies the probes to the features.
//!
//! A guard reads [`views`], and any other probe reads [`windows`] of the whole trajectory. Both
//! give predictions, which are judged alike. On request, [`tokens`] also scores each token.

pub mod logit_cache;
pub mod tokens;
pub mod views;
pub mod windows;
