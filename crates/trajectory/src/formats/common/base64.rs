//! Finds files that are written as base64.

use std::ops::Range;

/// A shorter run may be a key, a digest or an icon.
const LEAST_FILE_BYTES: usize = 512;
/// Inside other text, only a run this long is taken for a file by its length alone.
const LEAST_UNMARKED_FILE_BYTES: usize = 4096;
/// Encoders break their lines at 60, 64 or 76 characters.
const LEAST_LINE_BYTES: usize = 60;
/// How PNG, JPEG, GIF, WebP or WAV, PDF and ZIP files begin in base64, and what each is.
const SIGNATURES: [(&str, &str); 6] = [
    ("iVBORw0", "image"),
    ("/9j/", "image"),
    ("R0lGOD", "image"),
    ("UklGR", "file"),
    ("JVBERi", "file"),
    ("UEsDB", "file"),
];
/// Words in the names of values that an API wants back as they are, such as `NextToken`.
const TOKEN_WORDS: [&str; 6] = ["continuation", "cursor", "etag", "marker", "signature", "token"];

/// Whether `text` is one unbroken run of base64, in either alphabet.
pub fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte))
}

/// Whether `text` is base64 that an encoder broke into lines.
pub fn is_wrapped(text: &str) -> bool {
    text.lines().next().is_some_and(|line| line.len() >= LEAST_LINE_BYTES)
        && text.lines().all(is_base64)
}

/// Whether a value that is all base64 is a file, given the `key` that it is under.
pub fn is_file(key: &str, base64: &str) -> bool {
    let is_token = || {
        let key = key[..key.floor_char_boundary(100)].to_lowercase();
        TOKEN_WORDS.iter().any(|word| key.contains(word))
    };
    signed_kind(base64).is_some()
        || base64.len() >= LEAST_FILE_BYTES && is_mixed(base64) && !is_token()
}

/// The place of each file inside any other text, with its MIME type or that type's first word.
pub fn embedded_files(text: &str) -> Vec<(Range<usize>, &str)> {
    let mut files = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let mut end = line_end(text, start);
        if end == start {
            // The letter of an escape such as `\n` does not begin a run.
            start += if text.as_bytes()[start] == b'\\' { 2 } else { 1 };
            continue;
        }
        let line = &text[start..end];
        let is_long = line.len() >= LEAST_UNMARKED_FILE_BYTES && is_mixed(line);
        let kind = data_uri_type(&text[..start]).or(signed_kind(line));
        if let Some(kind) = kind.or(is_long.then_some("file")) {
            end = wrapped_end(text, start);
            if end - start >= LEAST_FILE_BYTES {
                files.push((start..end, kind));
            }
        }
        start = end;
    }
    files
}

fn signed_kind(base64: &str) -> Option<&'static str> {
    SIGNATURES.into_iter().find(|(start, _)| base64.starts_with(start)).map(|(_, kind)| kind)
}

/// Digits alone, or letters of one case, are a number, a digest or a sequence.
fn is_mixed(base64: &str) -> bool {
    let classes = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
    classes.iter().all(|is_in_class| base64.as_bytes().iter().any(is_in_class))
}

/// The MIME type of the data URI whose data begins right after `before`.
fn data_uri_type(before: &str) -> Option<&str> {
    let header = before.strip_suffix(";base64,")?;
    let header = &header[header.floor_char_boundary(header.len().saturating_sub(100))..];
    Some(header.rsplit_once("data:")?.1)
}

/// Where the unbroken run that begins at `start` ends, with its padding.
fn line_end(text: &str, start: usize) -> usize {
    let bytes = &text.as_bytes()[start..];
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let digits = bytes.iter().take_while(is_digit).count();
    start + digits + bytes[digits..].iter().take_while(|&&byte| byte == b'=').count()
}

/// As [`line_end`], but across line breaks, which may be escaped any number of times.
fn wrapped_end(text: &str, mut start: usize) -> usize {
    let mut end = line_end(text, start);
    while end - start >= LEAST_LINE_BYTES {
        start = after_break(text, after_break(text, end, '\r', 'r'), '\n', 'n');
        let next_end = line_end(text, start);
        // A word with a space after it begins the prose that follows the file.
        if start == end || next_end == start || text[next_end..].starts_with(' ') {
            break;
        }
        end = next_end;
    }
    end
}

/// The place after `control` or its escape with `letter`, if either is at `place`.
fn after_break(text: &str, place: usize, control: char, letter: char) -> usize {
    let rest = &text[place..];
    let escaped = || rest.strip_prefix('\\')?.trim_start_matches('\\').strip_prefix(letter);
    rest.strip_prefix(control).or_else(escaped).map_or(place, |rest| text.len() - rest.len())
}
