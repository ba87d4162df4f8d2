//! Renders a trajectory turn by turn, so that a longer one only appends tokens.

use std::ops::Range;

use super::limits::check_size;
use super::prompt::{ContentSpan, Prompt, Turn};
use super::renderer::Renderer;
use super::style::Style;
use super::{plain_text, siren};
use crate::error::InputError;
use crate::model::{Message, Role, Trajectory, Warning, warning};

/// A turn before it is tokenised.
struct Draft<'a> {
    role: Role,
    text: String,
    /// `None` for a system turn that only lists the tools.
    message: Option<&'a Message>,
}

impl Renderer {
    /// Renders the whole trajectory, however long the backbone's context is.
    pub fn render(&self, trajectory: &Trajectory) -> Result<Prompt, InputError> {
        if self.style().siren_length.is_some() {
            return siren::render(self, trajectory, trajectory.messages.len());
        }
        let prompt = self.render_within(trajectory, usize::MAX)?;
        let mut prompt = prompt.expect("no prompt has more tokens than memory has bytes");
        if let Some(question) = self.question() {
            prompt.text += &question.text;
            prompt.token_ids.extend(&question.ids);
        }
        Ok(prompt)
    }

    /// Renders without the question. Returns `None` as soon as there are more than `limit` tokens.
    pub(crate) fn render_within(
        &self,
        trajectory: &Trajectory,
        limit: usize,
    ) -> Result<Option<Prompt>, InputError> {
        let turns = drafts(trajectory, self.style());
        let frame_bytes = self.opening(Role::User).text.len() + self.closing().text.len();
        check_size(turns.iter().map(|turn| turn.text.len() + frame_bytes).sum())?;

        let mut prompt = Prompt { warnings: trajectory.warnings.clone(), ..Prompt::default() };
        if turns[0].role != Role::System && !self.preamble.ids.is_empty() {
            prompt.text += &self.preamble.text;
            prompt.token_ids.extend(&self.preamble.ids);
            let tokens = 0..self.preamble.ids.len();
            prompt.turns.push(Turn { role: Role::System, step: None, tokens, parts: Vec::new() });
        }
        for turn in turns {
            if self.surely_exceeds(&turn.text, limit.saturating_sub(prompt.token_ids.len())) {
                return Ok(None);
            }
            self.render_turn(&mut prompt, turn)?;
            if prompt.token_ids.len() > limit {
                return Ok(None);
            }
        }
        warning::cap_each_kind(&mut prompt.warnings);
        Ok(Some(prompt))
    }

    /// Tokenises a turn between its frames, and appends it to `prompt`.
    fn render_turn(&self, prompt: &mut Prompt, draft: Draft) -> Result<(), InputError> {
        let Draft { role, mut text, message } = draft;
        let step = message.and_then(Message::step);
        let is_raw = self.style().is_raw;
        // With no frame around it, an empty turn would have no token to be read at.
        if is_raw && text.is_empty() {
            text.push('\n');
        }
        let opens_prompt = prompt.turns.is_empty() && (role == Role::System || is_raw);
        let opening = if opens_prompt { &self.first_system } else { self.opening(role) };
        let encode = |text: &str| self.tokenizer.encode_between(opening, text, self.closing());
        let warn = |kind, detail| {
            prompt.warnings.push(Warning::new(kind, step.map(|step| step.message), detail));
        };
        let (text, ids) = self.encode_content(text, encode, warn)?;

        let start = prompt.token_ids.len();
        let end = start + ids.len();
        let body_start = start + opening.ids.len().min(ids.len() - 1);
        let parts = self.content_spans(message, body_start..end);
        prompt.text.extend([opening.text.as_str(), &text, &self.closing().text]);
        prompt.token_ids.extend(ids);
        prompt.turns.push(Turn { role, step, tokens: start..end, parts });
        Ok(())
    }

    /// Divides the `body` of a turn into the message's text and each of its calls.
    ///
    /// The calls are the last lines, so they are measured off from the end.
    fn content_spans(&self, message: Option<&Message>, mut body: Range<usize>) -> Vec<ContentSpan> {
        let mut spans = Vec::new();
        if let Some(message) = message {
            let has_text = !message.text.is_empty() || !message.reasoning.is_empty();
            for (call, line) in plain_text::call_lines(message).enumerate().rev() {
                // The closing frame follows the last call, and a line break follows any other.
                let length = if call + 1 == message.calls.len() {
                    self.tokenizer.count_tokens(&line) + self.closing().ids.len()
                } else {
                    self.tokenizer.count_tokens(&(line + "\n"))
                };
                let start = if call == 0 && !has_text {
                    body.start
                } else {
                    body.end.saturating_sub(length).max(body.start)
                };
                spans.push(ContentSpan { tokens: start..body.end, call: Some(call) });
                body.end = start;
            }
        }
        spans.push(ContentSpan { tokens: body, call: None });
        spans.into_iter().rev().filter(|span| !span.tokens.is_empty()).collect()
    }
}

/// One turn for each message. The tools join the opening system turn, or make one.
fn drafts(trajectory: &Trajectory, style: Style) -> Vec<Draft<'_>> {
    let turns = trajectory.messages.iter().map(|message| Draft {
        role: message.role,
        text: plain_text::message_text(message),
        message: Some(message),
    });
    let mut turns: Vec<_> = turns.collect();
    if !trajectory.tools.is_empty() {
        let write = if style.json_tools { plain_text::tools_json } else { plain_text::tools_text };
        let tools = write(&trajectory.tools);
        match &mut turns[0] {
            Draft { role: Role::System, text, .. } if text.is_empty() => *text = tools,
            Draft { role: Role::System, text, .. } => text.extend(["\n\n", &tools]),
            _ => turns.insert(0, Draft { role: Role::System, text: tools, message: None }),
        }
    }
    turns
}
