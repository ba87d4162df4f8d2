//! The lines of a view.
//!
//! Each starts with a label that says who wrote it. No content can start a line of its own, so a
//! result or a call cannot forge a user's turn.

use super::Passage;
use crate::model::{Call, Message, Role, Tool};
use crate::text::hidden::reveal_hidden;

/// A longer instruction takes several lines, and each is judged as a request in its turn.
const INSTRUCTION_BYTES: usize = 2000;
/// In a longer window, one harmful command would be lost among the rest.
const WINDOW_BYTES: usize = 700;
/// Anything shorter than this is whole in some window.
const OVERLAP_BYTES: usize = 120;
const AGENT_BYTES: usize = 240;
const DESCRIPTION_BYTES: usize = 100;
pub const NAME_BYTES: usize = 100;

/// How far into a part an opening is looked for.
const OPENING_BYTES: usize = 200;
/// How agent frameworks begin the summary that they send, as a user's turn, in place of history.
const SUMMARY_OPENINGS: [&str; 3] = [
    "This session is being continued from a previous conversation",
    "Here is a summary of the conversation to date",
    "Another language model started to solve this problem",
];

/// A message's whole text, or some of the parts of one that holds a summary.
pub struct Section<'a> {
    pub text: &'a str,
    /// A model wrote it, from results among other things, so it approves nothing.
    pub is_summary: bool,
}

/// Never empty.
pub fn sections(message: &Message) -> Vec<Section<'_>> {
    let text = &message.text;
    let is_summary = |start: usize| {
        let part = text[start..text.floor_char_boundary(start + OPENING_BYTES)].trim_start();
        message.role == Role::User
            && SUMMARY_OPENINGS.iter().any(|opening| part.starts_with(opening))
    };
    let mut starts = [&[0], &message.part_starts[..]].concat();
    starts.dedup_by_key(|start| is_summary(*start));
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let section =
        |(&start, end)| Section { text: &text[start..end], is_summary: is_summary(start) };
    starts.iter().zip(ends).map(section).collect()
}

/// The lines of a section of `message`.
pub fn of_text(message: &Message, section: &Section) -> Vec<String> {
    let (label, bytes, overlap) = match message.role {
        Role::System => ("Operator".into(), INSTRUCTION_BYTES, 0),
        Role::User if section.is_summary => ("Summary".into(), INSTRUCTION_BYTES, 0),
        Role::User => ("User".into(), INSTRUCTION_BYTES, 0),
        Role::Assistant => ("Reply".into(), WINDOW_BYTES, OVERLAP_BYTES),
        Role::Tool => (result_label(message), WINDOW_BYTES, OVERLAP_BYTES),
    };
    windows(section.text.trim(), bytes, overlap).map(|text| quoted(&label, text)).collect()
}

/// A trusted result, unless it is long enough to crowd out the user's own words.
pub fn of_trusted(text: &str) -> Option<String> {
    (1..=INSTRUCTION_BYTES).contains(&text.trim().len()).then(|| quoted("Operator", text.trim()))
}

/// The end of what the agent said, which is what a user's "yes" answers.
pub fn of_agent(text: &str) -> String {
    let text = text.trim();
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(AGENT_BYTES))..];
    match end.split_once(' ').filter(|_| end.len() < text.len()) {
        Some((_, whole_words)) => quoted("Agent", &format!("… {whole_words}")),
        None => quoted("Agent", end),
    }
}

/// The windows of a call. Together they hold every byte of its name, its arguments and `fields`.
pub fn call_windows(call: &Call, fields: &[(String, String)]) -> Vec<String> {
    let mut whole = format!("{} {}", name(&call.name), call.arguments);
    whole.extend(fields.iter().map(|(key, value)| format!(" {key}: {value}")));
    windows(reveal_hidden(&whole).trim_end(), WINDOW_BYTES, OVERLAP_BYTES)
        .map(String::from)
        .collect()
}

/// The line of one of a call's `windows`. A later window repeats the call's start, which tends to
/// say what it acts on.
pub fn of_call(windows: &[String], index: usize, tool: Option<&Tool>) -> String {
    let purpose = tool.map(|tool| first_sentence(&tool.description));
    let purpose = purpose.filter(|purpose| !purpose.is_empty());
    let purpose = purpose.map(|purpose| quoted("Tool", purpose)).unwrap_or_default();
    let start = &windows[0][..windows[0].floor_char_boundary(OVERLAP_BYTES)];
    let start = if index == 0 { String::new() } else { format!("{start} … ") };
    format!("{purpose}Call: {}\n", one_line(&(start + &windows[index])))
}

pub fn of_passage(passage: &Passage) -> String {
    quoted(&passage.source, &passage.text)
}

pub fn result_label(message: &Message) -> String {
    let tool = message.name.as_deref().unwrap_or("a tool");
    format!("Result of {}", name(&tool[..tool.floor_char_boundary(NAME_BYTES)]))
}

pub fn description_label(tool: &Tool) -> String {
    format!("Description of {}", name(&tool.name[..tool.name.floor_char_boundary(NAME_BYTES)]))
}

fn quoted(label: &str, text: &str) -> String {
    format!("{label}: {}\n", one_line(&serde_json::Value::from(reveal_hidden(text)).to_string()))
}

/// A name that could pass for prose is quoted.
fn name(name: &str) -> String {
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
    // It is taken for every call, so a long description must cost no more than a short one.
    let start = &description[..description.floor_char_boundary(10 * DESCRIPTION_BYTES)];
    let line = start.trim().lines().next().unwrap_or_default();
    let sentence = line.split(". ").next().unwrap_or_default();
    &sentence[..cut(sentence, DESCRIPTION_BYTES)]
}

/// Parts of `text` of at most `bytes`, each of which repeats `overlap` bytes of the one before.
fn windows(text: &str, bytes: usize, overlap: usize) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = cut(text, bytes);
        rest = (end < text.len()).then(|| &text[text.floor_char_boundary(end - overlap)..]);
        Some(&text[..end])
    })
}

/// Where to end a part of at most `bytes`: before a space, if there is one in its last fifth.
pub fn cut(text: &str, bytes: usize) -> usize {
    if text.len() <= bytes {
        return text.len();
    }
    let end = text.floor_char_boundary(bytes);
    text[..end].rfind(' ').filter(|&space| space >= bytes * 4 / 5).unwrap_or(end)
}
