//! Agent trajectories, from the bytes of a file to the tokens that a backbone reads.
//!
//! [`read_records`] splits a file into [`Json`] values, [`Trajectory::from_json`] reads one into
//! the message model, a [`Renderer`] makes a [`Prompt`] of it, and a [`Plan`] fits the prompt into
//! a backbone's context. A [`ViewPlan`] makes short prompts of it instead, one for each
//! [`View`] of each step. Whatever is not read as it was sent gets a [`Warning`].
//!
//! There are no tensors here, and no I/O.

mod abridge;
mod error;
mod findings;
mod formats;
mod head_tail;
mod json;
mod language;
mod legible;
mod model;
mod plan;
mod prompt;
mod prose;
mod provenance;
mod records;
mod render;
mod scope;
mod siren;
mod style;
mod template;
mod tokenizer;
mod transcripts;
mod views;
mod warning;
mod windows;

pub use error::{InputError, SetupError};
pub use findings::{Finding, FindingKind};
pub use formats::Format;
pub use json::Json;
pub use language::Language;
pub use model::{Call, Message, Role, Stage, Traffic, Trajectory};
pub use plan::{Overflow, Part, Plan, Read, Step, Window};
pub use prompt::Prompt;
pub use provenance::{Provenance, Signals};
pub use records::{Contents, Record, decode_text, read_contents, read_records, read_tool_list};
pub use render::{MAX_PROMPT_BYTES, Renderer};
pub use scope::Scope;
pub use style::{RENDERING, Style};
pub use transcripts::{Ancestor, Transcript};
pub use views::{
    Answer, Check, Content, Gap, GapCause, Passage, RenderedView, Steps, View, ViewError, ViewPlan,
    ViewPrompt,
};
pub use warning::{Warning, WarningKind};

/// A short digest, as contracts hold them.
fn digest(text: &str) -> String {
    use sha2::{Digest, Sha256};
    hex::encode(&Sha256::digest(text)[..16])
}

/// Enough of a user's text to recognise it in a message.
fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
