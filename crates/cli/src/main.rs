//! The `tacit` command, which wires the other crates together.
//!
//! A subcommand in [`commands`] takes its [`flags`], reads its [`input`], scores it or extracts its
//! [`features`], and writes its [`results`]. The coding agents' hook, [`replay`] and [`review`] are
//! in no library, so they live here too; the first two share [`checking`]. [`output`] and
//! [`system`] are below all the rest.

mod checking;
mod commands;
mod features;
mod flags;
#[cfg(unix)]
mod hook;
mod input;
mod output;
mod replay;
mod results;
mod review;
mod system;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use crate::commands::Command;
use crate::output::Status;

fn main() -> ExitCode {
    output::show_library_notices();
    let matches = flags::ignore_empty_variables(Command::command()).get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let status = command.run().unwrap_or_else(|error| {
        // A reader such as `head` closes the pipe when it has enough, which needs no message.
        let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
        if kind != Some(io::ErrorKind::BrokenPipe) {
            output::error(format!("{error:#}"));
        }
        Status::Failed
    });
    ExitCode::from(status as u8)
}
