//! The files to replay, and the runs in each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tacit_engine::Failure;
use tacit_trajectory::{Contents, InputError, Json, Record, Trajectory, Transcript, read_contents};
use walkdir::{DirEntry, WalkDir};

use super::exchange;
use crate::input::{Input, locate, read_bytes, transcripts};
use crate::review;

/// A file in a folder is a log if its name has one of these, as `runs.jsonl.2.gz` does.
const EXTENSIONS: [&str; 4] = ["json", "jsonl", "ndjson", "log"];

pub struct LogFile {
    path: PathBuf,
    /// The size on disk, by which progress is measured.
    pub bytes: usize,
    /// Whether the user named the file. One that was only found in a folder may not be a log at
    /// all.
    is_named: bool,
}

pub struct LoggedRun {
    pub record: Json,
    pub line: usize,
    /// For a transcript, [`Transcript::lines`].
    message_lines: Option<Vec<Option<usize>>>,
}

impl LogFile {
    /// The files that `paths` name, and those at any depth in the folders that they name.
    pub fn find(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let log = |path: &Path, is_named| {
            let bytes = path.metadata().map_or(0, |metadata| metadata.len() as usize);
            Self { path: path.into(), bytes, is_named }
        };
        let mut logs = Vec::new();
        for path in paths {
            if !path.is_dir() {
                ensure!(
                    path.exists() || path == Path::new("-"),
                    "{} does not exist",
                    path.display()
                );
                logs.push(log(path, true));
                continue;
            }
            for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
                match entry {
                    Ok(entry) => logs.extend(is_log(&entry).then(|| log(entry.path(), false))),
                    // Reading it will report the cause, and stop no other file.
                    Err(error) => logs.extend(error.path().map(|path| log(path, true))),
                }
            }
        }
        ensure!(
            !logs.is_empty(),
            "there is no log there; they are .json, .jsonl, .ndjson or .log files, gzipped or not"
        );
        Ok(logs)
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// Whether this is a decision log that was found in a folder, where it repeats the other logs.
    pub fn is_stray_decision_log(&self) -> bool {
        !self.is_named && review::is_log(&self.path)
    }

    /// Empty for a file that holds no conversation.
    pub fn runs(&self) -> Vec<Result<LoggedRun, Failure>> {
        let fail = |failure| vec![Err(locate(&self.name(), failure))];
        let bytes = match read_bytes(&self.path).1 {
            Ok(bytes) => bytes,
            Err(error) => {
                return fail(Failure::new(Json::Null, "unreadable_file", error.to_string()));
            }
        };
        match read_contents(&bytes) {
            Ok(Contents::Transcript(transcript)) => {
                let damage = Failure::new(
                    Json::Null,
                    "invalid_json",
                    "not JSON, so any call in it is missed",
                );
                let lines = transcript.damaged_lines().iter();
                let failures: Vec<_> =
                    lines.map(|&line| Err(self.locate(line, damage.clone()))).collect();
                failures.into_iter().chain(self.run_of(transcript).map(Ok)).collect()
            }
            Ok(Contents::Records(records)) => {
                let is_log = self.is_named || !records.iter().all(is_of_another_kind);
                if is_log { self.runs_of(records) } else { Vec::new() }
            }
            Err(InputError::Empty(_)) if !self.is_named => Vec::new(),
            Err(error) => fail(Failure::of(&Json::Null, error)),
        }
    }

    /// The file's runs, without the line numbers of their messages.
    pub fn inputs(&self) -> Vec<Input> {
        let input = |run: Result<LoggedRun, Failure>| match run {
            Ok(run) => Input::new(format!("{}:{}", self.name(), run.line), run.record),
            Err(failure) => Input::failed(failure),
        };
        self.runs().into_iter().map(input).collect()
    }

    pub fn locate(&self, line: usize, failure: Failure) -> Failure {
        locate(&format!("{}:{line}", self.name()), failure)
    }

    fn run_of(&self, transcript: Transcript) -> Option<LoggedRun> {
        (transcript.call_count() > 0).then(|| {
            let whole = transcripts::with_ancestors(transcript, &self.path);
            LoggedRun { line: 1, message_lines: Some(whole.lines()), record: whole.into_record() }
        })
    }

    fn runs_of(&self, records: Vec<Record>) -> Vec<Result<LoggedRun, Failure>> {
        let mut runs = Vec::new();
        for Record { line, json, .. } in paired(records) {
            match json {
                Ok(record) => {
                    let joined = exchange::join(record).into_iter();
                    runs.extend(
                        joined.map(|record| Ok(LoggedRun { record, line, message_lines: None })),
                    );
                }
                Err(error) => runs.push(Err(self.locate(line, Failure::of(&Json::Null, error)))),
            }
        }
        runs
    }
}

/// Puts each lone response beside the request that it names, or else beside the line before it.
fn paired(records: Vec<Record>) -> Vec<Record> {
    let mut kept: Vec<Record> = Vec::new();
    let mut places = HashMap::new();
    for record in records {
        if let Ok(json) = &record.json {
            let link = exchange::link(json);
            if exchange::is_lone_request(json) {
                places.extend(link.map(|link| (link, kept.len())));
            } else if exchange::is_lone_response(json)
                && let Some(place) =
                    link.and_then(|link| places.remove(&link)).or(kept.len().checked_sub(1))
                && let Record { line, json: Ok(request), .. } = &mut kept[place]
                && exchange::is_lone_request(request)
            {
                *line = record.line;
                *request = exchange::pair(request, json);
                continue;
            }
        }
        kept.push(record);
    }
    kept
}

impl LoggedRun {
    /// `None` for a message that is not from this file.
    pub fn line_of(&self, message: usize) -> Option<usize> {
        self.message_lines.as_ref().map_or(Some(self.line), |lines| lines[message])
    }
}

fn is_log(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let has_extension =
        name.split('.').skip(1).any(|part| EXTENSIONS.contains(&part)) || name.ends_with(".gz");
    entry.file_type().is_file() && !name.starts_with('.') && has_extension
}

/// Whether a record holds no conversation, as in an index or a file of settings.
fn is_of_another_kind(record: &Record) -> bool {
    record.json.as_ref().is_ok_and(|json| {
        !exchange::holds_request(json)
            && !exchange::is_lone_response(json)
            && Trajectory::from_json(json).is_err()
    })
}
