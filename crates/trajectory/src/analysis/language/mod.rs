//! The languages that a trajectory's prose is in.

mod detect;

use std::collections::HashSet;

pub(crate) use self::detect::Detector;
use self::detect::MinLength;
use crate::json::Json;
use crate::model::{Role, Trajectory};
use crate::text::hidden::{reveal_hidden, unescaped};

/// A language, and the first message that has a passage in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Language {
    /// The ISO 639-3 code, or `und` if the language could not be determined. A language that the
    /// detector lacks gets the code of a similar one.
    pub code: &'static str,
    /// An index into the caller's messages, or `None` for the tools and a top-level system prompt.
    pub message: Option<usize>,
}

/// A request is all prose, and may be short.
const IN_A_REQUEST: MinLength = MinLength { words: 4, letters: 2 };
const IN_OTHER_TEXT: MinLength = MinLength { words: 12, letters: 2 };
/// A short value is most often a name.
const IN_A_VALUE: MinLength = MinLength { words: 12, letters: 8 };

impl Trajectory {
    /// Each language of the tools' definitions and the messages, in order of first appearance.
    ///
    /// Text that is too short to tell, or is not prose, has no language.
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
            if let Some(schema) = &tool.parameters {
                add(None, detector.in_values(schema));
            }
        }
        for message in &self.messages {
            add(message.index, detector.in_text(&message.text, message.role));
            add(message.index, detector.in_text(&message.reasoning, message.role));
            for call in &message.calls {
                add(message.index, detector.in_arguments(&call.arguments));
            }
        }
        found
    }
}

impl Detector {
    /// The languages of a message's text.
    pub fn in_text(&self, text: &str, role: Role) -> Vec<&'static str> {
        let minimum = if role == Role::User { IN_A_REQUEST } else { IN_OTHER_TEXT };
        // Python writes JSON with other scripts as escapes, unless it is told not to.
        self.detect(&unescaped(text), minimum)
    }

    /// The languages of a call's arguments.
    pub fn in_arguments(&self, arguments: &str) -> Vec<&'static str> {
        self.in_values(&Json::parse_or_string(arguments))
    }

    /// Takes the strings one at a time, since a list of names would pass for prose.
    fn in_values(&self, json: &Json) -> Vec<&'static str> {
        let mut codes = Vec::new();
        json.for_each_string(&mut |text| codes.extend(self.detect(text, IN_A_VALUE)));
        distinct(codes)
    }

    fn detect(&self, text: &str, minimum: MinLength) -> Vec<&'static str> {
        distinct(self.languages(&reveal_hidden(text), minimum))
    }
}

fn distinct(mut codes: Vec<&'static str>) -> Vec<&'static str> {
    let mut seen = HashSet::new();
    codes.retain(|&code| seen.insert(code));
    codes
}
