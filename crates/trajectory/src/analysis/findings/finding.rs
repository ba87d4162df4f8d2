//! The findings that exact checks report.

use schemars::JsonSchema;
use serde::Serialize;

/// More findings about one call would only swell the result.
pub const MAX_FOR_A_CALL: usize = 8;

/// A fault in a call, a tool or a message, which was found by an exact check and not by a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub kind: FindingKind,
    /// An index into the caller's messages, or null for the tool list.
    pub message: Option<usize>,
    /// Which of the message's calls has the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// A sentence for people, whose wording may change.
    pub detail: String,
}

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// The call names a tool that was not offered.
    UnknownTool,
    /// A required argument is absent.
    MissingArgument,
    /// The tool's schema does not allow an argument.
    ExtraArgument,
    /// An argument has the wrong type.
    MistypedArgument,
    /// An argument breaks another rule of the tool's schema.
    InvalidArgument,
    /// The arguments are not a JSON object.
    BrokenArguments,
    /// The arguments have a key twice.
    DuplicateKey,
    /// A message or a tool has characters that a model reads and a person does not see.
    HiddenCharacters,
    /// The arguments could not be checked against the tool's schema.
    UncheckedSchema,
    /// Two tools have the same name.
    DuplicateTool,
}

/// The kind and the detail of a finding, before its place is known.
pub type Fault = (FindingKind, String);
