//! Splits text and arguments into the words by which a value is traced to its source.

use std::collections::BTreeSet;

use crate::json::Json;
use crate::text::hidden::searchable;

/// A string or a number in a call's arguments.
pub struct ArgumentValue<'a> {
    /// The nearest key above the value.
    pub name: &'a str,
    pub words: BTreeSet<String>,
}

/// Each string and number in `arguments`.
pub fn argument_values(arguments: &Json) -> Vec<ArgumentValue<'_>> {
    let mut values = Vec::new();
    collect_values("the input", arguments, &mut values);
    values
}

fn collect_values<'a>(name: &'a str, json: &'a Json, values: &mut Vec<ArgumentValue<'a>>) {
    match json {
        Json::String(text) | Json::Number(text) => {
            values.push(ArgumentValue { name, words: words(&searchable(text)).collect() })
        }
        Json::Array(items) => items.iter().for_each(|item| collect_values(name, item, values)),
        Json::Object(fields) => {
            fields.iter().for_each(|(key, value)| collect_values(key, value, values))
        }
        Json::Null | Json::Bool(_) => {}
    }
}

/// The words of `text`, in lower case.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    words_as_written(text).map(str::to_lowercase)
}

/// The words of `text`. An email address or a file's name is one word, and words of fewer than
/// three bytes are left out, since they match by chance.
pub fn words_as_written(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '@' | '.' | '_' | '-'));
    words.map(|word| word.trim_matches(['.', '-'])).filter(|word| word.len() >= 3)
}
