//! Token scores as heat maps, on a terminal and in a report.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use futures::executor::block_on;
use tacit_engine::{Options, Scorer, TokenScore};
use tacit_lab::{Evaluation, Store};
use tacit_readout::Bundle;

use crate::flags::RunFlags;
use crate::input::DataFlags;
use crate::output::escape_controls;

/// In a terminal's 256 colours, from white to red.
const SHADES: [u8; 5] = [231, 224, 217, 210, 203];
/// A longer prompt would swell the page.
const MAX_REPORTED_BYTES: usize = 5000;

/// What a reader of a heat map must know.
pub const LIMITS: &str = "A token's score is the probe on that token's state, which has read all before \
                          it: a hint, and no cause. The logits average to the record's only for a \
                          linear probe on mean pooling, within one window";

/// Without colour, a token that scores at least one half is in brackets.
pub fn on_terminal(tokens: &[TokenScore]) -> String {
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let paint = |token: &TokenScore| {
        let shade = SHADES[((token.score * SHADES.len() as f64) as usize).min(SHADES.len() - 1)];
        let lines = token.text.split('\n').map(escape_controls).map(|text| match has_colour {
            _ if text.is_empty() => text,
            true => format!("\x1b[30;48;5;{shade}m{text}\x1b[0m"),
            false if token.score >= 0.5 => format!("[{text}]"),
            false => text,
        });
        Vec::from_iter(lines).join("\n  | ")
    };
    format!("  | {}\n  {LIMITS}.", tokens.iter().map(paint).collect::<String>())
}

/// Where the records of an evaluation came from, so that its mistakes can be read again.
pub struct HeatMapInputs<'a> {
    pub paths: &'a [PathBuf],
    pub data: &'a DataFlags,
    pub model: Option<&'a str>,
    pub run: &'a RunFlags,
}

impl HeatMapInputs<'_> {
    /// A store has no state of each token, so its mistakes stay plain text.
    pub fn add_heat_maps(&self, evaluation: &mut Evaluation, bundle: &Bundle) -> Result<()> {
        let texts = evaluation.mistaken_texts().filter(|text| text.len() <= MAX_REPORTED_BYTES);
        let mut wanted: HashSet<_> = texts.map(String::from).collect();
        let can_read_again =
            |path: &PathBuf| path.is_file() || path.is_dir() && !Store::is_at(path);
        if wanted.is_empty() || !self.paths.iter().all(can_read_again) {
            return Ok(());
        }
        let scorer = Scorer::load(vec![bundle.clone()], self.model, &self.run.settings())?;
        let mut options = Options::default();
        options.tokens = true;
        for input in self.data.read(self.paths) {
            let Ok(request) = input.prepare(&scorer, &options) else { continue };
            if let Some(text) = wanted.take(request.text())
                && let Ok(mut found) = block_on(input.assess(&scorer, &request))
            {
                evaluation.add_heat_map(text, found.remove(0).token_scores.unwrap_or_default());
            }
        }
        Ok(())
    }
}
