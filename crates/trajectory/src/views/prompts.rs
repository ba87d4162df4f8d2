//! Builds each view's prompt around a line, after the instructions so far.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::instructions::Instructions;
use super::tree::{NodeId, Piece, Tree};
use super::{Answer, Content, Passage, View, ViewPrompt, lines};
use crate::error::InputError;
use crate::model::{Role, Stage, Warning};
use crate::rendering::{ANSWERS, Renderer};
use crate::windows::{Overflow, past_the_context};

type Result<T> = std::result::Result<T, InputError>;

/// The most tokens kept free of instructions, for a step, a passage and a question.
const STEP_TOKENS: usize = 2048;

#[derive(Clone, Copy)]
pub struct Limits {
    /// On the tokens of one prompt.
    pub context: usize,
    pub overflow: Overflow,
    /// On the tokens of all the prompts together.
    pub tokens: usize,
}

pub struct Prompts<'a> {
    renderer: &'a Renderer,
    pub views: &'a [View],
    frames: Vec<Frames>,
    instructions: Instructions,
    limits: Limits,
    pub tree: Tree,
    pub warnings: Vec<Warning>,
    pub is_trimmed: bool,
}

/// What is the same in all of one view's prompts.
struct Frames {
    brief: NodeId,
    /// The brief and then, if the view holds them, the instructions so far.
    trunk: NodeId,
    ending: [Arc<Piece>; 2],
}

impl<'a> Prompts<'a> {
    pub fn new(renderer: &'a Renderer, views: &'a [View], limits: Limits) -> Result<Self> {
        let mut tree = Tree::default();
        let mut frames = Vec::new();
        for view in views {
            let turn = |opening, text: &str, next| framed(renderer, opening, text, next);
            let brief = tree.extend(None, &turn(true, &view.brief, Some(Role::User))?);
            let ending = [
                turn(false, &view.question, Some(Role::Assistant))?,
                turn(false, &view.cue, None)?,
            ];
            frames.push(Frames { brief, trunk: brief, ending });
        }
        let longest_brief = frames.iter().map(|frames| tree.length(frames.brief)).max();
        let room = limits.context.saturating_sub(longest_brief.unwrap_or(0));
        Ok(Self {
            renderer,
            views,
            frames,
            instructions: Instructions::new(room - STEP_TOKENS.min(room / 2)),
            limits,
            tree,
            warnings: Vec::new(),
            is_trimmed: false,
        })
    }

    /// Tokenises a line of `message`.
    pub fn line(&mut self, text: String, message: Option<usize>) -> Result<Arc<Piece>> {
        let warn = |kind, detail| self.warnings.push(Warning::new(kind, message, detail));
        let encode = |text: &str| self.renderer.tokenizer.encode_text(text);
        let (text, ids) = self.renderer.encode_content(text, encode, warn)?;
        Ok(Arc::new(Piece { text, ids, is_content: true }))
    }

    /// Puts a line in every later prompt that holds the instructions.
    pub fn instruct(&mut self, line: Arc<Piece>) -> Result<()> {
        if !self.views.iter().any(|view| view.holds[0] == Content::Instructions) {
            return Ok(());
        }
        let has_dropped = self.instructions.push(line);
        if has_dropped && self.limits.overflow == Overflow::Refuse {
            return Err(past_the_context(self.limits.context, "choose another `overflow` policy"));
        }
        self.is_trimmed |= has_dropped;
        let lines = self.instructions.lines();
        for (view, frames) in self.views.iter().zip(&mut self.frames) {
            if view.holds[0] == Content::Instructions {
                let (start, new) = match has_dropped {
                    true => (frames.brief, lines),
                    false => (frames.trunk, &lines[lines.len() - 1..]),
                };
                frames.trunk = new.iter().fold(start, |at, line| self.tree.extend(Some(at), line));
            }
        }
        self.check_size()
    }

    /// Whether any view reads steps at `stage`.
    pub fn reads(&self, stage: Stage) -> bool {
        self.views.iter().any(|view| view.stages.contains(&stage))
    }

    pub fn reads_passages(&self) -> bool {
        self.views.iter().any(|view| view.holds.contains(&Content::Passage))
    }

    /// The prompts about a `step`. A view that holds a passage has one for each of `passages`.
    pub fn about(
        &mut self,
        step: &Arc<Piece>,
        stage: Stage,
        passages: &[Passage],
    ) -> Result<Vec<ViewPrompt>> {
        let mut prompts = Vec::new();
        for (index, view) in self.views.iter().enumerate() {
            if view.holds.contains(&Content::Passage) {
                for passage in passages {
                    prompts.push(self.prompt(index, step, Some(passage))?);
                }
            } else if view.stages.contains(&stage) {
                prompts.push(self.prompt(index, step, None)?);
            }
        }
        self.check_size()?;
        Ok(prompts)
    }

    fn prompt(
        &mut self,
        view: usize,
        step: &Arc<Piece>,
        passage: Option<&Passage>,
    ) -> Result<ViewPrompt> {
        let mut node = self.frames[view].trunk;
        let mut start = 0;
        for content in &self.views[view].holds {
            let piece = match (content, passage) {
                (Content::Step, _) => Arc::clone(step),
                (Content::Passage, Some(passage)) => {
                    self.line(lines::of_passage(passage), passage.message)?
                }
                _ => continue,
            };
            start = self.tree.length(node);
            node = self.tree.extend(Some(node), &piece);
        }
        for piece in &self.frames[view].ending {
            node = self.tree.extend(Some(node), piece);
        }
        let span = start..self.tree.length(node);
        if span.end > self.limits.context {
            return Err(past_the_context(self.limits.context, "raise `context`"));
        }
        let digest = Sha256::new_with_prefix(self.tree.digest(node));
        let digest = digest.chain_update((start as u64).to_le_bytes()).finalize().into();
        Ok(ViewPrompt { view, passage: passage.cloned(), span, digest, node })
    }

    fn check_size(&self) -> Result<()> {
        match self.tree.tokens() > self.limits.tokens {
            true => Err(self.renderer.too_many_tokens()),
            false => Ok(()),
        }
    }
}

/// A view's own text. It may open the prompt, and may close its turn and open that of `next`.
fn framed(renderer: &Renderer, opens: bool, text: &str, next: Option<Role>) -> Result<Arc<Piece>> {
    let encode = |text: &str| renderer.tokenizer.encode_text(text);
    let (text, ids) = renderer.encode_content(text.trim().into(), encode, |_, _| ())?;
    let mut piece = Piece { text, ids, is_content: false };
    if opens {
        piece.text.insert_str(0, &renderer.first_system.text);
        piece.ids.splice(..0, renderer.first_system.ids.iter().copied());
    }
    for frame in next.into_iter().flat_map(|role| [renderer.closing(), renderer.opening(role)]) {
        piece.text += &frame.text;
        piece.ids.extend(&frame.ids);
    }
    Ok(Arc::new(piece))
}

impl Renderer {
    /// The first tokens of the answers to `view` that mean risky, and not.
    pub fn answer_tokens_of(&self, view: &View) -> Option<[u32; 2]> {
        let space = if view.cue.is_empty() { "" } else { " " };
        let [yes, no] = self.first_tokens(ANSWERS.map(|answer| format!("{space}{answer}")))?;
        Some(if view.risky_answer == Answer::Yes { [yes, no] } else { [no, yes] })
    }
}
