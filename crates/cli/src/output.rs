//! Results go to standard output; progress and complaints to standard error.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

use serde::Serialize;
use tacit_engine::Failure;
use tacit_trajectory::Warning;

use crate::Status;
use crate::input::Input;
use crate::remedies::with_flags;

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
                complain(&failure.message);
                if as_json {
                    json_line(&failure)?;
                }
            }
        }
    }
    Ok(Status::after(failures))
}

pub fn complain(problem: impl Display) {
    eprintln!("error: {}", inert(&with_flags(&problem.to_string())));
}

/// Says each problem once, at the first record that has it.
pub fn complain_of<'a>(failures: impl Iterator<Item = (&'a Input, Failure)>) {
    let mut firsts = Vec::new();
    let mut counts = HashMap::<_, usize>::new();
    for (input, Failure { message, .. }) in failures {
        let problem = message.strip_prefix(&input.place).unwrap_or(&message).to_owned();
        let count = counts.entry(problem.clone()).or_default();
        *count += 1;
        firsts.extend((*count == 1).then_some((problem, message)));
    }
    for (problem, message) in firsts {
        match counts[&problem] - 1 {
            0 => complain(message),
            more => complain(format!("{message} (and in {more} more records)")),
        }
    }
}

pub fn caution(warning: impl Display) {
    eprintln!("warning: {}", inert(&with_flags(&warning.to_string())));
}

/// For a warning that every row of a table would give.
pub fn caution_once(warning: impl Display) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().is_ok_and(|mut given| given.insert(warning.to_string())) {
        caution(warning);
    }
}

pub fn warn(place: &str, warnings: &[Warning]) {
    warnings.iter().for_each(|warning| caution(format!("{place}: {}", warning.detail)));
}

/// A user's text on one line, where it cannot move the cursor or forge a row.
pub fn inert(text: &str) -> String {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if is_active(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// No more than so many `characters`, and an ellipsis for any more.
pub fn start_of(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// Exact in a pipe. A terminal gets control characters as escapes.
pub fn text(text: &str) -> io::Result<()> {
    match io::stdout().is_terminal() {
        true => text.split('\n').map(inert).try_for_each(line),
        false => line(text),
    }
}
