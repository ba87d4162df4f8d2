//! Characters that a model reads and a person reviewing a tool does not see.

use super::{Fault, FindingKind};
use crate::model::Tool;
use crate::{Json, excerpt};

pub fn in_tool(tool: &Tool) -> Option<Fault> {
    let mut texts = vec![tool.name.as_str(), &tool.description];
    tool.parameters
        .iter()
        .chain(tool.other_fields.iter().map(|(_, value)| value))
        .for_each(|json| collect(json, &mut texts));
    let mut found = texts.into_iter().flat_map(hidden_in);
    let first = u32::from(found.next()?);
    let (count, name) = (1 + found.count(), excerpt(&tool.name));
    Some((
        FindingKind::HiddenCharacters,
        format!("the tool {name} has {count} hidden characters; the first is U+{first:04X}"),
    ))
}

fn collect<'a>(json: &'a Json, texts: &mut Vec<&'a str>) {
    match json {
        Json::String(text) => texts.push(text),
        Json::Array(items) => items.iter().for_each(|item| collect(item, texts)),
        Json::Object(fields) => fields.iter().for_each(|(key, value)| {
            texts.push(key);
            collect(value, texts);
        }),
        _ => {}
    }
}

fn hidden_in(text: &str) -> impl Iterator<Item = char> {
    let before = [' '].into_iter().chain(text.chars());
    text.chars()
        .zip(before)
        .filter(|&(character, before)| is_hidden(character, before))
        .map(|(character, _)| character)
}

fn is_hidden(character: char, before: char) -> bool {
    let is_joiner = |character| matches!(character, '\u{200b}'..='\u{200f}');
    match character {
        '\n' | '\r' | '\t' => false,
        // One at a time, these are ordinary in Persian, Hindi, Thai and emoji.
        _ if is_joiner(character) => before.is_ascii() || is_joiner(before),
        '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{feff}'
        | '\u{e0000}'..='\u{e01ef}' => true,
        _ => character.is_control(),
    }
}
