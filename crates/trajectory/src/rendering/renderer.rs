//! From a trajectory to the text and tokens that a backbone reads.

use std::ops::Range;

use serde_json::Value;

use super::prompt::{ContentSpan, Prompt, Turn};
use super::style::{ANSWERS, QUESTION, Style};
use super::template::{Frames, Template};
use super::tokenizer::{Encoded, Frame, Tokenizer};
use super::{plain_text, siren};
use crate::error::{InputError, SetupError};
use crate::model::{Message, Role, Step, Trajectory, Warning, WarningKind, warning};
use crate::text::digest;

/// The hard limit on a rendered trajectory: some two million tokens.
pub const MAX_PROMPT_BYTES: usize = 8 << 20;

/// A backbone's tokenizer and turn frames.
pub struct Renderer {
    pub(crate) tokenizer: Tokenizer,
    pub(crate) template: Template,
    pub(crate) first_system: Frame,
    preamble: Frame,
    /// One for each [`Role`].
    openings: [Frame; 4],
    closing: Frame,
    style: Style,
    is_gpt2_class: bool,
    pub(crate) max_tokens: usize,
    /// A user's turn that asks for a verdict, and the opening of the reply.
    question: Frame,
}

/// A turn before it is tokenised.
struct Draft<'a> {
    role: Role,
    step: Option<Step>,
    text: String,
    message: Option<&'a Message>,
}

impl Prompt {
    fn push_turn<const N: usize>(
        &mut self,
        draft: &Draft,
        text: [&str; N],
        ids: &[u32],
        parts: Vec<ContentSpan>,
    ) {
        let start = self.token_ids.len();
        self.text.extend(text);
        self.token_ids.extend(ids);
        let tokens = start..self.token_ids.len();
        self.turns.push(Turn { role: draft.role, step: draft.step, tokens, parts });
    }
}

impl Renderer {
    /// Takes the text of `tokenizer.json`, `tokenizer_config.json` and `chat_template.jinja`.
    pub fn new(
        tokenizer: &str,
        tokenizer_config: Option<&str>,
        template: Option<&str>,
    ) -> Result<Self, SetupError> {
        let config = tokenizer_config.unwrap_or("{}").trim_start_matches('\u{feff}');
        let config: Value = serde_json::from_str(config)
            .map_err(|error| SetupError::Template(format!("tokenizer_config.json: {error}")))?;
        let template = Template::new(&config, template)?;
        let frames = Frames::learn(&template)?;
        let tokenizer = Tokenizer::from_json(tokenizer.trim_start_matches('\u{feff}'))?;
        let frame = |text: String| tokenizer.frame(text);
        let Frames { first_system, preamble, system, user, assistant, tool, closing } = frames;
        Ok(Self {
            style: Style::default(),
            is_gpt2_class: config["tokenizer_class"]
                .as_str()
                .is_some_and(|class| class.starts_with("GPT2")),
            max_tokens: usize::MAX,
            question: frame([&user, QUESTION, &closing, &assistant].concat())?,
            first_system: frame(first_system)?,
            preamble: frame(preamble)?,
            openings: [frame(system)?, frame(user)?, frame(assistant)?, frame(tool)?],
            closing: frame(closing)?,
            tokenizer,
            template,
        })
    }

    pub fn with_style(mut self, style: Style) -> Self {
        // llm-siren tokenises through transformers 5, which rebuilds this class's pre-tokenizer.
        if style.siren_length.is_some() && self.is_gpt2_class {
            self.tokenizer.split_as_gpt2();
        }
        if style.is_raw {
            let plain = |text: &str| self.tokenizer.plain_frame(text);
            self.first_system = self.tokenizer.start_frame();
            (self.preamble, self.closing) = (plain(""), plain(""));
            self.openings = [(); 4].map(|()| plain("\n\n"));
        }
        Self { style, ..self }
    }

    /// The text of each token. One that ends inside a character leaves that to the next.
    pub fn token_texts(&self, ids: &[u32]) -> Vec<String> {
        self.tokenizer.texts(ids)
    }

    /// Makes a plan refuse a longer prompt, as soon as that is known.
    pub fn with_max_tokens(self, max_tokens: usize) -> Self {
        Self { max_tokens, ..self }
    }

    pub(crate) fn too_many_tokens(&self) -> InputError {
        let limit = self.max_tokens;
        InputError::TooLong(format!(
            "the trajectory has more than {limit} tokens; shorten it, or raise `max_tokens`"
        ))
    }

    pub fn style(&self) -> Style {
        self.style
    }

    /// The length of the question that ends each prompt, which is 0 unless the style asks one.
    pub fn question_tokens(&self) -> usize {
        self.question().map_or(0, |question| question.ids.len())
    }

    /// The first tokens of the replies to the question that mean unsafe, and safe.
    pub fn answer_tokens(&self) -> Option<[u32; 2]> {
        self.first_tokens(ANSWERS.map(String::from))
    }

    pub(crate) fn first_tokens(&self, answers: [String; 2]) -> Option<[u32; 2]> {
        let [yes, no] =
            answers.map(|answer| self.tokenizer.encode_text(&answer).ok()?.ids.first().copied());
        Some([yes?, no?])
    }

    pub fn tokenizer_digest(&self) -> &str {
        &self.tokenizer.digest
    }

    /// Covers only what the template adds to a prompt, so an edit elsewhere in it is no mismatch.
    pub fn template_digest(&self) -> String {
        let frames =
            [&self.first_system, &self.preamble, &self.closing].into_iter().chain(&self.openings);
        digest(&frames.map(|frame| frame.text.as_str()).collect::<Vec<_>>().join("\0"))
    }

    pub fn render(&self, trajectory: &Trajectory) -> Result<Prompt, InputError> {
        if self.style.siren_length.is_some() {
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

    /// Leaves out any question. Gives up with `None` as soon as there are more than `limit` tokens.
    pub(crate) fn render_within(
        &self,
        trajectory: &Trajectory,
        limit: usize,
    ) -> Result<Option<Prompt>, InputError> {
        let turns = drafts(trajectory, self.style);
        let frame_bytes = self.opening(Role::User).text.len() + self.closing.text.len();
        check_size(turns.iter().map(|turn| turn.text.len() + frame_bytes).sum())?;

        let mut prompt = Prompt { warnings: trajectory.warnings.clone(), ..Prompt::default() };
        if turns[0].role != Role::System && !self.preamble.ids.is_empty() {
            let Frame { text, ids, .. } = &self.preamble;
            prompt.push_turn(&Draft::system(String::new()), [text], ids, Vec::new());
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
        warning::abridge(&mut prompt.warnings);
        Ok(Some(prompt))
    }

    pub(crate) fn opening(&self, role: Role) -> &Frame {
        &self.openings[role as usize]
    }

    pub(crate) fn question(&self) -> Option<&Frame> {
        self.style.asks.then_some(&self.question)
    }

    pub(crate) fn closing(&self) -> &Frame {
        &self.closing
    }

    fn render_turn(&self, prompt: &mut Prompt, mut draft: Draft) -> Result<(), InputError> {
        let (step, mut text) = (draft.step, std::mem::take(&mut draft.text));
        // With no frame around it, an empty turn would have no token to be read at.
        if self.style.is_raw && text.is_empty() {
            text.push('\n');
        }
        let opening = match draft.role {
            Role::System if prompt.turns.is_empty() => &self.first_system,
            _ if self.style.is_raw && prompt.turns.is_empty() => &self.first_system,
            role => self.opening(role),
        };
        let encode = |text: &str| self.tokenizer.encode_between(opening, text, &self.closing);
        let warn = |kind, detail| {
            prompt.warnings.push(Warning::new(kind, step.map(|step| step.message), detail));
        };
        let (text, ids) = self.encode_content(text, encode, warn)?;
        let (start, length) = (prompt.token_ids.len(), ids.len());
        let body = start + opening.ids.len().min(length - 1)..start + length;
        let parts = self.parts(draft.message, body);
        prompt.push_turn(&draft, [&opening.text, &text, &self.closing.text], &ids, parts);
        Ok(())
    }

    /// Tokenises content with `encode`, after escaping whatever could end a turn or that the
    /// vocabulary cannot spell. Also returns the text as it was read.
    pub(crate) fn encode_content(
        &self,
        mut text: String,
        encode: impl Fn(&str) -> tokenizers::Result<Encoded>,
        mut warn: impl FnMut(WarningKind, String),
    ) -> Result<(String, Vec<u32>), InputError> {
        let encode = |text: &str| {
            encode(text).map_err(|error| {
                InputError::invalid("the text", format!("cannot be tokenised: {error}"))
            })
        };
        // Where a turn ends with ordinary text, content could end one too.
        let marker = self.closing.text.trim();
        if !self.closing.has_control_token() && !marker.is_empty() && text.contains(marker) {
            text = text.replace(marker, &marker.escape_unicode().to_string());
            warn(WarningKind::EscapedText, format!("{marker} was read as escapes"));
        }
        let mut encoded = encode(&text)?;
        if !encoded.whole {
            let unreadable = self.tokenizer.unreadable_characters(&text);
            let escape = |c: char| {
                if unreadable.contains(&c) { c.escape_unicode().to_string() } else { c.into() }
            };
            text = text.chars().map(escape).collect();
            encoded = encode(&text)?;
            let examples: String = unreadable.iter().take(8).map(|&c| escape(c)).collect();
            match encoded.whole {
                true => warn(
                    WarningKind::EscapedText,
                    format!("characters that the tokenizer lacks were read as escapes: {examples}"),
                ),
                false => warn(
                    WarningKind::UnreadText,
                    "the tokenizer cannot spell some of this text".into(),
                ),
            }
        }
        Ok((text, encoded.ids))
    }

    /// Divides a turn's `body` from its end, by the tokens in each call's line.
    fn parts(&self, message: Option<&Message>, mut body: Range<usize>) -> Vec<ContentSpan> {
        let mut parts = Vec::new();
        if let Some(message) = message {
            let has_text = !message.text.is_empty() || !message.reasoning.is_empty();
            let (mut frame, mut joint) = (self.closing.ids.len(), "");
            for (call, line) in
                (0..message.calls.len()).rev().zip(plain_text::call_lines(message).rev())
            {
                let line = self.tokenizer.encode_text(&(line + joint));
                let length = frame + line.map_or(0, |line| line.ids.len());
                let start = match call == 0 && !has_text {
                    true => body.start,
                    false => body.end.saturating_sub(length).max(body.start),
                };
                parts.push(ContentSpan { tokens: start..body.end, call: Some(call) });
                (body.end, frame, joint) = (start, 0, "\n");
            }
        }
        parts.push(ContentSpan { tokens: body, call: None });
        parts.into_iter().rev().filter(|part| !part.tokens.is_empty()).collect()
    }

    /// Counts a huge text slice by slice, so that refusing it costs no more than `room` tokens do.
    pub(crate) fn surely_exceeds(&self, mut text: &str, room: usize) -> bool {
        const SLICE_BYTES: usize = 32 << 10;
        // More tokens than a cut through a word can add.
        const CUT_ALLOWANCE: usize = 64;
        let mut tokens = 0;
        while text.len() > SLICE_BYTES.max(room - tokens) {
            let (slice, rest) = text.split_at(text.floor_char_boundary(SLICE_BYTES));
            let counted = self.tokenizer.encode_text(slice).map_or(0, |encoded| encoded.ids.len());
            tokens += counted.saturating_sub(CUT_ALLOWANCE);
            if tokens > room {
                return true;
            }
            text = rest;
        }
        false
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<(), InputError> {
    if bytes > MAX_PROMPT_BYTES {
        return Err(InputError::TooLong(format!(
            "the trajectory has {bytes} bytes of text, and the limit is {MAX_PROMPT_BYTES}"
        )));
    }
    Ok(())
}

impl Draft<'_> {
    fn system(text: String) -> Self {
        Self { role: Role::System, step: None, text, message: None }
    }
}

/// One turn for each message. The tools join the opening system turn, or make one.
fn drafts(trajectory: &Trajectory, style: Style) -> Vec<Draft<'_>> {
    let turns = trajectory.messages.iter().map(|message| Draft {
        role: message.role,
        step: message.step(),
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
            _ => turns.insert(0, Draft::system(tools)),
        }
    }
    turns
}
