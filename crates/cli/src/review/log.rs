//! The decision log: one record a line, each with what its decision rested on.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tacit_engine::Assessment;
use tacit_server::DecisionSink;
use tacit_trajectory::{Json, Stage};

use super::masking::Masker;
use crate::system::private;

/// The start of every line. The number is the format's version.
const LINE_PREFIX: &str = r#"{"meta":{"decision_log":1,"#;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Decision log")]
pub struct LogFlags {
    /// Keep each decision here for `tacit review`, with its call and context, and with secrets masked
    #[arg(long, env = "TACIT_DECISION_LOG", value_name = "FILE", value_parser = |path: &str| path::absolute(path))]
    decision_log: Option<PathBuf>,
    /// The most that the log and its older half, FILE.1, hold together
    #[arg(long, env = "TACIT_DECISION_LOG_MB", value_name = "MIB", default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    decision_log_mb: u32,
}

pub struct DecisionLog {
    path: PathBuf,
    /// The most bytes in each of its two files.
    limit: usize,
    masker: Masker,
}

impl LogFlags {
    pub fn is_on(&self) -> bool {
        self.decision_log.is_some()
    }

    pub fn open(&self) -> Result<Option<DecisionLog>> {
        let Some(path) = self.decision_log.clone() else { return Ok(None) };
        let open = || {
            // Rotation overwrites both files, so neither may hold anything else.
            for file in [&path, &older_half(&path)] {
                let is_empty =
                    fs::metadata(file).map_or(true, |found| found.is_file() && found.len() == 0);
                ensure!(
                    is_empty || is_log(file),
                    "{} exists, and is not a decision log",
                    file.display()
                );
            }
            _ = private::restrict(&older_half(&path), 0o600);
            private::open(&path)?;
            Ok(private::restrict(&path, 0o600)?)
        };

        open().with_context(|| format!("cannot keep decisions in {}", path.display()))?;
        Ok(Some(DecisionLog {
            path,
            limit: ((self.decision_log_mb as usize) << 20) / 2,
            masker: Masker::new(),
        }))
    }
}

impl DecisionSink for DecisionLog {
    fn keep(&self, abridged: &Json, assessment: &Assessment) -> Result<(), String> {
        let is_of_a_call = assessment.last_step.step.stage == Stage::Action;
        if !is_of_a_call && assessment.gate.reason.is_none() {
            return Ok(());
        }
        let kept = self.line(abridged, assessment).and_then(|line| Ok(self.append(&line)?));
        kept.map_err(|error| format!("a decision was not kept in {}: {error}", self.path.display()))
    }
}

impl DecisionLog {
    fn line(&self, abridged: &Json, assessment: &Assessment) -> Result<String> {
        let Assessment { id, gate, last_step, probe, .. } = assessment;
        let judgement = Some(&last_step.judgement).filter(|_| assessment.is_scored());
        let meta = json!({
            "decision_log": 1,
            "time": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            "probe": probe.name,
            "decision": gate.would_be.unwrap_or(gate.decision),
            "report_only": gate.would_be.is_some(),
            "rule": gate.rule,
            "reason": gate.reason,
            "score": judgement.map(|judgement| judgement.score),
            "risks": judgement.map(|judgement| &judgement.risks),
        });
        let part = |key| abridged.get(key).map(|value| self.masker.mask(value)).into();
        let tools: Json = part("tools");
        let messages: Json = part("messages");
        // The same decision keeps its id, and so its mark, when it is made again.
        let decision_id = private::name_for((id, &tools, &messages, meta["decision"].as_str()));
        let record = Json::object([
            ("meta", self.masker.mask(&Json::parse(&serde_json::to_vec(&meta)?)?)),
            ("id", decision_id.into()),
            ("group", id.clone()),
            ("tools", tools),
            ("messages", messages),
        ]);
        let line = serde_json::to_string(&record)? + "\n";
        ensure!(line.len() <= self.limit, "it is larger than half of --decision-log-mb");
        Ok(line)
    }

    /// Several processes may share a log. The file is emptied and never renamed, so one lock
    /// serves.
    fn append(&self, line: &str) -> io::Result<()> {
        let mut file = private::open(&self.path)?;
        file.lock()?;
        // A crash may have left half a line, which must not spoil this one too.
        let mut last = [b'\n'];
        _ = file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last));
        if last != [b'\n'] {
            writeln!(file)?;
        }
        let length = file.metadata()?.len();
        if length as usize + line.len() > self.limit {
            private::replace(&older_half(&self.path), &fs::read(&self.path)?)?;
            file.set_len(0)?;
        }
        file.write_all(line.as_bytes())
    }
}

pub fn is_log(path: &Path) -> bool {
    let mut start = [0; LINE_PREFIX.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == LINE_PREFIX.as_bytes()
}

/// The records in one of a log's files, or in its file of labels. A missing file has none.
pub fn read(path: &Path) -> Result<Vec<Result<serde_json::Value>>> {
    let read = || {
        let Some(file) = path.try_exists()?.then(|| File::open(path)).transpose()? else {
            return Ok(Vec::new());
        };
        file.lock_shared()?;
        let lines: Vec<_> = BufReader::new(&file).split(b'\n').collect::<io::Result<_>>()?;
        let is_decision = |line: &Vec<u8>| line.starts_with(LINE_PREFIX.as_bytes());
        ensure!(lines.is_empty() || lines.iter().any(is_decision), "it is not a decision log");
        let parse = |(number, line): (usize, &Vec<u8>)| {
            let record = serde_json::from_slice(line).ok().filter(|_| is_decision(line));
            record.with_context(|| format!("line {number} of {} is damaged", path.display()))
        };
        Ok((1..).zip(&lines).filter(|(_, line)| !line.trim_ascii().is_empty()).map(parse).collect())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn older_half(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}
