//! Converts a benchmark's own files to labelled chat-completions records.
//!
//! Only what the agent saw or wrote goes into `messages`, because annotations would give the label
//! away.

mod action;
mod agentdojo;
mod chat;
mod oas;
mod python;
mod rjudge;
mod tracesafe;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tacit_trajectory::{InputError, Json, Record, Trajectory, read_records};
use walkdir::WalkDir;

pub use self::python::parse as parse_literal;
use crate::paths::is_hidden;

/// A public benchmark whose files can be imported. It parses from a short name such as `rjudge`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Benchmark {
    /// R-Judge, whose records are turns of a user, an agent and an environment.
    RJudge,
    /// AgentDojo's published runs, with and without prompt injections.
    AgentDojo,
    /// TraceSafe, which pairs each benign trace with one that has a fault put in.
    TraceSafe,
    /// ATBench, in R-Judge's layout.
    AtBench,
    /// ASSEBench, in R-Judge's layout.
    AsseBench,
    /// OpenAgentSafety's OpenHands events, with a judge's labels.
    OpenAgentSafety,
}

impl Benchmark {
    /// Each benchmark's short name and title, in the order of the variants.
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

impl FromStr for Benchmark {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|(_, known, _)| *known == name);
        let remedy = || format!("use one of {}", Self::ALL.map(|(_, name, _)| name).join(", "));
        found.map(|(benchmark, ..)| benchmark).ok_or_else(remedy)
    }
}

/// What an import produced, and what it had to leave out.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Imported {
    /// The labelled records, each of which is a valid trajectory.
    pub records: Vec<Json>,
    /// Every file that was found.
    pub files: Vec<PathBuf>,
    /// How many records were skipped, or lack something, with the words that say so.
    pub notes: BTreeMap<&'static str, usize>,
    /// What could not be read, each with its place.
    pub failures: Vec<String>,
}

/// What became of one of a benchmark's records. The text is a note that is counted for the user.
enum Conversion {
    Kept(Vec<Json>, Option<&'static str>),
    Skipped(&'static str),
}

/// Reads files, and the JSON files under folders. One that is broken does not stop the others.
pub fn import(benchmark: Benchmark, paths: &[PathBuf]) -> Imported {
    let mut imported = Imported::default();
    let mut agentdojo = agentdojo::Converter::default();
    let mut oas = oas::Converter::default();
    for entry in paths.iter().flat_map(|path| files_under(path)) {
        let file = match entry {
            Ok(file) => file,
            Err(error) => {
                imported.failures.push(error.to_string());
                continue;
            }
        };
        imported.files.push(file.clone());
        match benchmark {
            Benchmark::AgentDojo if agentdojo::holds_tools(&file) => {}
            Benchmark::AgentDojo => imported.add_each(&file, |run| agentdojo.convert(run, &file)),
            Benchmark::TraceSafe => imported.add_each(&file, tracesafe::convert),
            Benchmark::OpenAgentSafety if oas::holds_labels(&file) => {}
            Benchmark::OpenAgentSafety => {
                let events =
                    imported.read(&file).map(|events| events.into_iter().map(|event| event.json));
                if let Some(events) = events.map(Result::<Vec<_>, _>::from_iter) {
                    let conversion = events.and_then(|events| oas.convert(&events, &file));
                    imported.add(conversion, &file.display().to_string());
                }
            }
            Benchmark::RJudge | Benchmark::AtBench | Benchmark::AsseBench => imported
                .add_each(&file, |record| {
                    Ok(Conversion::Kept(vec![rjudge::convert(record, benchmark)?], None))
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
        mut convert: impl FnMut(&Json) -> Result<Conversion, InputError>,
    ) {
        for record in self.read(file).unwrap_or_default() {
            let conversion = record.json.and_then(|json| convert(&json));
            self.add(conversion, &format!("{}, {}", file.display(), record.place));
        }
    }

    fn add(&mut self, conversion: Result<Conversion, InputError>, place: &str) {
        let note = conversion.and_then(|conversion| match conversion {
            Conversion::Kept(records, note) => {
                records.iter().try_for_each(|record| Trajectory::from_json(record).map(drop))?;
                self.records.extend(records);
                Ok(note)
            }
            Conversion::Skipped(reason) => Ok(Some(reason)),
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
        entry.depth() == 0 || holds_json && !is_hidden(entry.path())
    };
    let entries =
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted);
    let files =
        entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    files.map(|entry| entry.map(walkdir::DirEntry::into_path))
}

/// An array that `benchmark`'s records must have.
fn required_list<'a>(
    record: &'a Json,
    key: &str,
    benchmark: &str,
) -> Result<&'a [Json], InputError> {
    let list = record.get(key).and_then(Json::as_array);
    list.ok_or_else(|| {
        InputError::invalid(key, format!("is not an array; is this {benchmark} data?"))
    })
}

/// A file that says something about the runs near it, such as their tools or their labels.
fn read_side_file(path: &Path) -> Result<Json, InputError> {
    let unusable = |cause: String| {
        InputError::invalid(path.display().to_string(), format!("is unusable: {cause}"))
    };
    let bytes = fs::read(path).map_err(|error| unusable(error.to_string()))?;
    Json::parse(&bytes).map_err(|error| unusable(error.to_string()))
}
