//! Message formats. Each reads its own JSON and hands the pieces to one [`builder`], so one
//! conversation gives the same tokens in all of them.
//!
//! Every part of an input is read as text, or is known bookkeeping, or gets a warning that it is
//! unread. A part or an item of a type that no format knows counts as unread.
//!
//! From the bottom up, the layers are [`common`], [`builder`], [`shared`], the formats, and this
//! file. Each uses only those below it, and no format uses another.

mod builder;
mod common;
mod reader;
mod shared;

mod anthropic;
mod gemini;
mod langchain;
mod openai;
mod otel;
mod responses;
mod sharegpt;

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;
use std::sync::LazyLock;

pub(crate) use self::common::shapes::names_a_call_or_result;
use self::common::{Result, type_of};
use self::reader::Reader;
use crate::text::excerpt;
use crate::{InputError, Json, Trajectory};

/// Declares [`Format`], and a table that has the `READER` of each variant's module.
macro_rules! formats {
    ($($variant:ident => $module:ident: $doc:literal,)*) => {
        /// A way of writing a conversation as JSON.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Format {
            /// Whichever format the input is found to be in.
            Auto,
            $(#[doc = $doc] $variant,)*
        }

        const READERS: &[(Format, Reader)] = &[$((Format::$variant, $module::READER),)*];
    };
}

// Detection tries these from the last to the first, so the most general come first.
formats! {
    OpenAi => openai: "OpenAI's Chat Completions API.",
    Responses => responses: "OpenAI's Responses API.",
    Anthropic => anthropic: "Anthropic's Messages API.",
    Gemini => gemini: "Gemini's `generateContent`.",
    LangChain => langchain: "LangChain's serialised messages.",
    ShareGpt => sharegpt: "ShareGPT's `from` and `value` turns.",
    Otel => otel: "OpenTelemetry's GenAI spans.",
}

/// Reads a request in the format that it names, or else in the one that it is found to be in.
pub(crate) fn read(json: &Json) -> Result<Trajectory> {
    let named = json.get("format").map(Json::to_text).map(|name| {
        name.parse().map_err(|remedy| {
            InputError::invalid("format", format!("is {}; {remedy}", excerpt(&name)))
        })
    });
    let reader = named.transpose()?.and_then(Format::reader);
    (reader.unwrap_or_else(|| detect(json)).read)(json)
}

/// Whether `json` holds a whole conversation under one of its keys.
pub(crate) fn is_request(json: &Json) -> bool {
    // A call may have an `input`, which is not the `input` of a request.
    let is_call = type_of(json).is_some_and(|kind| kind.ends_with("call") || kind.ends_with("use"));
    json.get("messages").is_some()
        || !is_call && find_reader(|reader| (reader.is_request)(json)).is_some()
}

/// Whether `json` is one message of some format.
pub(crate) fn is_message(json: &Json) -> bool {
    !is_request(json) && (json.get("role").is_some() || detect_by_message(json).is_some())
}

fn detect(json: &Json) -> &'static Reader {
    let Some(messages) = json.get("messages").or(json.as_array().map(|_| json)) else {
        return find_reader(|reader| (reader.is_request)(json)).unwrap_or(&openai::READER);
    };
    let Some(messages) = messages.as_array() else { return &openai::READER };
    let tools = json.get("tools").and_then(Json::as_array).unwrap_or_default();
    match messages.iter().find_map(detect_by_message) {
        Some(reader) => reader,
        None if tools.iter().any(|tool| tool.get("input_schema").is_some()) => &anthropic::READER,
        // Anthropic's replies have this type too, so it decides only if nothing else does.
        None if messages.iter().any(|item| type_of(item) == Some("message")) => &responses::READER,
        None => &openai::READER,
    }
}

fn detect_by_message(message: &Json) -> Option<&'static Reader> {
    find_reader(|reader| (reader.is_message)(message))
}

fn find_reader(is_wanted: impl Fn(&Reader) -> bool) -> Option<&'static Reader> {
    READERS.iter().rev().map(|(_, reader)| reader).find(|reader| is_wanted(reader))
}

impl Format {
    fn reader(self) -> Option<&'static Reader> {
        READERS.iter().find(|(format, _)| *format == self).map(|(_, reader)| reader)
    }

    /// Returns `record` with this format as its `format` field, unless it names one already.
    pub fn mark(self, record: Json) -> Json {
        let name = ("format".to_owned(), self.to_string().into());
        match record {
            _ if self == Self::Auto || record.get("format").is_some() => record,
            Json::Array(_) => Json::Object(vec![name, ("messages".into(), record)]),
            Json::Object(mut fields) => {
                fields.retain(|(key, _)| key != "format");
                Json::Object(fields.into_iter().chain([name]).collect())
            }
            other => other,
        }
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        static REMEDY: LazyLock<String> = LazyLock::new(|| {
            let mut names: Vec<_> = READERS.iter().map(|(_, reader)| reader.names[0]).collect();
            let last = names.pop().unwrap_or_default();
            format!("use auto, {} or {last}", names.join(", "))
        });
        let name = name.to_lowercase().replace('_', "-");
        if name == "auto" {
            return Ok(Self::Auto);
        }
        let found = READERS.iter().find(|(_, reader)| reader.names.contains(&name.as_str()));
        found.map(|&(format, _)| format).ok_or_else(|| REMEDY.as_str())
    }
}

impl Display for Format {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(self.reader().map_or("auto", |reader| reader.names[0]))
    }
}
