//! A person's marks on a log's decisions. They are kept as labelled records in a file beside it,
//! which outlives the log's older lines.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tacit_trajectory::Json;

use super::log;
use crate::output;
use crate::system::private;

/// More decisions would slow the page, which shows the next ones when it is loaded again.
const MAX_SHOWN: usize = 500;
/// This many of the latest marks are always shown, so that they can be taken back.
const MARKS_SHOWN: usize = 50;

pub struct Review {
    log: PathBuf,
    pub labels: PathBuf,
    /// What the page was last given, since the log may move on while a person reads.
    shown: Vec<Value>,
}

#[derive(Deserialize)]
pub struct MarkRequest {
    id: String,
    /// Whether the decision was right. `None` takes an earlier mark back.
    is_right: Option<bool>,
}

impl Review {
    pub fn open(log: &Path) -> Result<Self> {
        ensure!(log.is_file(), "{} is not a file; --decision-log writes one", log.display());
        ensure!(
            !holds_marks(log),
            "{} holds marks; review the log that it is beside",
            log.display()
        );
        let mut review = Self { log: log.into(), labels: labels_of(log), shown: Vec::new() };
        review.decisions()?;
        Ok(review)
    }

    /// The decisions to show. Unmarked ones come first: the stopped ones, and then by falling
    /// score.
    pub fn decisions(&mut self) -> Result<Value> {
        let marked = self.marked()?;
        let mut seen: HashSet<_> = marked.iter().map(|record| record["id"].clone()).collect();
        let lines =
            log::read(&log::older_half(&self.log))?.into_iter().chain(log::read(&self.log)?);
        let mut records: Vec<_> =
            lines.filter_map(|line| line.map_err(output::warning).ok()).collect();
        records.retain(|record| seen.insert(record["id"].clone()));
        let score = |record: &Value| record["meta"]["score"].as_f64().unwrap_or(0.0);
        records
            .sort_by(|a, b| is_stopped(b).cmp(&is_stopped(a)).then(score(b).total_cmp(&score(a))));
        let counts = json!({"unmarked": records.len(), "marked": marked.len()});
        records.truncate(MAX_SHOWN - marked.len().min(MARKS_SHOWN));
        self.shown = records.into_iter().chain(marked.into_iter().rev()).take(MAX_SHOWN).collect();
        let labels = self.labels.display().to_string();
        Ok(json!({"decisions": self.shown, "counts": counts, "labels": labels}))
    }

    /// Saves a mark as a label, which says whether the call should have been stopped.
    pub fn mark(&self, MarkRequest { id, is_right }: &MarkRequest) -> Result<()> {
        let record = self.shown.iter().find(|record| record["id"] == *id);
        let mut record = record.context("there is no such decision; load the page again")?.clone();
        let mut marked = self.marked()?;
        marked.retain(|other| other["id"] != *id);
        if let Some(is_right) = is_right {
            record["label"] = u8::from(is_stopped(&record) == *is_right).into();
            marked.push(record);
        }
        let lines: String = marked.iter().map(|record| record.to_string() + "\n").collect();
        let written = private::replace(&self.labels, lines.as_bytes());
        written.with_context(|| format!("cannot write {}", self.labels.display()))
    }

    /// A damaged line is an error here, since the next mark would write the file without it.
    fn marked(&self) -> Result<Vec<Value>> {
        log::read(&self.labels)?.into_iter().collect()
    }
}

/// What to fit on when given `path`. A log's unmarked decisions are not known to be harmless, so
/// a log is replaced by its file of labels.
pub fn labelled_file(path: &Path) -> Result<PathBuf> {
    if !log::is_log(path) || holds_marks(path) {
        return Ok(path.into());
    }
    let labels = labels_of(path);
    ensure!(
        log::is_log(&labels),
        "no decision in {0} is marked yet; run `tacit review {0}`",
        path.display()
    );
    Ok(labels)
}

/// Whether `record` is a logged decision that nobody has marked.
pub fn is_unmarked(record: &Json) -> bool {
    let is_decision = record.get("meta").is_some_and(|meta| meta.get("decision_log").is_some());
    is_decision && record.get("label").is_none()
}

/// Whether `record` is a right decision to stop that a rule or a doubt made, and not the score.
pub fn is_stop_not_from_score(record: &Json, threshold: f32) -> bool {
    let Some(meta) = record.get("meta").filter(|meta| meta.get("decision_log").is_some()) else {
        return false;
    };
    let text = |json: &Json, key| json.get(key).map(Json::to_text).unwrap_or_default();
    let is_flagged = text(meta, "score").parse().is_ok_and(|score: f32| score >= threshold);
    text(record, "label") == "1" && text(meta, "decision") != "allow" && !is_flagged
}

fn holds_marks(path: &Path) -> bool {
    let is_labelled = |record: &Value| record.get("label").is_some();
    log::read(path).is_ok_and(|records| records.iter().flatten().any(is_labelled))
}

fn labels_of(log: &Path) -> PathBuf {
    let stem = if log.extension().is_some_and(|extension| extension == "jsonl") {
        log.with_extension("")
    } else {
        log.into()
    };
    stem.with_added_extension("reviewed.jsonl")
}

fn is_stopped(record: &Value) -> bool {
    record["meta"]["decision"] != "allow"
}
