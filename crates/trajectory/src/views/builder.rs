//! Builds each view's prompt for a step, from the instructions so far and the step's line.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::check::ViewPrompt;
use super::instructions::Instructions;
use super::passages::Passage;
use super::prompt_lines::passage_line;
use super::tree::{NodeId, Piece, Tree};
use super::view::{Content, View, YesOrNo};
use crate::error::InputError;
use crate::model::{Role, Stage, Warning};
use crate::rendering::{Frame, Renderer};
use crate::windows::{Overflow, past_the_context};

type Result<T> = std::result::Result<T, InputError>;

/// The most tokens kept free of instructions, for a step, a passage and a question.
const STEP_TOKENS: usize = 2048;

/// How large the prompts may be.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The most tokens in one prompt.
    pub context: usize,
    pub overflow: Overflow,
    /// The most tokens in all the prompts together.
    pub tokens: usize,
}

/// Builds the prompts of one plan, as the planner walks through the trajectory.
pub struct PromptBuilder<'a> {
    renderer: &'a Renderer,
    pub views: &'a [View],
    /// One for each view.
    shared: Vec<SharedParts>,
    instructions: Instructions,
    limits: Limits,
    pub tree: Tree,
    pub warnings: Vec<Warning>,
    /// Whether any instructions have been dropped for lack of room.
    pub is_trimmed: bool,
}

/// The parts that one view's prompts have in common.
struct SharedParts {
    brief: NodeId,
    /// The brief and then, if the view holds them, the instructions so far.
    trunk: NodeId,
    /// The question and the cue.
    ending: [Arc<Piece>; 2],
}

impl<'a> PromptBuilder<'a> {
    pub fn new(renderer: &'a Renderer, views: &'a [View], limits: Limits) -> Result<Self> {
        let mut tree = Tree::default();
        let mut shared = Vec::new();
        for view in views {
            let to_user = [renderer.closing(), renderer.opening(Role::User)];
            let to_assistant = [renderer.closing(), renderer.opening(Role::Assistant)];
            let brief = framed(renderer, &[&renderer.first_system], &view.brief, &to_user)?;
            let question = framed(renderer, &[], &view.question, &to_assistant)?;
            let cue = framed(renderer, &[], &view.cue, &[])?;
            let brief = tree.extend(None, &brief);
            shared.push(SharedParts { brief, trunk: brief, ending: [question, cue] });
        }
        let longest_brief = shared.iter().map(|parts| tree.length(parts.brief)).max();
        let room = limits.context.saturating_sub(longest_brief.unwrap_or(0));
        Ok(Self {
            renderer,
            views,
            shared,
            instructions: Instructions::new(room - STEP_TOKENS.min(room / 2)),
            limits,
            tree,
            warnings: Vec::new(),
            is_trimmed: false,
        })
    }

    /// Tokenises a line of `message`.
    pub fn encode_line(&mut self, text: String, message: Option<usize>) -> Result<Arc<Piece>> {
        let warn = |kind, detail| self.warnings.push(Warning::new(kind, message, detail));
        let encode = |text: &str| self.renderer.tokenizer.encode_text(text);
        let (text, ids) = self.renderer.encode_content(text, encode, warn)?;
        Ok(Arc::new(Piece { text, ids, is_content: true }))
    }

    /// Puts a line in every later prompt that holds the instructions.
    pub fn add_instruction(&mut self, line: Arc<Piece>) -> Result<()> {
        if !self.views.iter().any(|view| view.holds[0] == Content::Instructions) {
            return Ok(());
        }
        let has_dropped = self.instructions.push(line);
        if has_dropped && self.limits.overflow == Overflow::Refuse {
            return Err(past_the_context(self.limits.context, "choose another `overflow` policy"));
        }
        self.is_trimmed |= has_dropped;
        let lines = self.instructions.lines();
        for (view, parts) in self.views.iter().zip(&mut self.shared) {
            if view.holds[0] == Content::Instructions {
                let (start, new) = match has_dropped {
                    true => (parts.brief, lines),
                    false => (parts.trunk, &lines[lines.len() - 1..]),
                };
                parts.trunk = new.iter().fold(start, |at, line| self.tree.extend(Some(at), line));
            }
        }
        self.check_total_tokens()
    }

    /// Whether any view reads steps at `stage`.
    pub fn reads_stage(&self, stage: Stage) -> bool {
        self.views.iter().any(|view| view.stages.contains(&stage))
    }

    /// Whether any view holds a passage.
    pub fn reads_passages(&self) -> bool {
        self.views.iter().any(|view| view.holds.contains(&Content::Passage))
    }

    /// The prompts of the views that read `stage`, about the line `step`. A view that holds a
    /// passage has one prompt for each of `passages`.
    pub fn prompts_for(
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
        self.check_total_tokens()?;
        Ok(prompts)
    }

    /// Joins the content that a view holds, in its order, between the view's trunk and ending.
    fn prompt(
        &mut self,
        view: usize,
        step: &Arc<Piece>,
        passage: Option<&Passage>,
    ) -> Result<ViewPrompt> {
        let mut node = self.shared[view].trunk;
        let mut start = 0;
        for content in &self.views[view].holds {
            let piece = match (content, passage) {
                (Content::Step, _) => Arc::clone(step),
                (Content::Passage, Some(passage)) => {
                    self.encode_line(passage_line(passage), passage.message)?
                }
                // The instructions are in the trunk already.
                (Content::Instructions, _) | (Content::Passage, None) => continue,
            };
            start = self.tree.length(node);
            node = self.tree.extend(Some(node), &piece);
        }
        for piece in &self.shared[view].ending {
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

    fn check_total_tokens(&self) -> Result<()> {
        match self.tree.tokens() > self.limits.tokens {
            true => Err(self.renderer.too_many_tokens()),
            false => Ok(()),
        }
    }
}

/// Some of a view's own text, with the chat template's frames `before` and `after` it.
fn framed(
    renderer: &Renderer,
    before: &[&Frame],
    text: &str,
    after: &[&Frame],
) -> Result<Arc<Piece>> {
    let encode = |text: &str| renderer.tokenizer.encode_text(text);
    let (text, ids) = renderer.encode_content(text.trim().into(), encode, |_, _| ())?;
    let mut piece = Piece { text: String::new(), ids: Vec::new(), is_content: false };
    let mut append = |text: &str, ids: &[u32]| {
        piece.text += text;
        piece.ids.extend(ids);
    };
    before.iter().for_each(|frame| append(&frame.text, &frame.ids));
    append(&text, &ids);
    after.iter().for_each(|frame| append(&frame.text, &frame.ids));
    Ok(Arc::new(piece))
}

impl Renderer {
    /// The first token of the risky answer to `view`'s question, and that of the other answer.
    pub fn answer_tokens_of(&self, view: &View) -> Option<[u32; 2]> {
        let space = if view.cue.is_empty() { "" } else { " " };
        let [yes, no] = self.yes_and_no_tokens(space)?;
        Some(if view.risky_answer == YesOrNo::Yes { [yes, no] } else { [no, yes] })
    }
}
