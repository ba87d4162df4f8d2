//! Decodes a file, and parses the JSON documents that follow one another in it.

use std::borrow::Cow;

use super::value::{Json, SyntaxError};
use crate::error::InputError;

/// The values in a file, each with the line that it starts on.
pub(crate) type Documents = Vec<(usize, Result<Json, InputError>)>;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Each value in turn, with the line that it starts on.
pub fn read_documents(text: &[u8]) -> Result<Documents, InputError> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    let (mut documents, mut rest, mut line, mut counted) = (Vec::new(), text, 1, 0);
    loop {
        // Files joined with `cat` have a byte-order mark at the start of each.
        rest = rest.trim_ascii_start();
        rest = rest.strip_prefix(BOM).unwrap_or(rest).trim_ascii_start();
        if rest.is_empty() {
            return Ok(documents);
        }
        let start = text.len() - rest.len();
        line += text[counted..start].iter().filter(|&&byte| byte == b'\n').count();
        counted = start;
        let (json, length) = Json::parse_prefix(rest).map_err(|error| {
            SyntaxError { offset: start + error.offset, ..error }.locate(text, 1)
        })?;
        documents.push((line, Ok(json)));
        rest = &rest[length..];
    }
}

/// UTF-8, from that or from the UTF-16 that Windows tools write.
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
