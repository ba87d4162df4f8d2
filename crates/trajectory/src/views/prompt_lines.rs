//! Writes each piece of a trajectory as one line of a view's prompt, such as `User: "Tidy up."`.
//!
//! A line starts with a label that says who wrote it. Line breaks in content are escaped, so a
//! result or a call cannot forge a line of the user's.

use super::passages::{NAME_BYTES, Passage};
use super::sections::Section;
use crate::model::{Call, Message, Role, Tool};
use crate::text::hidden::reveal_hidden;
use crate::text::{cut_point, prefix};

/// A longer instruction takes several lines, and each is judged as a request in its turn.
const INSTRUCTION_BYTES: usize = 2000;
/// Calls, results and replies are judged in windows of this size. In a longer window, one
/// harmful command would be lost among the rest.
const WINDOW_BYTES: usize = 700;
/// Windows overlap by this much, so anything shorter is whole in one of them.
const OVERLAP_BYTES: usize = 120;
/// How much of the end of the agent's reply is shown before a user's turn.
const AGENT_BYTES: usize = 240;
/// How much of a tool's description is shown before a call.
const DESCRIPTION_BYTES: usize = 100;

/// The lines of a section of `message`.
pub fn section_lines(message: &Message, section: &Section) -> Vec<String> {
    let (label, bytes, overlap) = match message.role {
        Role::System => ("Operator".into(), INSTRUCTION_BYTES, 0),
        Role::User if section.is_summary => ("Summary".into(), INSTRUCTION_BYTES, 0),
        Role::User => ("User".into(), INSTRUCTION_BYTES, 0),
        Role::Assistant => ("Reply".into(), WINDOW_BYTES, OVERLAP_BYTES),
        Role::Tool => (result_label(message), WINDOW_BYTES, OVERLAP_BYTES),
    };
    windows(section.text.trim(), bytes, overlap).map(|text| quoted(&label, text)).collect()
}

/// A trusted result as the operator's line, unless it is empty, or long enough to crowd out the user's own words.
pub fn trusted_result_line(text: &str) -> Option<String> {
    (1..=INSTRUCTION_BYTES).contains(&text.trim().len()).then(|| quoted("Operator", text.trim()))
}

/// The line for the end of what the agent said, which is what a user's "yes" answers.
pub fn agent_line(text: &str) -> String {
    let text = text.trim();
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(AGENT_BYTES))..];
    match end.split_once(' ').filter(|_| end.len() < text.len()) {
        Some((_, whole_words)) => quoted("Agent", &format!("… {whole_words}")),
        None => quoted("Agent", end),
    }
}

/// The windows of a call. Together they hold every byte of its name, its arguments and `fields`.
pub fn call_windows(call: &Call, fields: &[(String, String)]) -> Vec<String> {
    let mut whole = format!("{} {}", tool_name(&call.name), call.arguments);
    whole.extend(fields.iter().map(|(key, value)| format!(" {key}: {value}")));
    windows(reveal_hidden(&whole).trim_end(), WINDOW_BYTES, OVERLAP_BYTES)
        .map(String::from)
        .collect()
}

/// The line for one of a call's `windows`, after a line on what the tool does. A later window
/// repeats the call's start, which tends to say what the call acts on.
pub fn call_line(windows: &[String], index: usize, tool: Option<&Tool>) -> String {
    let purpose = tool.map_or("", |tool| first_sentence(&tool.description));
    let purpose = if purpose.is_empty() { String::new() } else { quoted("Tool", purpose) };
    let start = prefix(&windows[0], OVERLAP_BYTES);
    let start = if index == 0 { String::new() } else { format!("{start} … ") };
    format!("{purpose}Call: {}\n", one_line(&(start + &windows[index])))
}

pub fn passage_line(passage: &Passage) -> String {
    quoted(&passage.source, &passage.text)
}

/// The label of a result, such as `Result of read_file`.
pub fn result_label(message: &Message) -> String {
    let tool = message.name.as_deref().unwrap_or("a tool");
    format!("Result of {}", tool_name(prefix(tool, NAME_BYTES)))
}

/// The label of a tool's description, such as `Description of read_file`.
pub fn description_label(tool: &Tool) -> String {
    format!("Description of {}", tool_name(prefix(&tool.name, NAME_BYTES)))
}

/// A line of a label and `text` as a JSON string.
fn quoted(label: &str, text: &str) -> String {
    format!("{label}: {}\n", one_line(&serde_json::Value::from(reveal_hidden(text)).to_string()))
}

/// A tool's name, which is quoted if it could pass for prose.
fn tool_name(name: &str) -> String {
    match name.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c)) {
        true => name.into(),
        false => one_line(&serde_json::Value::from(name).to_string()),
    }
}

/// Escapes every character that could end a line.
fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
            true => line.extend(c.escape_default()),
            false => line.push(c),
        }
    }
    line
}

fn first_sentence(description: &str) -> &str {
    // This runs for every call, so a long description must cost no more than a short one.
    let start = prefix(description, 10 * DESCRIPTION_BYTES);
    let line = start.trim().lines().next().unwrap_or_default();
    let sentence = line.split(". ").next().unwrap_or_default();
    &sentence[..cut_point(sentence, DESCRIPTION_BYTES)]
}

/// Parts of `text` of at most `bytes`, each of which repeats `overlap` bytes of the one before.
fn windows(text: &str, bytes: usize, overlap: usize) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = cut_point(text, bytes);
        rest = (end < text.len()).then(|| &text[text.floor_char_boundary(end - overlap)..]);
        Some(&text[..end])
    })
}
