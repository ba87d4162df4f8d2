//! The policies for a prompt that is longer than the context.

use schemars::JsonSchema;
use serde::Serialize;
use strum::EnumString;

use crate::error::InputError;

/// What to do with a prompt that is longer than the context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_policy)]
#[non_exhaustive]
pub enum Overflow {
    /// Read every token, in windows that keep the system prompt and the user's turns in view.
    #[default]
    Windows,
    /// Return an error.
    Refuse,
    /// Read half a context from each end, as the TACIT paper does.
    HeadTail,
}

fn unknown_policy(_name: &str) -> String {
    "use windows, refuse or head_tail".into()
}

/// The error for a prompt that does not fit. `remedy` is what to do other than shorten it.
pub(crate) fn past_the_context(context: usize, remedy: &str) -> InputError {
    InputError::TooLong(format!(
        "the trajectory is longer than the context of {context} tokens; shorten it, or {remedy}"
    ))
}
