//! OpenAI's Chat Completions API, which is also the format of any input that no other claims.

use super::builder::Builder;
use super::common::{Fields, Result};
use super::reader::Reader;
use super::shared::chat;
use crate::{InputError, Json, Trajectory};

/// How this format is recognised and read.
pub const READER: Reader = Reader {
    names: &["openai", "openai-chat"],
    is_request: |_| false,
    is_message: |_| false,
    read,
};

fn read(json: &Json) -> Result<Trajectory> {
    let mut builder = Builder::default();
    let mut request = Fields::of_request(json)?;
    if !request.has("messages") {
        let problem =
            "is missing, and no other format was found; send the conversation under that key";
        return Err(InputError::invalid("messages", problem));
    }
    let messages = request.messages("messages")?;
    for key in ["tools", "functions"] {
        request.take(key).map_or(Ok(()), |list| builder.tools(key, list))?;
    }
    if let Some(prompt) = request.take("system") {
        builder.system_prompt(prompt);
    }
    for (index, (path, message)) in messages.into_iter().enumerate() {
        chat::read_message(&mut builder, index, Fields::of(message, path)?)?;
    }
    builder.finish(request)
}
