//! A message's calls, and the call that a result answers.

use super::message::MessageReader;
use super::pairing::OpenCalls;
use super::tools::unwrap_definition;
use crate::formats::fields::Fields;
use crate::formats::{Result, respelled};
use crate::model::Call;
use crate::{Json, WarningKind, excerpt};

impl MessageReader<'_> {
    pub(super) fn read_calls(&mut self, message: &mut Fields) -> Result<()> {
        for (path, call) in message.list("tool_calls")? {
            let mut call = Fields::of(call, path)?;
            let id = self.read_id(&mut call, "id");
            self.read_tool_call(id, call)?;
        }
        message.object("function_call")?.map_or(Ok(()), |call| self.read_call(None, call))
    }

    fn read_tool_call(&mut self, id: Option<String>, mut outer: Fields) -> Result<()> {
        let kind = outer.string("type")?;
        match (unwrap_definition(&mut outer)?, kind) {
            (Some(call), _) => {
                self.read_leftovers(outer)?;
                self.read_call(id, call)
            }
            (None, None | Some("function" | "custom")) => self.read_call(id, outer),
            (None, Some(kind)) => {
                let (path, name) = (outer.path(), excerpt(kind));
                let detail = format!("{path} has the unknown type {name}; it was read as JSON");
                self.warn(WarningKind::UnknownPart, detail);
                self.add_call(id, kind, outer.into_json(&[]).to_string(), true);
                Ok(())
            }
        }
    }

    fn read_call(&mut self, id: Option<String>, mut call: Fields) -> Result<()> {
        let name = call.required_string("name")?;
        let written = call.take("arguments");
        let arguments = match written {
            Some(written) => respelled(written),
            None => call.take("input").map(Json::to_text).unwrap_or_default(),
        };
        let is_free_text = written.is_none() && !arguments.is_empty();
        self.add_call(id, name, arguments, is_free_text);
        self.read_leftovers(call)
    }

    /// Rules and schemas must see what the tool will, so a call is made legible only in a prompt.
    fn add_call(&mut self, id: Option<String>, name: &str, arguments: String, is_free_text: bool) {
        self.reveal(name);
        self.reveal(&arguments);
        let call = Call { name: name.into(), arguments, id, is_free_text, is_answered: false };
        self.message.calls.push(call);
    }

    pub(super) fn pair_with_call(&mut self, fields: &mut Fields, open_calls: &mut OpenCalls) {
        let id = self.read_id(fields, "tool_call_id");
        if id.is_none() && self.message.is_context() {
            return;
        }
        let Some(call) = open_calls.answer(&id) else {
            open_calls.unmatched += 1;
            let id = id.map_or("no tool_call_id".into(), |id| format!("the id {}", excerpt(&id)));
            let detail =
                format!("{} has {id} and answers no open call; it was read alone", fields.path());
            return self.warn(WarningKind::UnmatchedResult, detail);
        };
        self.message.answers_call = call.place;
        self.message.name = Some(match self.message.name.take() {
            Some(stated) if stated != call.tool => format!("{} ({stated})", call.tool),
            _ => call.tool,
        });
    }
}
