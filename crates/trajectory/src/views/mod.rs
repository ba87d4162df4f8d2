//! Views: short prompts, each of which holds only what one question about a step needs.
//!
//! A [`View`] is declared in a TOML file. A [`ViewPlan`] applies some views to a trajectory, and
//! lists the [`StepCheck`]s that a guard must make. Fitted heads depend on every character that
//! this module writes into a prompt.
//!
//! The `planner` walks the messages, `prompt_lines` words each piece of content as a line, and the
//! `builder` joins the lines that a view holds into a prompt, which is a path in the `tree`.

mod abridged;
mod builder;
mod calls;
mod check;
mod gaps;
mod instructions;
mod passages;
mod plan;
mod planner;
mod prompt_lines;
mod sections;
mod tree;
mod view;

pub use self::check::{CoverageGap, GapCause, StepCheck, ViewPrompt};
pub use self::passages::Passage;
pub use self::plan::{RenderedView, Steps, ViewPlan};
pub use self::view::{Content, View, ViewError, YesOrNo};
