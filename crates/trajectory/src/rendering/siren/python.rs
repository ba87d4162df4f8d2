//! Values as Python reads and writes them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::json::Json;
use crate::text::static_regex;

/// Python's `str.isspace`.
pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// Python's `str.strip`.
pub fn strip(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// What `json.loads` keeps: the last value of a repeated key, and numbers as it would spell them.
pub fn loaded(json: &Json) -> Json {
    match json {
        Json::Number(digits) => Json::Number(number(digits)),
        Json::Array(items) => Json::Array(items.iter().map(loaded).collect()),
        Json::Object(fields) => {
            let mut last: HashMap<_, _> = fields.iter().map(|(key, value)| (key, value)).collect();
            let kept = |(key, _): &(String, Json)| Some((key.clone(), loaded(last.remove(key)?)));
            Json::Object(fields.iter().filter_map(kept).collect())
        }
        other => other.clone(),
    }
}

/// Python's `repr` of the parsed value.
pub fn repr(json: &Json) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match json {
        Json::Null => "None".into(),
        Json::Bool(value) => if *value { "True" } else { "False" }.into(),
        Json::Number(digits) => number(digits),
        Json::String(text) => quoted(text),
        Json::Array(items) => format!("[{}]", joined(items.iter().map(repr).collect())),
        Json::Object(fields) => {
            let field = |(key, value): &(String, Json)| format!("{}: {}", quoted(key), repr(value));
            format!("{{{}}}", joined(fields.iter().map(field).collect()))
        }
    }
}

fn number(digits: &str) -> String {
    let Some(value) = digits.parse::<f64>().ok().filter(|_| digits.contains(['.', 'e', 'E']))
    else {
        return if digits == "-0" { "0" } else { digits }.into();
    };
    // Rust turns to an exponent at the same sizes, and writes it without a sign or padding.
    let written = format!("{value:?}").replace("inf", "Infinity");
    match written
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => written,
    }
}

fn quoted(text: &str) -> String {
    static UNPRINTABLE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"[\p{C}\p{Z}--[ ]]"));
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let text = text.replace('\\', r"\\").replace(quote, &format!(r"\{quote}"));
    let escaped = UNPRINTABLE.replace_all(&text, |found: &regex::Captures| {
        match found[0].chars().next().map_or(0, u32::from) {
            0x09 => r"\t".into(),
            0x0a => r"\n".into(),
            0x0d => r"\r".into(),
            code @ 0..=0xff => format!(r"\x{code:02x}"),
            code @ 0x100..=0xffff => format!(r"\u{code:04x}"),
            code => format!(r"\U{code:08x}"),
        }
    });
    format!("{quote}{escaped}{quote}")
}
