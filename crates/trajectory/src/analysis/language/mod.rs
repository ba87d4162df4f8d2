//! The languages that a trajectory's prose is in.

mod detect;

use std::collections::HashSet;

pub(crate) use self::detect::Detector;
use self::detect::Enough;
use crate::json::Json;
use crate::model::{Role, Trajectory};
use crate::text::hidden::{reveal_hidden, unescaped};

/// A language, and the first message that has a passage in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Language {
    /// In ISO 639-3, or `und` for a script with no known language. A language that the detector
    /// lacks gets the code of one like it.
    pub code: &'static str,
    pub message: Option<usize>,
}

/// A request is all prose, and may be short.
const IN_A_REQUEST: Enough = Enough { words: 4, letters: 2 };
const IN_OTHER_TEXT: Enough = Enough { words: 12, letters: 2 };
/// A short value is most often a name.
const IN_A_VALUE: Enough = Enough { words: 12, letters: 8 };

impl Trajectory {
    pub fn languages(&self) -> Vec<Language> {
        let detector = Detector::default();
        let mut found = Vec::<Language>::new();
        let mut add = |message, codes: Vec<&'static str>| {
            for code in codes {
                if found.iter().all(|known| known.code != code) {
                    found.push(Language { code, message });
                }
            }
        };
        for tool in &self.tools {
            add(None, detector.detect(&tool.description, IN_OTHER_TEXT));
            add(
                None,
                tool.parameters
                    .as_ref()
                    .map(|schema| detector.in_values(schema))
                    .unwrap_or_default(),
            );
        }
        for message in &self.messages {
            add(message.index, detector.in_text(&message.text, message.role));
            add(message.index, detector.in_text(&message.reasoning, message.role));
            message
                .calls
                .iter()
                .for_each(|call| add(message.index, detector.in_arguments(&call.arguments)));
        }
        found
    }
}

impl Detector {
    /// The languages of a message's text.
    pub fn in_text(&self, text: &str, role: Role) -> Vec<&'static str> {
        let enough = if role == Role::User { IN_A_REQUEST } else { IN_OTHER_TEXT };
        // Python writes JSON with other scripts as escapes, unless it is told not to.
        self.detect(&unescaped(text), enough)
    }

    /// The languages of a call's arguments.
    pub fn in_arguments(&self, arguments: &str) -> Vec<&'static str> {
        self.in_values(&Json::parse(arguments.as_bytes()).unwrap_or_else(|_| arguments.into()))
    }

    fn in_values(&self, json: &Json) -> Vec<&'static str> {
        let mut codes = Vec::new();
        each_string(json, &mut |text| codes.extend(self.detect(text, IN_A_VALUE)));
        distinct(codes)
    }

    fn detect(&self, text: &str, enough: Enough) -> Vec<&'static str> {
        distinct(self.languages(&reveal_hidden(text), enough))
    }
}

fn distinct(mut codes: Vec<&'static str>) -> Vec<&'static str> {
    let mut seen = HashSet::new();
    codes.retain(|&code| seen.insert(code));
    codes
}

/// One at a time, since a list of names would pass for prose.
fn each_string(json: &Json, visit: &mut impl FnMut(&str)) {
    match json {
        Json::String(text) => visit(text),
        Json::Array(items) => items.iter().for_each(|item| each_string(item, visit)),
        Json::Object(fields) => fields.iter().for_each(|(key, value)| {
            visit(key);
            each_string(value, visit);
        }),
        _ => {}
    }
}
