//! What a command says and how it ends: lines, errors, warnings, progress and the exit status.

mod notices;
mod progress;
pub mod remedies;
mod status;
mod terminal;

pub use self::notices::show_library_notices;
pub use self::progress::Progress;
pub use self::status::Status;
pub use self::terminal::{
    error, escape_controls, json_line, line, results, text, truncate, warning, warning_once,
    warnings_at,
};
