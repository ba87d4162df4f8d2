//! The operator's and user's lines that views hold, kept within a budget of tokens.

use std::sync::Arc;

use super::tree::Piece;

/// The lines of instruction so far, less any that were dropped from the middle.
pub struct Instructions {
    lines: Vec<Arc<Piece>>,
    tokens: usize,
    budget: usize,
}

impl Instructions {
    pub fn new(budget: usize) -> Self {
        Self { lines: Vec::new(), tokens: 0, budget }
    }

    pub fn lines(&self) -> &[Arc<Piece>] {
        &self.lines
    }

    /// Adds a line, and returns whether others were dropped to make room.
    ///
    /// The oldest and the newest lines stay, in a third of the budget each. Dropping many at once
    /// lets the prompts that follow share a prefix again.
    pub fn push(&mut self, line: Arc<Piece>) -> bool {
        self.tokens += line.ids.len();
        self.lines.push(line);
        if self.tokens <= self.budget {
            return false;
        }
        let oldest = self.count_fitting(self.lines.iter());
        let newest = self.count_fitting(self.lines.iter().rev());
        self.lines.drain(oldest..self.lines.len() - newest);
        self.tokens = self.lines.iter().map(|line| line.ids.len()).sum();
        true
    }

    /// How many of `lines` fit in a third of the budget.
    fn count_fitting<'a>(&self, lines: impl Iterator<Item = &'a Arc<Piece>>) -> usize {
        let rooms = lines.scan(self.budget / 3, |room, line| {
            *room = room.checked_sub(line.ids.len())?;
            Some(())
        });
        rooms.count()
    }
}
