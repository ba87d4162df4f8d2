//! One JSON object a line, on standard error.

use std::io::{self, Write};
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::{Value, json};

const BACKLOG_LINES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Error,
    Info,
    Debug,
}

/// A thread of its own does the writing, so a reader that stalls costs lines and not requests.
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
    pub fn new(level: Level) -> Self {
        let (entries, backlog) = mpsc::sync_channel(BACKLOG_LINES);
        thread::spawn(move || {
            for entry in backlog {
                match entry {
                    Entry::Line(line) => _ = io::stderr().write_all(line.as_bytes()),
                    Entry::Flush(done) => _ = done.send(()),
                }
            }
        });
        Self { level, entries, dropped: AtomicU64::new(0) }
    }

    /// `fields` is an object, whose nulls are left out.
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

impl FromStr for Level {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "error" => Ok(Self::Error),
            "info" => Ok(Self::Info),
            "debug" => Ok(Self::Debug),
            _ => Err("use error, info or debug"),
        }
    }
}

/// As much of a caller's id or name as belongs in a line.
pub fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(128)]
}
