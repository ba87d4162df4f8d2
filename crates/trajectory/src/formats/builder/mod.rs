//! Builds a [`Trajectory`](crate::Trajectory) from the pieces that a format finds.
//!
//! A format makes a [`Builder`]. For each of the caller's messages it calls
//! [`begin_message`](Builder::begin_message), adds text, calls and results in the order in which
//! they came, and calls [`end_message`](Builder::end_message) with the fields that it did not take.
//! [`finish`](Builder::finish) then reads the pieces, pairs the calls with their results, and warns
//! of whatever is unread.

mod calls;
mod content;
mod draft;
mod gemini_tools;
mod message;
mod pairing;
mod request;
mod tools;
mod warnings;

use self::draft::Draft;
pub use self::draft::{Content, Extra, free_text_call, function_call};
pub use self::gemini_tools::{UNTRACED_SEARCH, gemini_declarations, is_untraced_search};
use self::request::Request;
pub use self::tools::unwrap_definition;
use super::common::Fields;
use super::common::limits::MAX_PIECES;
use crate::model::{CONTEXT, Role};
use crate::{Json, Warning};

/// The names that formats have for each role.
const ROLE_NAMES: [(&str, Role); 9] = [
    ("system", Role::System),
    ("developer", Role::System),
    ("user", Role::User),
    ("human", Role::User),
    ("assistant", Role::Assistant),
    ("ai", Role::Assistant),
    ("model", Role::Assistant),
    ("tool", Role::Tool),
    ("function", Role::Tool),
];

/// A trajectory under construction.
///
/// One of the caller's messages may become several, since each result is a message of its own and
/// a call is always the assistant's.
#[derive(Default)]
pub struct Builder {
    request: Request,
    drafts: Vec<Draft>,
    /// The warnings that the format gave.
    warnings: Vec<Warning>,
    /// The index of the caller's message that is being read.
    index: Option<usize>,
    /// That message's role.
    role: Role,
    /// Whether that message's speaker is unknown, so that its words are read as context.
    is_context: bool,
    /// Past their limits, these are counted and nothing more is kept.
    calls_and_results: usize,
    pieces: usize,
}

impl Builder {
    /// Starts the message that is at `index` in the caller's list.
    pub fn begin_message(&mut self, index: usize, role: Role) {
        if let Some(draft) = self.drafts.last_mut() {
            draft.is_open = false;
        }
        self.index = Some(index);
        self.role = role;
        self.is_context = false;
    }

    /// Starts a message whose role may be any text. An unknown speaker's words approve nothing.
    pub fn begin_with_any_role(&mut self, index: usize, role: &str) {
        if let Some(known) = role_named(role) {
            return self.begin_message(index, known);
        }
        self.begin_message(index, Role::Tool);
        self.is_context = true;
        self.text(Some(&format!("{role}:").into()));
    }

    /// Starts a message of the assistant's, or goes on with one that came just before. Some formats
    /// spread a turn over several items, and the turn takes the index of the last.
    pub fn continue_assistant(&mut self, index: usize) {
        self.begin_message(index, Role::Assistant);
        if let Some(draft) = self.drafts.last_mut().filter(|draft| draft.role == Role::Assistant) {
            draft.index = Some(index);
            draft.is_open = true;
        }
    }

    /// Ends a message. Of the fields that are left, `name` is its speaker, those in `bookkeeping`
    /// are dropped, and the rest are unknown. A message with no content is still a step.
    pub fn end_message(&mut self, mut message: Fields, bookkeeping: &[&str]) {
        self.latest();
        match message.take("name") {
            Some(name) if self.is_context => {
                self.text(Some(&format!("name: {}", name.to_text()).into()));
            }
            Some(name) => self.name(name),
            None => {}
        }
        self.unknown_fields(message, bookkeeping);
    }

    /// Adds the speaker's text. A value that is not a string is written as JSON.
    pub fn text(&mut self, text: Option<&Json>) {
        self.open();
        if let Some(text) = text {
            self.attach(Content::Text(text.to_text()));
        }
    }

    /// Adds a content part of a type that APIs share, or else one that gets a warning.
    pub fn part(&mut self, part: Json) {
        self.open();
        self.attach(Content::Part(part));
    }

    /// Adds a whole `content`, which may be a text, a list of parts or a tool's data.
    pub fn content(&mut self, content: &Json) {
        self.open().content.extend(Content::split(content));
    }

    /// Adds a placeholder for media. `kind` is a MIME type, or just its first word.
    pub fn media(&mut self, kind: &str) {
        let kind = ["image", "audio"].into_iter().find(|noun| kind.starts_with(noun));
        self.part(Json::object([("type", kind.unwrap_or("file").into())]));
    }

    /// Adds some of the assistant's reasoning.
    pub fn reasoning(&mut self, text: Option<&Json>) {
        self.open().reasoning.extend(text.filter(|text| !text.is_blank()).map(Json::to_text));
    }

    /// Names the speaker or the tool of the latest message, unless it has a name.
    pub fn name(&mut self, name: &Json) {
        self.latest().name.get_or_insert_with(|| name.clone());
    }

    /// Has the fields that are left, less the `bookkeeping`, read as text with a warning.
    pub fn unknown_fields(&mut self, mut fields: Fields, bookkeeping: &[&str]) {
        for (key, value) in fields.leftovers() {
            if bookkeeping.contains(&key) {
                continue;
            }
            // The bare words would pass for the type or the text of the message itself.
            let key =
                if ["type", "text"].contains(&key) { format!("its {key}") } else { key.into() };
            self.attach(Content::Field(key, value.clone()));
        }
    }

    /// Adds content to the latest message, even if that is a result.
    pub fn attach(&mut self, content: Content) {
        if self.count_piece() {
            self.latest().content.push(content);
        }
    }

    /// Adds to the latest message something that is not its content.
    pub fn extra(&mut self, extra: Extra) {
        if matches!(extra, Extra::Id(_)) || self.count_piece() {
            self.latest().extras.push(extra);
        }
    }

    /// Counts one more piece, and says whether there is room for it.
    fn count_piece(&mut self) -> bool {
        self.pieces += 1;
        self.pieces <= MAX_PIECES
    }

    /// The draft that takes the current speaker's words.
    fn open(&mut self) -> &mut Draft {
        self.open_as(self.role)
    }

    fn open_as(&mut self, role: Role) -> &mut Draft {
        if self.drafts.last().is_none_or(|draft| !draft.is_open || draft.role != role) {
            let name = (self.is_context && role == Role::Tool).then(|| CONTEXT.into());
            let draft = Draft { index: self.index, role, name, is_open: true, ..Draft::default() };
            self.drafts.push(draft);
        }
        self.drafts.last_mut().expect("one was just added")
    }

    /// The last draft that the current message has made, whatever its role.
    fn latest(&mut self) -> &mut Draft {
        match self.drafts.last().is_some_and(|draft| draft.index == self.index) {
            true => self.drafts.last_mut().expect("it was just seen"),
            false => self.open(),
        }
    }
}

/// The role that some format has this name for, in any case.
pub fn role_named(name: &str) -> Option<Role> {
    let found = ROLE_NAMES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(_, role)| role)
}
