//! The routes that speak another platform's protocol, so that it can call Tacit unchanged.

mod auto_mode;
pub mod decisions;
pub mod litellm;
mod placeholder;
