//! Runs a frozen Llama, SmolLM3, Qwen2 or Qwen3 checkpoint, and returns its hidden states.
//!
//! - A [`Checkpoint`] is a model folder, and its [`Config`] gives the model's shape.
//! - A [`Backend`] is a set of kernels, chosen for a [`Device`] and a [`Dtype`].
//! - A [`Decoder`] loads the layers down to the deepest one that is read. It generates no text, so
//!   it never loads the LM head.
//! - A forward pass takes [`Segment`]s or [`Branch`]es of tokens, and returns immutable [`Page`]s.
//!   The caller owns the pages, and hands them back as the KV cache of later passes.
//!
//! ```
//! use std::sync::Arc;
//!
//! use tacit_backbone::{Backend, Checkpoint, Decoder, Segment, Spans};
//!
//! # let folder = std::path::Path::new("../../tests/fixtures/models/llama");
//! let checkpoint = Checkpoint::open(folder)?;
//! let decoder = Decoder::load(&checkpoint, &[2].into(), Backend::Cpu, 1)?;
//!
//! let mut outputs = decoder.forward(&[Segment { past: &[], tokens: &[5, 6, 7] }])?;
//! let pages: Vec<_> = outputs.remove(0).into_iter().map(Arc::new).collect();
//!
//! // At layer 2: the mean of all three tokens, and the last token alone.
//! let pooled = decoder.means(&[Spans { pages: &pages, layer: 2, spans: vec![0..3, 2..3] }])?;
//! assert_eq!(pooled[0].len(), checkpoint.config().width);
//! assert_eq!(pooled[1], pages[0].states(2).unwrap()[2]);
//! # Ok::<(), tacit_backbone::Error>(())
//! ```

#![warn(missing_docs)]

mod backend;
mod checkpoint;
mod decoder;
mod device;
mod error;
mod kernels;
mod layers;
mod paging;
mod self_test;

pub use backend::Backend;
pub use checkpoint::{Checkpoint, Config, LoraAdapter, SafetensorsHeader};
pub use decoder::{Decoder, LoadOptions};
pub use device::{Device, Dtype};
pub use error::Error;
pub use layers::{require_disk, require_memory};
pub use paging::{Branch, PAGE_TOKENS, Page, Segment, Spans, Trunk};
pub use self_test::{Comparison, check};
