//! Message formats. Each is rewritten as OpenAI chat, and [`openai`] alone reads that, so one
//! conversation gives the same tokens in all of them.
//!
//! Every part of an input is read as text, or is known [`bookkeeping`], or gets a warning that it
//! is unread. A part or an item of a kind that no reader knows counts as unread.

mod anthropic;
mod base64;
mod bookkeeping;
mod chat;
mod export;
mod fields;
mod gemini;
mod langchain;
mod opaque;
mod openai;
mod otel;
mod otlp;
mod responses;
mod shapes;
mod sharegpt;
mod unread;

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use self::chat::Chat;
use crate::{InputError, Json, Trajectory, excerpt};

type Result<T> = std::result::Result<T, InputError>;

/// A few bytes can make a call or a result, and each takes a kilobyte to read.
const MAX_CALLS_AND_RESULTS: usize = 50_000;
/// The same holds for messages, tools, and the parts and fields that each need a warning.
const MAX_PIECES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    Auto,
    OpenAi,
    Responses,
    Anthropic,
    Gemini,
    LangChain,
    ShareGpt,
    Otel,
}

/// A format's first name is its own.
const NAMES: [(&str, Format); 11] = [
    ("auto", Format::Auto),
    ("openai", Format::OpenAi),
    ("responses", Format::Responses),
    ("anthropic", Format::Anthropic),
    ("gemini", Format::Gemini),
    ("langchain", Format::LangChain),
    ("sharegpt", Format::ShareGpt),
    ("otel", Format::Otel),
    ("openai-chat", Format::OpenAi),
    ("openai-responses", Format::Responses),
    ("opentelemetry", Format::Otel),
];

pub(crate) fn read(json: &Json) -> Result<Trajectory> {
    let named = json.get("format").map(Json::to_text).map(|name| {
        name.parse().map_err(|remedy| {
            InputError::invalid("format", format!("is {}; {remedy}", excerpt(&name)))
        })
    });
    let format = named.transpose()?.filter(|&format| format != Format::Auto);
    let rewrite = match format.unwrap_or_else(|| detect(json)) {
        Format::Auto | Format::OpenAi => return openai::read(json, None),
        Format::Responses => responses::rewrite,
        Format::Anthropic => anthropic::rewrite,
        Format::Gemini => gemini::rewrite,
        Format::LangChain => langchain::rewrite,
        Format::ShareGpt => sharegpt::rewrite,
        Format::Otel => otel::rewrite,
    };
    rewrite(json).and_then(Chat::read)
}

fn check_calls_and_results(count: usize) -> Result<()> {
    if count > MAX_CALLS_AND_RESULTS {
        return Err(InputError::TooLong(format!(
            "the trajectory has more than {MAX_CALLS_AND_RESULTS} calls and results; shorten it"
        )));
    }
    Ok(())
}

fn check_pieces(count: usize) -> Result<()> {
    if count > MAX_PIECES {
        return Err(InputError::TooLong(format!(
            "the trajectory has more than {MAX_PIECES} messages, parts, tools or unknown fields; \
             shorten it"
        )));
    }
    Ok(())
}

fn detect(json: &Json) -> Format {
    let has = |key| json.get(key).is_some();
    let Some(list) = json.as_array().or_else(|| json.get("messages")?.as_array()) else {
        return match () {
            _ if has("messages") => Format::OpenAi,
            _ if has("contents") => Format::Gemini,
            _ if has("conversations") => Format::ShareGpt,
            _ if otel::is_span(json) => Format::Otel,
            _ if has("input") || responses::has_stored_input(json) => Format::Responses,
            _ => Format::OpenAi,
        };
    };
    let tools = json.get("tools").and_then(Json::as_array).unwrap_or_default();
    let has_anthropic_tools = tools.iter().any(|tool| tool.get("input_schema").is_some());
    match list.iter().find_map(telltale) {
        Some(format) => format,
        None if has_anthropic_tools => Format::Anthropic,
        // Anthropic's replies have this type too, so it decides only if nothing else does.
        None if list.iter().any(|item| kind_of(item) == Some("message")) => Format::Responses,
        None => Format::OpenAi,
    }
}

/// The format of a message that OpenAI chat could not have.
fn telltale(message: &Json) -> Option<Format> {
    let parts = message.get("parts").and_then(Json::as_array);
    match parts {
        Some(parts) if parts.iter().any(|part| kind_of(part).is_some()) => Some(Format::Otel),
        Some(parts) if !parts.is_empty() => Some(Format::Gemini),
        _ if message.get("from").is_some() && message.get("role").is_none() => {
            Some(Format::ShareGpt)
        }
        _ if langchain::is_message(message) => Some(Format::LangChain),
        _ if anthropic::is_own_message(message) => Some(Format::Anthropic),
        _ => responses::is_own_item(message).then_some(Format::Responses),
    }
}

pub(crate) fn kind_of(json: &Json) -> Option<&str> {
    json.get("type")?.as_str()
}

pub(crate) fn names_a_call_or_result(kind: &str) -> bool {
    let kind = kind.to_lowercase();
    ["tool", "function", "call", "result"].iter().any(|word| kind.contains(word))
}

/// JSON that may be inside a string, written afresh so that neither spacing nor `\u` escapes can
/// disguise a value. Other text is left as it is.
pub(crate) fn respelled(written: &Json) -> String {
    let parsed = written.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
    parsed.map_or_else(|| written.to_text(), |json| json.to_string())
}

/// What pairs a call with its result, where a call may also have an id as an item.
fn call_id(json: &Json) -> Option<&Json> {
    json.get("call_id").or(json.get("id"))
}

/// Whether `json` holds a whole conversation under one of its keys.
pub(crate) fn is_request(json: &Json) -> bool {
    let lists = ["messages", "contents", "conversations"];
    let is_item = kind_of(json).is_some_and(|kind| kind.ends_with("call") || kind.ends_with("use"));
    lists.iter().any(|key| json.get(key).is_some())
        || json.get("input").is_some() && !is_item
        || otel::is_span(json)
}

pub(crate) fn is_message(json: &Json) -> bool {
    !is_request(json) && (json.get("role").is_some() || telltale(json).is_some())
}

impl Format {
    /// `record`, to be read in this format unless it names its own.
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
        let name = name.to_lowercase().replace('_', "-");
        let found = NAMES.into_iter().find(|(known, _)| *known == name);
        found
            .map(|(_, format)| format)
            .ok_or("use auto, openai, responses, anthropic, gemini, langchain, sharegpt or otel")
    }
}

impl Display for Format {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        NAMES
            .iter()
            .find(|(_, format)| format == self)
            .map_or(Ok(()), |(name, _)| out.write_str(name))
    }
}
