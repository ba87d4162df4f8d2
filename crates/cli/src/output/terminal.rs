//! Writes results to standard output, and errors and warnings to standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

use serde::Serialize;
use tacit_engine::Failure;
use tacit_trajectory::Warning;

use super::remedies::with_flags;
use super::status::Status;

/// Unlike `println!`, this does not panic when the reader has gone.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{text}")
}

pub fn json_line(value: &impl Serialize) -> io::Result<()> {
    line(serde_json::to_string(value)?)
}

/// Calls `write` on each result, and reports each failure, which in JSON takes its result's place.
pub fn results<T>(
    outcomes: impl Iterator<Item = Result<T, Failure>>,
    as_json: bool,
    mut write: impl FnMut(T) -> io::Result<()>,
) -> io::Result<Status> {
    let mut failures = 0;
    for outcome in outcomes {
        match outcome {
            Ok(result) => write(result)?,
            Err(failure) => {
                failures += 1;
                error(&failure.message);
                if as_json {
                    json_line(&failure)?;
                }
            }
        }
    }
    Ok(Status::after(failures))
}

pub fn error(problem: impl Display) {
    eprintln!("error: {}", escape_controls(&with_flags(&problem.to_string())));
}

pub fn warning(message: impl Display) {
    eprintln!("warning: {}", escape_controls(&with_flags(&message.to_string())));
}

/// Gives a warning only the first time, since every row of a table may repeat it.
pub fn warning_once(message: impl Display) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().is_ok_and(|mut given| given.insert(message.to_string())) {
        warning(message);
    }
}

pub fn warnings_at(place: &str, warnings: &[Warning]) {
    warnings.iter().for_each(|each| warning(format!("{place}: {}", each.detail)));
}

/// Escapes control and bidirectional characters, so that a user's text cannot move the cursor or
/// forge a row.
pub fn escape_controls(text: &str) -> String {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if is_active(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Cuts `text` to so many `characters`, and marks a cut with an ellipsis.
pub fn truncate(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// Writes `text` exactly to a pipe, and with its control characters escaped to a terminal.
pub fn text(text: &str) -> io::Result<()> {
    match io::stdout().is_terminal() {
        true => text.split('\n').map(escape_controls).try_for_each(line),
        false => line(text),
    }
}
