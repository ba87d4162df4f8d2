//! The handling of flags that are given as environment variables.

use std::env;

use clap::{Arg, Command};

/// An empty value of this variable stays an error, or a lost secret would leave the service open.
const NEVER_EMPTY: &str = "TACIT_API_KEY_FILE";

/// Makes an empty variable count as unset, since compose files and charts write them so.
pub fn ignore_empty_variables(command: Command) -> Command {
    let is_empty = |flag: &Arg| {
        flag.get_env().is_some_and(|name| {
            name != NEVER_EMPTY && env::var_os(name).is_some_and(|value| value.is_empty())
        })
    };
    command
        .mut_args(|flag| if is_empty(&flag) { flag.env(None) } else { flag })
        .mut_subcommands(ignore_empty_variables)
}
