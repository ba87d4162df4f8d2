//! A decoder's weights in the layout of its kernels, and the two ways to load them: converted from
//! the checkpoint, or mapped from packed files.

mod layer;
mod packed;
mod resources;
mod section_file;
mod stack;

pub(crate) use self::packed::PackedWeights;
pub use self::resources::{require_disk, require_memory};
pub(crate) use self::stack::Stack;
