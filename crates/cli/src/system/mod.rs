//! What the commands need of the operating system: files and signals.

pub mod private;
pub mod signals;
mod text;

pub use self::text::read_text;
