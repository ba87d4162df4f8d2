//! Splits a file, as people save it, into records, and reads a record as a trajectory.

use crate::error::InputError;
use crate::formats::{self, is_message, is_request};
use crate::json::{Documents, Json, decode_text, mend_surrogates, read_documents};
use crate::model::{Message, Trajectory};
use crate::transcripts::Transcript;

/// One value of a file, or the reason that it could not be read.
#[derive(Debug)]
#[non_exhaustive]
pub struct Record {
    /// Where to find it, such as `line 3` or `record 2`.
    pub place: String,
    /// The line on which it starts, or on which the array that holds it does.
    pub line: usize,
    /// The value, or its syntax error.
    pub json: Result<Json, InputError>,
}

/// What a file holds.
#[derive(Debug)]
pub enum Contents {
    /// One record or several.
    Records(Vec<Record>),
    /// A coding agent's log of one session.
    Transcript(Transcript),
}

impl Trajectory {
    /// Reads a request in any [`Format`](crate::Format), or a bare array of its messages.
    pub fn from_json(json: &Json) -> Result<Self, InputError> {
        let trajectory = formats::read(json)?;
        if trajectory.messages.iter().all(Message::is_blank) {
            return Err(InputError::Empty("no message has any content to read".into()));
        }
        Ok(trajectory)
    }
}

/// Splits a file that holds one record, an array of them, or several in a row. A coding agent's
/// [`Transcript`] is one record.
///
/// In a file of JSON Lines, a syntax error spoils only the record on its line.
pub fn read_records(bytes: &[u8]) -> Result<Vec<Record>, InputError> {
    Ok(match read_contents(bytes)? {
        Contents::Records(records) => records,
        Contents::Transcript(transcript) => {
            vec![Record { place: "line 1".into(), line: 1, json: Ok(transcript.into_record()) }]
        }
    })
}

/// Reads a file as [`read_records`] does, but leaves a [`Transcript`] as it is.
pub fn read_contents(bytes: &[u8]) -> Result<Contents, InputError> {
    match Transcript::in_documents(read_file(bytes)?) {
        Ok(transcript) => Ok(Contents::Transcript(transcript)),
        Err(documents) => split_into_records(documents).map(Contents::Records),
    }
}

fn split_into_records(documents: Documents) -> Result<Vec<Record>, InputError> {
    if documents.iter().all(|(_, json)| json.as_ref().is_ok_and(Json::is_blank)) {
        return Err(InputError::Empty("there is no record in it".into()));
    }
    if documents.iter().all(|(_, json)| json.as_ref().is_ok_and(is_message)) {
        let problem = "is a single message; put a trajectory's messages in one array";
        return Err(InputError::invalid("each record", problem));
    }
    let is_only_document = documents.len() == 1;
    let mut records = Vec::new();
    for (line, json) in documents {
        match json {
            Ok(Json::Array(items)) if is_list_of_records(&items) => {
                let within =
                    if is_only_document { String::new() } else { format!("line {line}, ") };
                records.extend(items.into_iter().enumerate().map(|(index, item)| Record {
                    place: format!("{within}record {}", index + 1),
                    line,
                    json: Ok(item),
                }));
            }
            json => records.push(Record { place: format!("line {line}"), line, json }),
        }
    }
    Ok(records)
}

/// Reads the tool definitions in a file: an array of them, one on each line, or those under
/// `tools` in a request or an MCP reply.
pub fn read_tool_list(bytes: &[u8]) -> Result<Vec<Json>, InputError> {
    let mut tools = Vec::new();
    for (_, document) in read_documents(&decode_text(bytes)?)? {
        let document = document?;
        let list = document.get("result").unwrap_or(&document).get("tools").unwrap_or(&document);
        tools.extend_from_slice(list.one_or_many());
    }
    if tools.is_empty() {
        return Err(InputError::Empty("there is no tool in it".into()));
    }
    Ok(tools)
}

/// Parses the whole file, or failing that each of its lines.
fn read_file(bytes: &[u8]) -> Result<Documents, InputError> {
    let text = decode_text(bytes)?;
    read_documents(&text).or_else(|error| match mend_surrogates(&text) {
        Some(mended) => read_file(&mended),
        None => read_json_lines(&text).ok_or(error),
    })
}

/// Parses each line alone. Returns `None` unless the file appears to be JSON Lines, which it does
/// if its first line is a value, or some line is a whole request with no indent.
fn read_json_lines(text: &[u8]) -> Option<Documents> {
    let mut documents = Vec::new();
    let mut is_json_lines = false;
    for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
        if line.trim_ascii().is_empty() {
            continue;
        }
        let json = Json::parse_line(line, number);
        // A bare array of messages proves nothing, as it may be part of a broken trajectory.
        is_json_lines |= json.as_ref().is_ok_and(|json| {
            let holds_request = is_request(json) || json.get("request").is_some();
            let is_indented = line[0].is_ascii_whitespace();
            documents.is_empty() || holds_request && !is_indented
        });
        documents.push((number, json));
    }
    is_json_lines.then_some(documents)
}

/// Tells an array of records from a bare array of messages, which must be scored together.
fn is_list_of_records(items: &[Json]) -> bool {
    !items.is_empty() && !items.iter().any(is_message)
}
