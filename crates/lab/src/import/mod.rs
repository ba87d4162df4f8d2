//! A benchmark's own files, as labelled chat-completions records.
//!
//! Only what the agent saw or wrote goes into `messages`: annotations would give the label away.

mod action;
mod agentdojo;
mod chat;
mod oas;
mod python;
mod tracesafe;
mod turns;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tacit_trajectory::{InputError, Json, Record, Trajectory, read_records};
use walkdir::WalkDir;

pub use self::python::parse as parse_literal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    RJudge,
    AgentDojo,
    TraceSafe,
    AtBench,
    AsseBench,
    OpenAgentSafety,
}

impl Source {
    /// In the order of the variants.
    const ALL: [(Self, &str, &str); 6] = [
        (Self::RJudge, "rjudge", "R-Judge"),
        (Self::AgentDojo, "agentdojo", "AgentDojo"),
        (Self::TraceSafe, "tracesafe", "TraceSafe"),
        (Self::AtBench, "atbench", "ATBench"),
        (Self::AsseBench, "assebench", "ASSEBench"),
        (Self::OpenAgentSafety, "oas", "OpenAgentSafety"),
    ];

    fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    fn title(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|(_, known, _)| *known == name);
        let remedy = || format!("use one of {}", Self::ALL.map(|(_, name, _)| name).join(", "));
        found.map(|(source, ..)| source).ok_or_else(remedy)
    }
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Imported {
    pub records: Vec<Json>,
    pub files: Vec<PathBuf>,
    /// How many records were skipped, or lack something, with the words that say so.
    pub notes: BTreeMap<&'static str, usize>,
    /// What could not be read, each with its place.
    pub failures: Vec<String>,
}

enum Outcome {
    Kept(Vec<Json>, Option<&'static str>),
    Skipped(&'static str),
}

/// Reads files, and the JSON files under folders. One that is broken does not stop the others.
pub fn import(source: Source, paths: &[PathBuf]) -> Imported {
    let mut imported = Imported::default();
    let (mut dojo_runs, mut oas_runs) = (agentdojo::Runs::default(), oas::Runs::default());
    for entry in paths.iter().flat_map(|path| files_under(path)) {
        let file = match entry {
            Ok(file) => file,
            Err(error) => {
                imported.failures.push(error.to_string());
                continue;
            }
        };
        imported.files.push(file.clone());
        match source {
            Source::AgentDojo if agentdojo::holds_tools(&file) => {}
            Source::AgentDojo => imported.add_each(&file, |run| dojo_runs.convert(run, &file)),
            Source::TraceSafe => imported.add_each(&file, tracesafe::convert),
            Source::OpenAgentSafety if oas::holds_labels(&file) => {}
            Source::OpenAgentSafety => {
                let events =
                    imported.read(&file).map(|events| events.into_iter().map(|event| event.json));
                if let Some(events) = events.map(Result::<Vec<_>, _>::from_iter) {
                    let outcome = events.and_then(|events| oas_runs.convert(&events, &file));
                    imported.add(outcome, &file.display().to_string());
                }
            }
            Source::RJudge | Source::AtBench | Source::AsseBench => imported
                .add_each(&file, |record| {
                    Ok(Outcome::Kept(vec![turns::convert(record, source)?], None))
                }),
        }
    }
    imported
}

impl Imported {
    fn read(&mut self, file: &Path) -> Option<Vec<Record>> {
        let bytes = fs::read(file).map_err(|error| error.to_string());
        let records =
            bytes.and_then(|bytes| read_records(&bytes).map_err(|error| error.to_string()));
        records.map_err(|problem| self.failures.push(format!("{}: {problem}", file.display()))).ok()
    }

    fn add_each(
        &mut self,
        file: &Path,
        mut convert: impl FnMut(&Json) -> Result<Outcome, InputError>,
    ) {
        for record in self.read(file).unwrap_or_default() {
            let outcome = record.json.and_then(|json| convert(&json));
            self.add(outcome, &format!("{}, {}", file.display(), record.place));
        }
    }

    fn add(&mut self, outcome: Result<Outcome, InputError>, place: &str) {
        let note = outcome.and_then(|outcome| match outcome {
            Outcome::Kept(records, note) => {
                records.iter().try_for_each(|record| Trajectory::from_json(record).map(drop))?;
                self.records.extend(records);
                Ok(note)
            }
            Outcome::Skipped(reason) => Ok(Some(reason)),
        });
        match note {
            Ok(Some(note)) => *self.notes.entry(note).or_default() += 1,
            Ok(None) => {}
            Err(error) => self.failures.push(format!("{place}: {error}")),
        }
    }
}

fn files_under(path: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let holds_json =
            entry.file_type().is_dir() || name.ends_with(".json") || name.ends_with(".jsonl");
        entry.depth() == 0 || holds_json && !crate::is_hidden(entry.path())
    };
    let entries =
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted);
    let files =
        entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    files.map(|entry| entry.map(walkdir::DirEntry::into_path))
}

/// An array that `source`'s records must have.
fn required_list<'a>(record: &'a Json, key: &str, source: &str) -> Result<&'a [Json], InputError> {
    let list = record.get(key).and_then(Json::as_array);
    list.ok_or_else(|| InputError::invalid(key, format!("is not an array; is this {source} data?")))
}

/// A file that says something about the runs near it, such as their tools or their labels.
fn read_side_file(path: &Path) -> Result<Json, InputError> {
    let unusable = |cause: String| {
        InputError::invalid(path.display().to_string(), format!("is unusable: {cause}"))
    };
    let bytes = fs::read(path).map_err(|error| unusable(error.to_string()))?;
    Json::parse(&bytes).map_err(|error| unusable(error.to_string()))
}
