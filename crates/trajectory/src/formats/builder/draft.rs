//! A message while its pieces are being gathered.
//!
//! They are read only once all are there, because a later item can change the message's index, or
//! move one of its calls.

use crate::formats::common::media::Opaque;
use crate::formats::common::normalize_json;
use crate::model::{Call, Role};
use crate::{Json, WarningKind};

/// The pieces of one message.
#[derive(Default)]
pub struct Draft {
    /// Its place in the caller's list. A top-level system prompt has none.
    pub index: Option<usize>,
    pub role: Role,
    /// The participant or the tool, which must be a string.
    pub name: Option<Json>,
    pub content: Vec<Content>,
    pub reasoning: Vec<String>,
    /// What it has beside its content, in the order in which that is read.
    pub extras: Vec<Extra>,
    /// For a result, the id of its call.
    pub call_id: Option<Json>,
    /// Whether more may be added to it.
    pub is_open: bool,
    /// Whether it is a result that came inside the agent's turn, as a hosted tool's does.
    pub is_hosted: bool,
    /// Whether it has something of an unknown type that may be a call.
    pub may_hold_call: bool,
}

/// One piece of a message's content.
pub enum Content {
    /// Plain text.
    Text(String),
    /// One item of a list of content parts, as it was sent.
    Part(Json),
    /// The whole of a `content` that is not a list.
    Whole(Json),
    /// The key and value of an unknown field of one of the format's own objects.
    Field(String, Json),
}

/// Something that a message has beside its content.
pub enum Extra {
    /// A call, with the id that it was sent with.
    Call(Option<Json>, Call),
    /// Text that follows the content, such as a refusal.
    Text(String),
    /// Media at this path.
    Media(String, Opaque),
    /// The sources that a reply cites.
    Citations(Json),
    /// The message's own id.
    Id(Json),
    /// An unknown field of the object at `path`.
    Field { path: String, key: String, value: Json },
    /// A warning about the message.
    Warning(WarningKind, String),
}

impl Content {
    /// The pieces of a `content` that is a text, a list of parts, or any other data.
    pub fn split(content: &Json) -> Vec<Self> {
        match content {
            Json::Array(parts) => parts.iter().cloned().map(Self::Part).collect(),
            other => vec![Self::Whole(other.clone())],
        }
    }
}

/// A call to a function, whose `arguments` are meant to be JSON.
pub fn function_call(name: &str, arguments: Option<&Json>) -> Call {
    let arguments = arguments.filter(|&arguments| *arguments != Json::Null);
    Call {
        name: name.into(),
        arguments: arguments.map(normalize_json).unwrap_or_default(),
        id: None,
        is_free_text: false,
        is_answered: false,
        chat_form: arguments.is_none().then(|| Json::object([("name", name.into())])),
    }
}

/// A call whose `input` has no schema to be checked against.
pub fn free_text_call(name: &str, input: Option<&Json>) -> Call {
    let arguments = input.map(Json::to_text).unwrap_or_default();
    Call {
        name: name.into(),
        is_free_text: !arguments.is_empty(),
        arguments,
        id: None,
        is_answered: false,
        chat_form: Some(Json::Object(Vec::new())),
    }
}
