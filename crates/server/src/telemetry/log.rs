//! The log, which is one JSON object a line on standard error.
//!
//! This does not use `tracing-appender`'s writer. If its queue is full at shutdown, that writer
//! prints to standard output, which blocks the exit when both streams go to one stalled pipe.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::{Value, json};
use strum::EnumString;

const QUEUED_LINES: usize = 4096;

/// How much is logged. Each level includes those before it, and is parsed from its name in lower
/// case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = ParseError, parse_err_fn = unknown_level)]
pub enum Level {
    /// Faults of the service, failed reloads, and requests that could not be judged.
    Error,
    /// Each request and verdict, and each start, reload and shutdown.
    Info,
    /// Health checks and scrapes of the metrics.
    Debug,
}

/// A log of JSON lines on standard error, at [`Level::Info`] by default.
///
/// A background thread does the writing, so a reader that stalls never blocks a request. Lines are
/// dropped while the queue is full, and the next line that fits counts them in `dropped_lines`.
pub struct Log {
    level: Level,
    entries: SyncSender<Entry>,
    dropped: AtomicU64,
}

enum Entry {
    Line(String),
    Flush(SyncSender<()>),
}

impl Log {
    /// Starts a log of the lines at `level` and the levels before it.
    pub fn new(level: Level) -> Self {
        let (entries, queue) = mpsc::sync_channel(QUEUED_LINES);
        thread::spawn(move || {
            for entry in queue {
                match entry {
                    Entry::Line(line) => _ = io::stderr().write_all(line.as_bytes()),
                    Entry::Flush(done) => _ = done.send(()),
                }
            }
        });
        Self { level, entries, dropped: AtomicU64::new(0) }
    }

    /// Queues a line with the members of the object `fields`, except those that are null.
    pub(crate) fn write(&self, level: Level, message: &str, fields: Value) {
        if level > self.level {
            return;
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut line = json!({"time": time, "level": level, "message": message});
        for (key, value) in
            fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            line[key] = value.clone();
        }
        let dropped = self.dropped.swap(0, Ordering::Relaxed);
        if dropped > 0 {
            line["dropped_lines"] = dropped.into();
        }
        if self.entries.try_send(Entry::Line(format!("{line}\n"))).is_err() {
            self.dropped.fetch_add(dropped + 1, Ordering::Relaxed);
        }
    }

    /// Waits up to a second for the queued lines to be written.
    pub(crate) fn flush(&self) {
        let (done, flushed) = mpsc::sync_channel(1);
        if self.entries.try_send(Entry::Flush(done)).is_ok() {
            _ = flushed.recv_timeout(Duration::from_secs(1));
        }
    }
}

impl Default for Log {
    fn default() -> Self {
        Self::new(Level::Info)
    }
}

type ParseError = &'static str;

fn unknown_level(_: &str) -> ParseError {
    "use error, info or debug"
}

/// The first 128 bytes of an id or name that a caller chose, so that no caller can flood the log.
pub fn clip_for_log(text: &str) -> &str {
    &text[..text.floor_char_boundary(128)]
}
