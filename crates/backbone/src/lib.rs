//! One decoder for Llama, SmolLM3, Qwen2 and Qwen3 checkpoints, read at its hidden states.
//!
//! Open a [`Checkpoint`], load a [`Decoder`] for the layers to be read, and pass it [`Segment`]s
//! of tokens. It returns immutable [`Page`]s, which the caller owns and hands back as the past of
//! later segments. Nothing is decoded, so the LM head is never loaded.

mod adapter;
mod backend;
mod batch;
mod check;
mod checkpoint;
mod config;
mod decoder;
mod error;
mod hardware;
mod header;
mod kernels;
mod layer;
mod packed;
mod page;
mod resources;
mod rope;
mod stack;
mod weights;

pub use adapter::LoraAdapter;
pub use backend::{Backend, Device, Dtype};
pub use batch::{Branch, Segment, Trunk};
pub use check::{Comparison, check};
pub use checkpoint::Checkpoint;
pub use config::Config;
pub use decoder::{Decoder, LoadOptions, Spans};
pub use error::Error;
pub use header::SafetensorsHeader;
pub use page::{PAGE_TOKENS, Page};
pub use resources::{require_disk, require_memory};

type Result<T> = std::result::Result<T, Error>;
