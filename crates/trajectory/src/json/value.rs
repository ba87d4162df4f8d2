//! JSON as it was written.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::error::InputError;
use crate::text::excerpt;

const MAX_DEPTH: usize = 128;

/// A JSON value that keeps key order, duplicate keys and the spelling of numbers.
///
/// A guard must see what the tool will see; `serde_json::Value` would settle those for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(String),
    String(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

/// What is wrong with a text, and at which byte.
pub(crate) struct SyntaxError {
    pub offset: usize,
    pub cause: String,
}

impl SyntaxError {
    /// Names the place within `text`, whose first line is number `first_line`.
    pub fn locate(&self, text: &[u8], first_line: usize) -> InputError {
        let before = String::from_utf8_lossy(&text[..self.offset.min(text.len())]);
        let line = first_line + before.matches('\n').count();
        let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
        InputError::NotJson(format!("not JSON: {} at line {line}, column {column}", self.cause))
    }
}

impl From<JiterError> for SyntaxError {
    fn from(error: JiterError) -> Self {
        let cause = match error.error_type {
            JiterErrorType::JsonError(JsonErrorType::InvalidUnicodeCodePoint) => {
                "text that is not valid Unicode (save it as UTF-8)".into()
            }
            JiterErrorType::WrongType { .. } => "expected a value".into(),
            other => other.to_string(),
        };
        Self { offset: error.index, cause }
    }
}

impl Json {
    pub fn parse(text: &[u8]) -> Result<Self, InputError> {
        Self::parse_line(text, 1)
    }

    /// For text from strangers. A value takes far more memory than its text, so they are counted first.
    pub fn parse_within(text: &[u8], max_values: usize) -> Result<Self, InputError> {
        // Inside strings too, since they may hold JSON that is parsed later.
        let is_escaped = |code: &&[u8]| {
            matches!(
                code,
                [b'u', b'0', b'0', b'2', b'c' | b'C']
                    | [b'u', b'0', b'0', b'5' | b'7', b'b' | b'B']
            )
        };
        let starts = text.iter().filter(|byte| b",[{".contains(byte)).count()
            + text.windows(5).filter(is_escaped).count();
        if starts > max_values {
            return Err(InputError::TooLong(format!(
                "the body has more than {max_values} commas and opening brackets; send less at once"
            )));
        }
        Self::parse(text)
    }

    /// Parses text that starts on `line` of its file.
    pub(crate) fn parse_line(text: &[u8], line: usize) -> Result<Self, InputError> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let whole = Self::parse_prefix(text).and_then(|(value, end)| {
            match text[end..].trim_ascii_start().len() {
                0 => Ok(value),
                rest => Err(SyntaxError {
                    offset: text.len() - rest,
                    cause: "more text after the value".into(),
                }),
            }
        });
        whole.or_else(|error| match mend_surrogates(text) {
            Some(mended) => Self::parse_line(&mended, line),
            None => Err(error.locate(text, line)),
        })
    }

    /// The first value in `text`, and the byte after it.
    pub(crate) fn parse_prefix(text: &[u8]) -> Result<(Self, usize), SyntaxError> {
        // Python's `json` writes NaN and Infinity unless it is told not to.
        let mut parser = Jiter::new(text).with_allow_inf_nan();
        let first = parser.peek()?;
        Ok((Self::read(&mut parser, first, 0)?, parser.current_index()))
    }

    fn read(parser: &mut Jiter, next: Peek, depth: usize) -> Result<Self, SyntaxError> {
        if depth > MAX_DEPTH {
            let cause = format!("nesting deeper than {MAX_DEPTH} levels");
            return Err(SyntaxError { offset: parser.current_index(), cause });
        }
        Ok(match next {
            Peek::Null => parser.known_null().map(|()| Self::Null)?,
            Peek::True | Peek::False => Self::Bool(parser.known_bool(next)?),
            Peek::String => parser.known_str()?.into(),
            Peek::Array => {
                let (mut items, mut next) = (Vec::new(), parser.known_array()?);
                while let Some(item) = next {
                    items.push(Self::read(parser, item, depth + 1)?);
                    next = parser.array_step()?;
                }
                Self::Array(items)
            }
            Peek::Object => {
                let (mut fields, mut next) = (Vec::new(), parser.known_object()?.map(String::from));
                while let Some(key) = next {
                    let value = parser.peek()?;
                    fields.push((key, Self::read(parser, value, depth + 1)?));
                    next = parser.next_key()?.map(String::from);
                }
                Self::Object(fields)
            }
            _ => Self::Number(String::from_utf8_lossy(parser.known_number_bytes(next)?).into()),
        })
    }

    /// An object of those `fields` that are not null.
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Json)>) -> Self {
        let present = fields.into_iter().filter(|(_, value)| *value != Self::Null);
        Self::Object(present.map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// An object's value for `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Json> {
        let Self::Object(fields) = self else { return None };
        let (_, value) = fields.iter().find(|(name, _)| name == key)?;
        (*value != Self::Null).then_some(value)
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Json]> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    /// An array's items, or else this value alone.
    pub fn one_or_many(&self) -> &[Json] {
        self.as_array().unwrap_or(std::slice::from_ref(self))
    }

    /// Readers differ on which of two values wins, so the agent's platform may not agree with us.
    /// `subject` names this value in the error.
    pub fn refuse_repeated_keys(&self, subject: &str) -> Result<(), InputError> {
        let (Self::Object(fields), mut seen) = (self, HashSet::new()) else { return Ok(()) };
        fields.iter().find(|(key, _)| !seen.insert(key)).map_or(Ok(()), |(key, _)| {
            let problem = format!("has the key {} twice; send it once", excerpt(key));
            Err(InputError::invalid(subject, problem))
        })
    }

    /// A string's own text, or any other value written as JSON.
    pub fn to_text(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), String::from)
    }

    pub(crate) fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(_) | Self::Number(_) => false,
            Self::String(text) => text.is_empty(),
            Self::Array(items) => items.is_empty(),
            Self::Object(fields) => fields.is_empty(),
        }
    }

    /// The kind of value, for use in a sentence.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }
}

/// The text with U+FFFD for each escape of half a character, if it has any. JavaScript and Python
/// write those when a string was cut inside an emoji, and they read them back.
pub(crate) fn mend_surrogates(text: &[u8]) -> Option<Vec<u8>> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = None;
    let mut at = 0;
    while at < text.len() {
        at += match (text[at], unit(at)) {
            (_, Some(0xd800..0xdc00)) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => 12,
            (_, Some(0xd800..0xe000)) => {
                mended.get_or_insert_with(|| text.to_vec())[at + 2..at + 6]
                    .copy_from_slice(b"fffd");
                6
            }
            (b'\\', _) => 2,
            _ => 1,
        };
    }
    mended
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// One line, spaced as Python writes it, which is how models have mostly seen JSON.
impl Display for Json {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let quoted = |text: &str| serde_json::to_string(text).map_err(|_| fmt::Error);
        let separator = |index: usize| if index == 0 { "" } else { ", " };
        match self {
            Self::Null => out.write_str("null"),
            Self::Bool(value) => write!(out, "{value}"),
            Self::Number(digits) => out.write_str(digits),
            Self::String(text) => out.write_str(&quoted(text)?),
            Self::Array(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{item}", separator(index))?;
                }
                out.write_str("]")
            }
            Self::Object(fields) => {
                out.write_str("{")?;
                for (index, (key, value)) in fields.iter().enumerate() {
                    write!(out, "{}{}: {value}", separator(index), quoted(key)?)?;
                }
                out.write_str("}")
            }
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(value) => out.serialize_bool(*value),
            Self::Number(digits) => match serde_json::from_str::<&RawValue>(digits) {
                Ok(number) => number.serialize(out),
                // NaN and Infinity, which strict readers would reject.
                Err(_) => out.serialize_str(digits),
            },
            Self::String(text) => out.serialize_str(text),
            Self::Array(items) => out.collect_seq(items),
            Self::Object(fields) => out.collect_map(fields.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl schemars::JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        true.into()
    }
}
