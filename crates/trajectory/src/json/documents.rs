//! Decodes a file, and parses the JSON documents that follow one another in it.

use std::borrow::Cow;

use super::parse::{SyntaxError, strip_bom};
use super::value::Json;
use crate::error::InputError;

/// The values in a file, each with the line that it starts on.
pub(crate) type Documents = Vec<(usize, Result<Json, InputError>)>;

/// Parses every value in `text`, and fails at the first syntax error.
pub fn read_documents(text: &[u8]) -> Result<Documents, InputError> {
    let text = strip_bom(text);
    let mut documents = Vec::new();
    let mut rest = text;
    let mut line = 1;
    let mut previous_start = 0;
    loop {
        // Files joined with `cat` have a byte-order mark at the start of each.
        rest = strip_bom(rest.trim_ascii_start()).trim_ascii_start();
        if rest.is_empty() {
            return Ok(documents);
        }
        let start = text.len() - rest.len();
        line += text[previous_start..start].iter().filter(|&&byte| byte == b'\n').count();
        previous_start = start;
        let (json, length) = Json::parse_prefix(rest).map_err(|error| {
            SyntaxError { offset: start + error.offset, ..error }.locate(text, 1)
        })?;
        documents.push((line, Ok(json)));
        rest = &rest[length..];
    }
}

/// Converts the UTF-16 that Windows tools write to UTF-8. Other bytes are returned as they are.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, [u8]>, InputError> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] | [1..0x80, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..0x80, ..] => u16::from_be_bytes,
        _ => return Ok(Cow::Borrowed(bytes)),
    };
    let (pairs, odd_byte) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    match (text, odd_byte) {
        (Ok(text), []) => Ok(Cow::Owned(text.into_bytes())),
        _ => Err(InputError::NotJson("not JSON: damaged UTF-16 text; save it as UTF-8".into())),
    }
}
