//! Reads the files named on the command line as records.

mod cells;
mod classes;
mod columns;
mod files;
mod flags;
mod folders;
mod record;
mod tables;
pub mod transcripts;

pub use self::files::{read_all, read_bytes};
pub use self::flags::DataFlags;
pub use self::record::{Input, in_order, locate, report_failures};
