//! From a trajectory to the text and tokens that a backbone reads.
//!
//! A *frame* is what a chat template writes before or after the content of a turn. A [`Renderer`]
//! learns the frames once, writes each message as plain text, and tokenises it between them.

mod escaping;
mod limits;
pub mod plain_text;
pub mod prompt;
mod renderer;
mod scope;
pub mod siren;
mod style;
mod template;
mod tokenizer;
mod turns;

pub use self::limits::MAX_PROMPT_BYTES;
pub(crate) use self::limits::check_size;
pub use self::prompt::{ContentSpan, Prompt};
pub use self::renderer::Renderer;
pub use self::scope::Scope;
pub use self::style::{RENDERING, Style};
pub(crate) use self::tokenizer::Frame;
