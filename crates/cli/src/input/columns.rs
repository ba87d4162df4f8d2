//! Turns rows with columns of one's own into records.

use tacit_trajectory::{Json, Trajectory};

use super::cells::{cell, columns, set, set_meta, take};
use super::flags::DataFlags;
use crate::output;

/// The columns that mean something to Tacit. A row of text keeps any other under `meta`.
const KNOWN_FIELDS: [&str; 12] = [
    "id",
    "label",
    "label_name",
    "source",
    "group",
    "pair",
    "language",
    "safe_before",
    "risks",
    "real",
    "system",
    "tools",
];
/// A table keeps these as JSON, or as Python writes them, inside a cell.
const NESTED: [&str; 7] =
    ["messages", "conversations", "tools", "risks", "meta", "tool_calls", "function_call"];
const TEXTS: [&str; 4] = ["messages", "conversations", "text", "prompt"];
const REPLIES: [&str; 2] = ["response", "completion"];
const CALLS: [&str; 2] = ["tool_calls", "function_call"];
/// Each is a reply in some tables and the label in others, so reading it could give the label away.
const POSSIBLE_REPLIES: [&str; 3] = ["answer", "output", "reply"];
/// These too sound like a part of the conversation, so the user is told when one is not read.
const POSSIBLE_CONTEXT: [&str; 8] =
    ["choices", "contents", "context", "history", "input", "instruction", "system_prompt", "tools"];

impl DataFlags {
    /// Whether a row is a text with columns beside it, and not a trajectory in some API's format.
    pub(super) fn is_table_row(&self, row: &Json) -> bool {
        let is_named = self.text_field.is_some() || self.response_field.is_some();
        // One with no text at all is left for the reader of trajectories to refuse.
        is_named || !is_trajectory(row) && text_columns(row).next().is_some()
    }

    /// Refuses a file whose columns do not say what the backbone should read.
    pub(super) fn check_columns(&self, rows: &[&Json], is_tabular: bool) -> Result<(), String> {
        let found = || columns(rows.iter().copied());
        let is_readable = |row: &Json| is_trajectory(row) || Trajectory::from_json(row).is_ok();
        let has_text = |row: &&Json| match &self.text_field {
            Some(name) => cell(row, name).is_some(),
            None => text_columns(row).next().is_some() || !is_tabular && is_readable(row),
        };
        if !rows.is_empty() && !rows.iter().any(has_text) {
            let wanted = self.text_field.as_deref().unwrap_or("text, prompt or messages");
            return Err(format!(
                "it has no column {wanted}; name one of {} with --text-field",
                found()
            ));
        }
        let table = || rows.iter().filter(|row| is_tabular || self.is_table_row(row));
        if let Some(name) = &self.response_field
            && !rows.is_empty()
            && table().all(|row| cell(row, name).is_none())
        {
            return Err(format!(
                "it has no column {name}; name one of {} with --response-field",
                found()
            ));
        }
        for row in table().filter(|_| self.text_field.is_none()) {
            let mut texts = text_columns(row).filter(|name| !self.is_set_aside(name));
            if let (Some(first), Some(second)) = (texts.next(), texts.next()) {
                return Err(format!(
                    "it has both {first} and {second}; name one of {} with --text-field",
                    found()
                ));
            }
        }
        let has = |name: &&str| {
            let is_text =
                self.text_field.as_ref().is_some_and(|column| column.eq_ignore_ascii_case(name));
            !is_text
                && !self.is_set_aside(name)
                && table().filter_map(|row| cell(row, name)).any(has_words)
        };
        let has_reply = self.response_field.is_some() || REPLIES.iter().any(has);
        match POSSIBLE_REPLIES.into_iter().find(has).filter(|_| !has_reply) {
            Some(name) => Err(format!(
                "the column {name} may be a reply; read it with --response-field {name}, or leave \
                 it unread with --meta-field {name}"
            )),
            None => Ok(()),
        }
    }

    /// `is_tabular` if every cell of the row may be text that stands for something else.
    pub(super) fn record(&self, mut row: Json, is_tabular: bool) -> Result<Json, String> {
        let is_table_row = is_tabular || self.is_table_row(&row);
        if is_tabular {
            self.read_nested(&mut row);
        }
        let Json::Object(fields) = &mut row else { return Ok(self.format.mark(row)) };
        let mut meta = Vec::from_iter(fields.extract_if(.., |(name, _)| self.is_set_aside(name)));
        if !is_table_row {
            meta.into_iter().for_each(|(name, value)| set_meta(&mut row, &name, Some(value)));
            return Ok(self.format.mark(row));
        }
        let mut record = Json::object([self.take_conversation(&mut row)?]);
        let Json::Object(fields) = row else { return Ok(row) };
        for (name, value) in fields {
            match (name.to_lowercase().as_str(), value) {
                ("meta", Json::Object(entries)) => meta.extend(entries),
                (known, value) if KNOWN_FIELDS.contains(&known) && fits_column(known, &value) => {
                    if known == "system" {
                        output::warning_once(
                            "the column system is read as the system prompt; if it is something \
                             else, pass --meta-field system",
                        );
                    }
                    set(&mut record, known, Some(value));
                }
                (other, value) => {
                    if sounds_like_conversation(other, &value) {
                        output::warning_once(format!(
                            "the column {name} is not read; pass --meta-field {name} if that is meant"
                        ));
                    }
                    meta.push((name, value));
                }
            }
        }
        set(&mut record, "meta", (!meta.is_empty()).then_some(Json::Object(meta)));
        Ok(self.format.mark(record))
    }

    /// Whether a column must not reach the backbone. A column of labels may be named like a reply.
    fn is_set_aside(&self, name: &str) -> bool {
        let is_named = |other: &str| other.eq_ignore_ascii_case(name);
        let is_label = self.label_field.as_deref().is_some_and(is_named);
        let may_be_reply = REPLIES.into_iter().chain(POSSIBLE_REPLIES).any(is_named);
        is_label && may_be_reply || self.meta_field.iter().any(|other| is_named(other))
    }

    /// Parses the cells that hold JSON or a Python literal.
    fn read_nested(&self, row: &mut Json) {
        let Json::Object(fields) = row else { return };
        for (name, value) in fields {
            let Some(text) = value.as_str().filter(|_| is_nested(value)) else { continue };
            let is_named = |other: &str| other.eq_ignore_ascii_case(name);
            let chosen = [&self.text_field, &self.response_field].into_iter().flatten();
            let mut spoken = chosen.map(String::as_str).chain(TEXTS).chain(REPLIES);
            if NESTED.into_iter().any(is_named) {
                *value = tacit_lab::parse_literal(text).unwrap_or_else(|| value.clone());
            } else if spoken.any(is_named) && text.starts_with('[') {
                match tacit_lab::parse_literal(text)
                    .filter(|parsed| Trajectory::from_json(parsed).is_ok())
                {
                    Some(messages) => *value = messages,
                    None if text.starts_with("[{") => output::warning_once(format!(
                        "some cells of {name} are not valid lists of messages, and are read as plain text"
                    )),
                    None => {}
                }
            }
        }
    }

    /// Takes the text, the reply and the calls out of `row`. Returns them with their key in a
    /// record.
    fn take_conversation(&self, row: &mut Json) -> Result<(&'static str, Json), String> {
        let name = self.text_field.as_deref().or(text_columns(row).next()).unwrap_or("text");
        let said = take(row, name).ok_or_else(|| format!("{name} is empty"))?;
        let reply = match &self.response_field {
            Some(name) => take(row, name),
            None => REPLIES.iter().find_map(|name| take(row, name)),
        };
        let calls = CALLS.map(|name| {
            let is_present =
                cell(row, name).is_some_and(|value| is_nested(value) && has_words(value));
            (name, if is_present { take(row, name).into() } else { Json::Null })
        });
        let key = if name == "conversations" { "conversations" } else { "messages" };
        if TEXTS[..2].contains(&name) && is_nested(&said) && said.as_array().is_none() {
            // The reader of trajectories says what is wrong with it.
            return Ok((key, said));
        }
        let mut messages = turns("user", said);
        messages.extend(reply.into_iter().flat_map(|reply| turns("assistant", reply)));
        if calls.iter().any(|(_, calls)| *calls != Json::Null) {
            messages.push(Json::object([("role", "assistant".into())].into_iter().chain(calls)));
        }
        Ok((key, Json::Array(messages)))
    }
}

fn turns(role: &str, said: Json) -> Vec<Json> {
    match said {
        Json::Array(messages) => messages,
        text => vec![Json::object([("role", role.into()), ("content", text.to_text().into())])],
    }
}

/// The columns of `row` that could be its text. One named `messages` may only count them.
fn text_columns(row: &Json) -> impl Iterator<Item = &'static str> {
    let is_text = |name: &&str| {
        cell(row, name).is_some_and(|value| fits_column(name, value) && value.as_str() != Some(""))
    };
    TEXTS.into_iter().filter(is_text)
}

/// A plain value under a name such as `tools` shows that the column is the user's own.
fn fits_column(name: &str, value: &Json) -> bool {
    !NESTED.contains(&name) || is_nested(value)
}

/// Whether a value is a list or an object, or is written as one.
fn is_nested(value: &Json) -> bool {
    matches!(value, Json::Array(_) | Json::Object(_))
        || value.as_str().is_some_and(|text| text.starts_with(['[', '{']))
}

/// Whether a value is more than a number or a blank.
fn has_words(value: &Json) -> bool {
    match value {
        Json::String(text) => !text.trim().is_empty() && text.parse::<f64>().is_err(),
        Json::Array(items) => !items.is_empty(),
        Json::Object(fields) => !fields.is_empty(),
        _ => false,
    }
}

fn sounds_like_conversation(name: &str, value: &Json) -> bool {
    let names: [&[&str]; 5] = [&TEXTS, &REPLIES, &CALLS, &POSSIBLE_REPLIES, &POSSIBLE_CONTEXT];
    let has_message = value.one_or_many().iter().any(|item| item.get("role").is_some());
    has_message || has_words(value) && names.iter().any(|names| names.contains(&name))
}

fn is_trajectory(row: &Json) -> bool {
    let Json::Object(fields) = row else { return true };
    // A Responses request has `text` and `prompt` too, as objects of settings.
    let is_plain = |name| cell(row, name).is_some_and(|value| !matches!(value, Json::Object(_)));
    let has_text = ["text", "prompt", "instruction"].into_iter().any(is_plain);
    let is_conversation = |(key, value): &(String, Json)| {
        let is_list =
            ["messages", "contents", "conversations"].contains(&key.to_lowercase().as_str());
        is_list && (is_nested(value) || !has_text) || key.starts_with("gen_ai.")
    };
    // These have other meanings in a table of texts.
    let is_likely =
        ["format", "attributes", "resourceSpans", "input"].iter().any(|key| row.get(key).is_some());
    let has_items = row.get("input").is_some_and(|input| input.as_array().is_some());
    let has_stored_prompt = row.get("prompt").is_some_and(|prompt| prompt.get("id").is_some());
    fields.iter().any(is_conversation) || has_items || has_stored_prompt || is_likely && !has_text
}
