//! Agent trajectories, from the bytes of a file to the tokens that a backbone reads.
//!
//! [`read_records`] splits a file into [`Json`] values, [`Trajectory::from_json`] reads one into
//! the message model, a [`Renderer`] makes a [`Prompt`] of it, and a [`WindowPlan`] fits the prompt into
//! a backbone's context. A [`ViewPlan`] makes short prompts of it instead, one for each
//! [`View`] of each step. Whatever is not read as it was sent gets a [`Warning`].
//!
//! There are no tensors here, and no I/O.

mod analysis;
mod deprecated;
mod error;
mod formats;
mod json;
mod model;
mod records;
mod rendering;
mod text;
mod transcripts;
mod views;
mod windows;

pub use analysis::{Finding, FindingKind, Language, Provenance, Signals};
#[allow(deprecated)]
pub use deprecated::{Part, Plan, Read};
pub use error::{InputError, SetupError};
pub use formats::Format;
pub use json::{Json, decode_text};
pub use model::{Call, Message, Role, Stage, Step, Traffic, Trajectory, Warning, WarningKind};
pub use records::{Contents, Record, read_contents, read_records, read_tool_list};
pub use rendering::{ContentSpan, MAX_PROMPT_BYTES, Prompt, RENDERING, Renderer, Scope, Style};
use text::{digest, excerpt};
pub use transcripts::{Ancestor, Transcript};
pub use views::{
    Answer, Content, CoverageGap, GapCause, Passage, RenderedView, StepCheck, Steps, View,
    ViewError, ViewPlan, ViewPrompt,
};
pub use windows::{Overflow, ReadPoint, Window, WindowPlan};
