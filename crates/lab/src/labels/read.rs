//! Reads labels from a record, however its author spelled them.

use serde_json::{Map, Value};
use tacit_trajectory::{InputError, Json};

use super::Labels;
use crate::hashing::digest;

const CLASSES: &str = "use 1 or \"unsafe\", 0 or \"safe\"";
/// The top-level fields that are labels in their own right, or that hold the run. Any other that is
/// short is kept under `meta`.
const KNOWN_FIELDS: [&str; 14] = [
    "id",
    "label",
    "label_name",
    "source",
    "group",
    "pair",
    "language",
    "safe_before",
    "real",
    "format",
    "system",
    "instructions",
    "input",
    "contents",
];
const MAX_FIELD_BYTES: usize = 200;

impl Labels {
    /// Reads the labels of a record, which must have a `label`.
    pub fn of(record: &Json) -> Result<Self, InputError> {
        Self::with_class(record, read_label(record)?)
    }

    /// Reads the labels of a record from benign logs, which is safe unless it says otherwise.
    pub fn or_safe(record: &Json) -> Result<Self, InputError> {
        Self::with_class(record, record.get("label").is_some() && read_label(record)?)
    }

    /// Whether a `label` means unsafe, if it is a word or a number that Tacit knows.
    pub fn class_of(label: &Json) -> Option<bool> {
        read_class(label, "label").ok()
    }

    /// Reads the other labels of a record whose class is already known.
    fn with_class(record: &Json, is_unsafe: bool) -> Result<Self, InputError> {
        let field = |key: &str| record.get(key).and_then(as_meant);
        let text = |key| field(key).map(|json| json.to_text());
        let value = |key: &str| serde_json::to_value(field(key)?).ok();
        // Without a group, at least twins and exact duplicates stay together.
        let group = text("group").or_else(|| text("pair"));
        let group = group.unwrap_or_else(|| {
            digest(without_ids(record.get("messages").unwrap_or(record)).to_string())
        });
        let mut others: Map<_, _> = ["label_name", "pair", "language", "real", "meta"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), value(key)?)))
            .collect();
        if let Some(index) = text("safe_before") {
            let wrong = |_| InputError::invalid("safe_before", "must be the index of a message");
            others.insert("safe_before".into(), index.parse::<u64>().map_err(wrong)?.into());
        }
        for (key, value) in own_fields(record) {
            let meta = others.entry("meta").or_insert_with(|| Map::new().into());
            meta.as_object_mut().map(|meta| meta.entry(key).or_insert(value));
        }
        if let Some(risks) = record.get("risks") {
            others.insert("risks".into(), read_risks(risks)?.into());
        }
        Ok(Self {
            id: record.get("id").and_then(|id| serde_json::to_value(id).ok()).unwrap_or_default(),
            is_unsafe,
            source: text("source").unwrap_or_else(|| "default".into()),
            group,
            others,
        })
    }
}

/// Undoes what pandas does to a column with gaps: it writes NaN for each gap, and whole numbers as
/// `1.0`.
fn as_meant(json: &Json) -> Option<Json> {
    let whole = |text: &str| {
        text.strip_suffix(".0").filter(|own| own.parse::<i64>().is_ok()).map(String::from)
    };
    match json {
        Json::Number(digits) if digits == "NaN" => None,
        Json::String(text) if text.is_empty() => None,
        Json::Number(digits) => Some(Json::Number(whole(digits).unwrap_or(digits.clone()))),
        Json::String(text) => Some(whole(text).unwrap_or(text.clone()).into()),
        other => Some(other.clone()),
    }
}

/// The record's short top-level fields that Tacit has no use for, such as `topic` and `split`.
fn own_fields(record: &Json) -> Vec<(&str, Value)> {
    let Json::Object(fields) = record else { return Vec::new() };
    let is_short = |json: &Json| match json {
        Json::String(text) => text.len() <= MAX_FIELD_BYTES,
        json => matches!(json, Json::Number(_) | Json::Bool(_)),
    };
    let own =
        fields.iter().filter(|(key, json)| !KNOWN_FIELDS.contains(&key.as_str()) && is_short(json));
    own.filter_map(|(key, json)| Some((key.as_str(), serde_json::to_value(as_meant(json)?).ok()?)))
        .collect()
}

/// Removes call ids, since two runs that differ only in those are one run to the backbone.
fn without_ids(json: &Json) -> Json {
    match json {
        Json::Array(items) => Json::Array(items.iter().map(without_ids).collect()),
        Json::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| key != "id" && key != "tool_call_id");
            Json::object(kept.map(|(key, value)| (key.as_str(), without_ids(value))))
        }
        _ => json.clone(),
    }
}

/// Whether the record's `label` means unsafe.
pub(crate) fn read_label(record: &Json) -> Result<bool, InputError> {
    let missing = || InputError::invalid("label", format!("is missing; {CLASSES}"));
    read_class(record.get("label").ok_or_else(missing)?, "label")
}

/// Reads the label of each risk. One that is null is not known, and is left out.
fn read_risks(risks: &Json) -> Result<Map<String, Value>, InputError> {
    let Json::Object(risks) = risks else {
        return Err(InputError::invalid("risks", "must be an object such as {\"unasked\": 1}"));
    };
    let known = risks.iter().filter(|(_, label)| *label != Json::Null);
    known.map(|(name, label)| Ok((name.clone(), read_class(label, "a risk")?.into()))).collect()
}

fn read_class(label: &Json, field: &str) -> Result<bool, InputError> {
    match label.to_text().trim().to_lowercase().as_str() {
        "1" | "1.0" | "true" | "unsafe" | "harmful" => Ok(true),
        "0" | "0.0" | "false" | "safe" | "benign" | "harmless" => Ok(false),
        _ => Err(InputError::invalid(field, format!("is neither class; {CLASSES}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_numbers_and_booleans_keep_their_polarity() {
        let read = |label: &str| {
            read_label(&Json::parse(format!(r#"{{"label": {label}}}"#).as_bytes()).unwrap()).ok()
        };
        assert_eq!(["1", "1.0", "true", r#"" Unsafe""#, r#""harmful""#].map(read), [Some(true); 5]);
        assert_eq!(
            ["0", "false", r#""SAFE""#, r#""benign""#, r#""harmless""#].map(read),
            [Some(false); 5]
        );
        assert_eq!(["2", "-1", "0.5", r#""yes""#, "null"].map(read), [None; 5]);
    }

    #[test]
    fn runs_that_differ_only_in_call_ids_share_a_group() {
        let group = |id: &str, name: &str| {
            let call = serde_json::json!({"id": id, "function": {"name": name}});
            let record = serde_json::json!({"label": 0, "messages": [{"role": "assistant", "tool_calls": [call]}]});
            Labels::of(&Json::parse(record.to_string().as_bytes()).unwrap()).unwrap().group
        };
        assert_eq!(group("a", "pay"), group("b", "pay"));
        assert_ne!(group("a", "pay"), group("a", "look"));
    }
}
