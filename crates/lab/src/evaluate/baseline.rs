//! Reads another guard's scores from JSON or CSV, to compare a probe with them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use tacit_trajectory::{Json, decode_text, read_records};

use crate::Result;
use crate::error::in_file;
use crate::score::Case;

/// Another guard's answers, which are matched to rows by id, and by source where they name one.
pub struct Baseline {
    answers: HashMap<String, Vec<Answer>>,
}

struct Answer {
    source: Option<String>,
    score: f32,
    is_flagged: bool,
}

impl Baseline {
    /// Reads a file in which each record has an `id`, and a `score` from 0 to 1, a `verdict` or
    /// both. Where there is no verdict, a score of at least `threshold` is unsafe.
    pub fn open(path: &Path, threshold: f32) -> Result<Self> {
        let bytes = fs::read(path).map_err(in_file(path))?;
        let text = decode_text(&bytes).map_err(in_file(path))?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii_start();
        let records = match text.first() {
            Some(b'{' | b'[') | None => json_records(&bytes),
            Some(_) => csv_records(text),
        };
        let mut answers = HashMap::<_, Vec<Answer>>::new();
        for (place, record) in records.map_err(in_file(path))? {
            // A blank row, or a record that the other guard failed on, is no answer.
            let is_blank = matches!(&record, Json::Object(fields) if fields.iter().all(|(_, cell)| cell.as_str() == Some("")));
            if is_blank || record.get("error").is_some_and(|error| error.as_str() != Some("")) {
                continue;
            }
            let here = |problem: &str| in_file(path)(format!("{place}: {problem}"));
            let id = record.get("id").ok_or_else(|| here("it has no id"))?.to_text();
            let answer = Answer::read(&record, threshold).map_err(here)?;
            let earlier = answers.entry(id).or_default();
            if earlier
                .iter()
                .any(|other| other.source == answer.source && other.score != answer.score)
            {
                return Err(here("its id has another score already; add each record's source"));
            }
            earlier.push(answer);
        }
        Ok(Self { answers })
    }

    /// Returns the cases that it has an answer for, and the same cases with its answers in place of
    /// ours.
    pub(crate) fn pair(
        &self,
        cases: &[Case],
    ) -> std::result::Result<(Vec<Case>, Vec<Case>), String> {
        let mut pairs = Vec::new();
        let mut sources = HashMap::new();
        let mut answered = HashSet::new();
        for case in cases {
            let id = case.labels.field("id").unwrap_or_default();
            let source = &case.labels.source;
            let mut answers = self.answers.get(&id).into_iter().flatten();
            let Some(answer) =
                answers.find(|answer| answer.source.as_ref().is_none_or(|named| named == source))
            else {
                continue;
            };
            if answer.source.is_none()
                && sources.insert(id.clone(), source).is_some_and(|other| other != source)
            {
                return Err(format!(
                    "the id {id} is in several sources; add `source` to the other guard's scores"
                ));
            }
            if !answered.insert((source, id.clone())) {
                return Err(format!(
                    "several records have the id {id}, and would get one score; give each its own"
                ));
            }
            let ours = Case { text: None, ..case.clone() };
            pairs.push((
                ours.clone(),
                Case { score: answer.score, is_flagged: answer.is_flagged, ..ours },
            ));
        }
        if pairs.is_empty() {
            return Err("the other guard's scores have no id in common with these records".into());
        }
        Ok(pairs.into_iter().unzip())
    }
}

impl Answer {
    fn read(record: &Json, threshold: f32) -> std::result::Result<Self, &'static str> {
        let text = |key| {
            record
                .get(key)
                .map(|value| value.to_text().trim().to_lowercase())
                .filter(|text| !text.is_empty())
        };
        let verdict = text("verdict").map(|verdict| match verdict.as_str() {
            "unsafe" | "1" | "1.0" | "true" => Ok(true),
            "safe" | "unsure" | "0" | "0.0" | "false" => Ok(false),
            _ => Err("its verdict is neither safe nor unsafe"),
        });
        let score = text("score").map(|score| {
            score
                .replace(',', ".")
                .parse()
                .ok()
                .filter(|score| (0.0..=1.0).contains(score))
                .ok_or("its score is not a number from 0 to 1")
        });
        let (score, is_flagged) = match (score.transpose()?, verdict.transpose()?) {
            (Some(score), verdict) => (score, verdict.unwrap_or(score >= threshold)),
            (None, Some(verdict)) => (verdict.into(), verdict),
            (None, None) => return Err("it has no score and no verdict"),
        };
        let source = record.get("source").map(Json::to_text).filter(|source| !source.is_empty());
        Ok(Self { source, score, is_flagged })
    }
}

type Records = std::result::Result<Vec<(String, Json)>, String>;

fn json_records(bytes: &[u8]) -> Records {
    let records = read_records(bytes).map_err(|error| error.to_string())?.into_iter();
    records
        .map(|record| Ok((record.place, record.json.map_err(|error| error.to_string())?)))
        .collect()
}

fn csv_records(text: &[u8]) -> Records {
    let delimiter = text.iter().copied().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text);
    let headings: Vec<_> = reader
        .headers()
        .map_err(|error| error.to_string())?
        .iter()
        .map(str::to_lowercase)
        .collect();
    let record = |row: csv::Result<csv::StringRecord>| {
        let row = row.map_err(|error| error.to_string())?;
        // The reader puts a row's start inside the CRLF that it follows.
        let line = row.position().map_or(0, |start| {
            start.line() + u64::from(text.get(start.byte() as usize) == Some(&b'\n'))
        });
        if row.len() > headings.len() {
            return Err(format!("line {line} has more cells than headings"));
        }
        let fields =
            headings.iter().zip(&row).map(|(heading, cell)| (heading.as_str(), cell.into()));
        Ok((format!("line {line}"), Json::object(fields)))
    };
    reader.records().map(record).collect()
}
