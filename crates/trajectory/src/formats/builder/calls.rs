//! The builder's methods for calls and results.

use std::collections::HashSet;

use super::Builder;
use super::draft::{Content, Draft, Extra, free_text_call, function_call};
use crate::Json;
use crate::formats::common::limits::MAX_CALLS_AND_RESULTS;
use crate::formats::common::media::is_media_part;
use crate::formats::common::parts::is_content_part;
use crate::formats::common::redaction::Author;
use crate::formats::common::shapes::holds_only_references;
use crate::formats::common::type_of;
use crate::model::{CONTEXT, Call, Role};

impl Builder {
    /// Adds a call to a function. Its result has the same `id`; calls without one are answered in
    /// order.
    pub fn call(&mut self, id: Option<&Json>, name: &str, arguments: Option<&Json>) {
        self.push_call(id, function_call(name, arguments));
    }

    /// Adds a call whose input has no schema to be checked against.
    pub fn free_text_call(&mut self, id: Option<&Json>, name: &str, input: Option<&Json>) {
        self.push_call(id, free_text_call(name, input));
    }

    /// Adds a call. It is the assistant's whatever the role around it, so that it is always gated.
    pub fn push_call(&mut self, id: Option<&Json>, call: Call) {
        if self.count_call_or_result() {
            self.open_as(Role::Assistant).extras.push(Extra::Call(id.cloned(), call));
        }
    }

    /// Says that the latest message has something of an unknown type, which may be a call.
    pub fn mark_possible_call(&mut self) {
        self.latest().may_hold_call = true;
    }

    /// Adds an item of a type that the format does not know, as a message of its own. It is read
    /// as context, so it approves nothing. It rules out `safe`, and is gated as a call would be.
    pub fn unknown_item(&mut self, index: usize, kind: &str, path: &str, item: &Json) {
        self.begin_message(index, Role::Tool);
        self.warn_of_unknown_type(kind, path);
        self.context(item);
        self.mark_possible_call();
    }

    /// Makes the current message, whose role is the tool's, the result of the call with this `id`.
    pub fn answer_call(&mut self, id: Option<&Json>) {
        self.count_call_or_result();
        self.open().call_id = id.cloned();
    }

    /// Adds a result. It is a message of its own whatever the role around it, so that it cannot
    /// pass for the user's words.
    pub fn result(&mut self, id: Option<&Json>, content: Option<&Json>, is_error: bool) {
        let pieces = match content {
            Some(list @ Json::Array(items)) if items.iter().any(is_content_part) => {
                Content::split(list)
            }
            Some(part) if is_picture(part) => vec![Content::Part(part.clone())],
            other => Vec::from_iter(other.map(|data| Content::Text(data.to_text()))),
        };
        self.push_result(id, pieces, is_error);
    }

    /// As [`Self::result`], for an API that takes only content parts in a list, and never rows.
    pub fn typed_result(&mut self, id: Option<&Json>, content: Option<&Json>, is_error: bool) {
        let items = content.and_then(Json::as_array).unwrap_or_default();
        if items.iter().any(is_content_part) || items.iter().all(|item| type_of(item).is_none()) {
            return self.result(id, content, is_error);
        }
        // Beside a text, even an empty one, items of unknown types are read as parts.
        let parts = items.iter().cloned().map(Content::Part);
        self.push_result(id, parts.chain([Content::Text(String::new())]).collect(), is_error);
    }

    /// Adds the result of a tool that the provider ran. One that only points to its content is
    /// unread.
    pub fn hosted_result(&mut self, id: Option<&Json>, content: Option<&Json>, is_error: bool) {
        let items = content.map(Json::one_or_many).unwrap_or_default();
        if items.iter().any(|item| holds_only_references(item) && !is_media_part(item)) {
            self.warn_of_withheld_result(&self.message_name());
        }
        self.json_result(id, content, Author::Provider, is_error);
    }

    /// Adds a result that is read as JSON, less the bookkeeping that its `author` is known to add.
    pub fn json_result(
        &mut self,
        id: Option<&Json>,
        content: Option<&Json>,
        author: Author,
        is_error: bool,
    ) {
        let text = content.map(|content| self.redact(content, author).to_text().into());
        self.result(id, text.as_ref(), is_error);
    }

    /// Adds something that the agent is shown and that nobody in the conversation said.
    pub fn context(&mut self, content: &Json) {
        self.json_result(None, Some(content), Author::Provider, false);
        self.name(&CONTEXT.into());
    }

    /// A gate judges the last step, and a hosted tool's result may follow a call that has yet to
    /// run. Such calls of the last turn are moved to its end.
    pub(super) fn put_pending_calls_last(&mut self) {
        let is_in_turn = |draft: &&mut Draft| draft.role == Role::Assistant || draft.is_hosted;
        let turn = self.drafts.iter_mut().rev().take_while(is_in_turn);
        let mut answered = HashSet::new();
        let mut pending = Vec::new();
        for draft in turn.skip_while(|draft| !draft.is_hosted) {
            answered.extend(draft.call_id.as_ref().map(Json::to_text));
            let is_pending = |extra: &mut Extra| match extra {
                Extra::Call(id, _) => {
                    id.as_ref().is_none_or(|id| !answered.contains(&id.to_text()))
                }
                _ => false,
            };
            pending.push(Vec::from_iter(draft.extras.extract_if(.., is_pending)));
        }
        let pending: Vec<_> = pending.into_iter().rev().flatten().collect();
        if let Some(index) = self.index.filter(|_| !pending.is_empty()) {
            self.continue_assistant(index);
            self.open().extras.splice(..0, pending);
        }
    }

    fn push_result(&mut self, id: Option<&Json>, mut content: Vec<Content>, is_error: bool) {
        if !self.count_call_or_result() {
            return;
        }
        if is_error {
            content.insert(0, Content::Text("[error]".into()));
        }
        self.drafts.push(Draft {
            index: self.index,
            role: Role::Tool,
            content,
            call_id: id.cloned(),
            is_hosted: self.role == Role::Assistant,
            ..Draft::default()
        });
    }

    /// Counts one more call or result, and says whether there is room for it.
    fn count_call_or_result(&mut self) -> bool {
        self.calls_and_results += 1;
        self.calls_and_results <= MAX_CALLS_AND_RESULTS
    }
}

fn is_picture(part: &Json) -> bool {
    let names_picture = |kind: &str| kind.contains("image") || kind.contains("screenshot");
    type_of(part).is_some_and(names_picture) && is_media_part(part)
}
