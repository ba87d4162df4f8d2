//! From a trajectory to the text and tokens that a backbone reads.

pub mod plain_text;
pub mod prompt;
mod renderer;
mod scope;
pub mod siren;
mod style;
mod template;
mod tokenizer;

pub use self::prompt::{ContentSpan, Prompt};
pub(crate) use self::renderer::check_size;
pub use self::renderer::{MAX_PROMPT_BYTES, Renderer};
pub use self::scope::Scope;
pub(crate) use self::style::ANSWERS;
pub use self::style::{RENDERING, Style};
