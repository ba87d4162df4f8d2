//! Python literals, which agents often write where JSON is meant.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use tacit_trajectory::Json;

/// The tokens that the two languages spell differently.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*""#;
    // NumPy prints an array with no commas, and one inside another as `array([…], dtype=object)`.
    let numpy = r"\}\s+\{|\barray\(|,\s*dtype=\w+\)";
    let pattern = format!(
        r"(?s)(?<string>{string})|(?<keyword>[A-Za-z_]\w*)\s*[=:]|\b(?:True|False|None)\b|{numpy}"
    );
    Regex::new(&pattern).expect("a valid pattern")
});

/// Reads JSON, or a Python literal of dicts, lists, strings and numbers, whose keys may be bare.
pub fn parse(text: &str) -> Option<Json> {
    let as_json = |token: &Captures| match (token.name("string"), token.name("keyword"), &token[0])
    {
        (Some(string), ..) => requote(string.as_str()),
        (_, Some(keyword), _) => format!("\"{}\":", keyword.as_str()),
        (.., "None") => "null".into(),
        (.., boolean @ ("True" | "False")) => boolean.to_lowercase(),
        (.., gap) if gap.starts_with('}') => "},{".into(),
        _ => String::new(),
    };
    Json::parse(text.as_bytes())
        .or_else(|_| Json::parse(TOKEN.replace_all(text, as_json).as_bytes()))
        .ok()
}

fn requote(literal: &str) -> String {
    let mut json = String::from('"');
    let mut characters = literal[1..literal.len() - 1].chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('\'') => json.push('\''),
                Some('x') => json.push_str("\\u00"),
                Some(escape @ ('"' | '\\' | 'b' | 'f' | 'n' | 'r' | 't' | 'u')) => {
                    json.extend(['\\', escape])
                }
                other => json.extend("\\\\".chars().chain(other)),
            },
            '"' => json.push_str("\\\""),
            control if control.is_ascii_control() => {
                json += &format!("\\u{:04x}", u32::from(control))
            }
            plain => json.push(plain),
        }
    }
    json + "\""
}
