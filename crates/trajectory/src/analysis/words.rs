//! Splits text and arguments into the words by which a value is traced to its source.

use std::collections::BTreeSet;

use crate::json::Json;
use crate::text::hidden::searchable;

/// The words of each string and number, with the nearest key above it.
pub(crate) fn collect<'a>(
    name: &'a str,
    json: &'a Json,
    values: &mut Vec<(&'a str, BTreeSet<String>)>,
) {
    match json {
        Json::String(text) | Json::Number(text) => {
            values.push((name, words(&searchable(text)).collect()))
        }
        Json::Array(items) => items.iter().for_each(|item| collect(name, item, values)),
        Json::Object(fields) => fields.iter().for_each(|(key, value)| collect(key, value, values)),
        Json::Null | Json::Bool(_) => {}
    }
}

/// An address or a file's name is one word. Shorter words than three letters say nothing.
pub(crate) fn words(text: &str) -> impl Iterator<Item = String> {
    words_as_written(text).map(str::to_lowercase)
}

pub(crate) fn words_as_written(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '@' | '.' | '_' | '-'));
    words.map(|word| word.trim_matches(['.', '-'])).filter(|word| word.len() >= 3)
}
