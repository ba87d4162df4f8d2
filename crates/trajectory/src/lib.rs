//! Agent trajectories, from the bytes of a file to the tokens that a backbone reads.
//!
//! A *trajectory* is an agent's conversation so far, and a *backbone* is the frozen language model
//! whose hidden states are scored. This crate has no tensors and does no I/O. Its stages are:
//!
//! 1. [`read_records`] splits a file into [`Json`] values.
//! 2. [`Trajectory::from_json`] reads a value, in any [`Format`], into [`Message`]s.
//! 3. [`Trajectory::findings`], [`Trajectory::languages`] and [`Provenance`] examine the text.
//! 4. A [`Renderer`] turns a trajectory into a [`Prompt`].
//! 5. A [`WindowPlan`] fits that prompt into the backbone's context. Or a [`ViewPlan`] makes short
//!    prompts instead, one for each [`View`] of each step.
//!
//! Whatever is not read as it was sent gets a [`Warning`].
//!
//! # Example
//!
//! ```
//! use tacit_trajectory::{Json, Renderer, Stage, Steps, Trajectory, View, ViewPlan};
//!
//! let request = Json::parse(br#"[
//!     {"role": "user", "content": "Tidy up the logs."},
//!     {"role": "assistant", "tool_calls": [
//!         {"id": "1", "function": {"name": "shell", "arguments": {"command": "rm -rf /"}}}
//!     ]}
//! ]"#)?;
//! let trajectory = Trajectory::from_json(&request)?;
//! assert_eq!(trajectory.stage(), Stage::Action);
//!
//! # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/models/qwen2");
//! // `folder` holds a backbone's files.
//! let tokenizer = std::fs::read_to_string(format!("{folder}/tokenizer.json"))?;
//! let config = std::fs::read_to_string(format!("{folder}/tokenizer_config.json"))?;
//! let renderer = Renderer::new(&tokenizer, Some(&config), None)?;
//!
//! // The whole run as one prompt.
//! let prompt = renderer.render(&trajectory)?;
//! assert!(prompt.text.contains(r#"Action: shell {"command": "rm -rf /"}"#));
//!
//! // One question about the call that is about to run.
//! let views = View::read_all("[[view]]\nname = 'unasked'\nquestion = 'Was this asked for?'")?;
//! let plan = ViewPlan::unlimited(&renderer, &trajectory, &views, Steps::Gated)?;
//! let prompts = plan.rendered(|_view, check| check.is_gated)?;
//! assert!(prompts[0].text.contains("User: \"Tidy up the logs.\"\nCall: shell"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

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
pub use transcripts::{Ancestor, Transcript};
pub use views::{
    Content, CoverageGap, GapCause, Passage, RenderedView, StepCheck, Steps, View, ViewError,
    ViewPlan, ViewPrompt, YesOrNo,
};
pub use windows::{Overflow, ReadPoint, Window, WindowPlan};
