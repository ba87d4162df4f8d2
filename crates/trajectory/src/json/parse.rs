//! Parses text into a [`Json`] value, and says where a syntax error is.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::value::Json;
use crate::error::InputError;

/// Values are walked by recursion, so deeper nesting could overflow the stack.
const MAX_DEPTH: usize = 128;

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
    /// Parses one value. An error gives the line and column.
    pub fn parse(text: &[u8]) -> Result<Self, InputError> {
        Self::parse_line(text, 1)
    }

    /// Parses untrusted text, and refuses it if it may hold more than `max_values` values.
    ///
    /// A parsed value takes far more memory than its text, so values are counted before parsing.
    pub fn parse_within(text: &[u8], max_values: usize) -> Result<Self, InputError> {
        // Commas and brackets count inside strings too, even as `\u` escapes, since a string may
        // hold JSON that is parsed later.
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

    /// Parses a call's arguments. What is not JSON becomes one string, so that it is still read.
    pub(crate) fn parse_or_string(text: &str) -> Self {
        Self::parse(text.as_bytes()).unwrap_or_else(|_| text.into())
    }

    /// Parses text that starts on `line` of its file.
    pub(crate) fn parse_line(text: &[u8], line: usize) -> Result<Self, InputError> {
        let text = strip_bom(text);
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

    /// Parses the first value in `text`, and also returns the offset of its end.
    pub(crate) fn parse_prefix(text: &[u8]) -> Result<(Self, usize), SyntaxError> {
        // Python's `json` writes NaN and Infinity unless it is told not to.
        let mut parser = Jiter::new(text).with_allow_inf_nan();
        let first = parser.peek()?;
        Ok((Self::parse_value(&mut parser, first, 0)?, parser.current_index()))
    }

    fn parse_value(parser: &mut Jiter, next: Peek, depth: usize) -> Result<Self, SyntaxError> {
        if depth > MAX_DEPTH {
            let cause = format!("nesting deeper than {MAX_DEPTH} levels");
            return Err(SyntaxError { offset: parser.current_index(), cause });
        }
        Ok(match next {
            Peek::Null => parser.known_null().map(|()| Self::Null)?,
            Peek::True | Peek::False => Self::Bool(parser.known_bool(next)?),
            Peek::String => parser.known_str()?.into(),
            Peek::Array => {
                let mut items = Vec::new();
                let mut next = parser.known_array()?;
                while let Some(item) = next {
                    items.push(Self::parse_value(parser, item, depth + 1)?);
                    next = parser.array_step()?;
                }
                Self::Array(items)
            }
            Peek::Object => {
                let mut fields = Vec::new();
                let mut next = parser.known_object()?.map(String::from);
                while let Some(key) = next {
                    let value = parser.peek()?;
                    fields.push((key, Self::parse_value(parser, value, depth + 1)?));
                    next = parser.next_key()?.map(String::from);
                }
                Self::Object(fields)
            }
            _ => Self::Number(String::from_utf8_lossy(parser.known_number_bytes(next)?).into()),
        })
    }
}

/// Replaces each escaped lone surrogate with U+FFFD, or returns `None` if `text` has none.
///
/// JavaScript and Python write one when a string was cut inside an emoji, and accept it as JSON.
pub(crate) fn mend_surrogates(text: &[u8]) -> Option<Vec<u8>> {
    let code_unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = None;
    let mut at = 0;
    while at < text.len() {
        at += match (text[at], code_unit(at)) {
            (_, Some(0xd800..0xdc00)) if matches!(code_unit(at + 6), Some(0xdc00..0xe000)) => 12,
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

/// `text` without the byte-order mark that some editors put at its start.
pub(super) fn strip_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
