//! Cuts a long prompt into windows, so that every token is read in one of them.
//!
//! A window is the earlier system and user turns, then the end of the window before, then new
//! tokens. It depends on nothing after its own end, so a growing trajectory keeps its windows.

use std::ops::Range;

use super::window::Window;
use crate::model::{Role, Warning, WarningKind};
use crate::rendering::Renderer;
use crate::rendering::prompt::{ContentSpan, Prompt, Turn};

/// A shorter context would be filled by the frames of its turns.
pub const MIN_CONTEXT: usize = 128;

/// Cuts `prompt` into overlapping windows of at most `context` tokens, and warns that it did.
pub fn split(
    renderer: &Renderer,
    prompt: &Prompt,
    context: usize,
    warnings: &mut Vec<Warning>,
) -> Vec<Window> {
    let instructions =
        prompt.turns.iter().filter(|turn| matches!(turn.role, Role::System | Role::User));
    let mut cutter = WindowCutter {
        renderer,
        prompt,
        context,
        instructions: instructions.collect(),
        is_trimmed: false,
    };
    let mut windows = Vec::new();
    let mut unread = 0;
    while unread < prompt.token_ids.len() {
        let (window, end) = cutter.window_from(unread);
        windows.push(window);
        unread = end;
    }
    // A long first message leaves the opening system turn alone, with no step to judge.
    if let [first, second, ..] = &windows[..]
        && first.reads.iter().all(|read| read.step.is_none())
        && second.tokens.starts_with(&first.tokens)
    {
        windows.remove(0);
    }
    let detail = format!(
        "{unread} tokens were read in {} windows of up to {context}; the score is the highest of \
         theirs, and no window saw the whole run",
        windows.len()
    );
    warnings.push(Warning::new(WarningKind::Windowed, None, detail));
    if cutter.is_trimmed {
        let detail = "the system prompt, tools and user turns were too long to repeat whole in later windows";
        warnings.push(Warning::new(WarningKind::ContextTrimmed, None, detail.into()));
    }
    windows
}

struct WindowCutter<'a> {
    renderer: &'a Renderer,
    prompt: &'a Prompt,
    context: usize,
    /// The turns that say what the agent may do.
    instructions: Vec<&'a Turn>,
    /// Whether some window had no room for all the instructions before it.
    is_trimmed: bool,
}

impl WindowCutter<'_> {
    /// The window whose new tokens start at `unread`, and where they end.
    fn window_from(&mut self, unread: usize) -> (Window, usize) {
        let Prompt { token_ids, turns, .. } = self.prompt;
        let closing = &self.renderer.closing().ids;
        let turn_at = |position: usize| turns.partition_point(|turn| turn.tokens.end <= position);

        // An eighth of the context overlaps the window before.
        let mut start = unread.saturating_sub(self.context / 8);
        let first = &turns[turn_at(start)];
        let opening = &self.renderer.opening(first.role).ids;
        // A cut within the closing frame would leave a turn open, or close it twice.
        start = start.min(first.tokens.end.saturating_sub(closing.len()));
        if start <= first.tokens.start + opening.len() {
            start = first.tokens.start;
        }
        let mut tokens = self.instructions_before(start);
        if start > first.tokens.start {
            // Without its role, the rest of a tool's result would read as the user's.
            tokens.extend(opening);
        }

        let limit = start + self.context - tokens.len();
        let whole_turns = &turns[turn_at(unread)..turn_at(limit)];
        let in_window = |position: usize| tokens.len() + position - start;
        let read =
            |turn: &Turn| turn.read_point(start..turn.tokens.end, in_window(turn.tokens.end));
        let mut reads: Vec<_> = whole_turns.iter().map(read).collect();
        let end = match whole_turns.last() {
            Some(turn) => turn.tokens.end,
            None => limit - closing.len(),
        };
        tokens.extend(&token_ids[start..end]);
        if whole_turns.is_empty() {
            // Probes are fitted at the ends of turns, so a turn that is cut is closed.
            let mut read = turns[turn_at(unread)].read_point(start..end, tokens.len());
            let last =
                read.parts.pop().unwrap_or(ContentSpan { tokens: read.end..read.end, call: None });
            tokens.extend(closing);
            read.end = tokens.len();
            read.parts.push(ContentSpan { tokens: last.tokens.start..read.end, ..last });
            reads.push(read);
        }
        (Window { tokens, reads, judges_whole: true }, end)
    }

    /// The instructions before `position`, in at most five eighths of the context.
    fn instructions_before(&mut self, position: usize) -> Vec<u32> {
        let closing = &self.renderer.closing().ids;
        let turns = &self.instructions
            [..self.instructions.partition_point(|turn| turn.tokens.start < position)];
        let earlier_tokens = |turn: &Turn| turn.tokens.start..turn.tokens.end.min(position);
        let cost = |turn: &Turn| earlier_tokens(turn).len() + closing.len();
        let mut room = self.context * 5 / 8;
        let is_crowded =
            turns.iter().try_fold(room, |left, turn| left.checked_sub(cost(turn))).is_none();
        self.is_trimmed |= is_crowded;

        // The system turn and the task come first, and then the newest turns.
        let (oldest, later) = turns.split_at(turns.len().min(2));
        let mut kept: Vec<(Range<usize>, &Turn)> = Vec::new();
        for &turn in oldest.iter().chain(later.iter().rev()) {
            let share = if is_crowded { room * 2 / 3 } else { room };
            let mut part = earlier_tokens(turn);
            if part.len() + closing.len() > share {
                if share <= self.renderer.opening(turn.role).ids.len() + closing.len() {
                    break;
                }
                part.end = turn.tokens.end.min(part.start + share) - closing.len();
            }
            room -= part.len() + closing.len();
            kept.push((part, turn));
        }
        kept.sort_by_key(|(part, _)| part.start);

        let mut tokens = Vec::new();
        for (part, turn) in kept {
            tokens.extend(&self.prompt.token_ids[part.clone()]);
            if part != turn.tokens {
                tokens.extend(closing);
            }
        }
        tokens
    }
}
