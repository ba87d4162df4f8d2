//! CSV, TSV and Parquet files, as an object for each row.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parquet::file::reader::{FileReader, SerializedFileReader};
use tacit_trajectory::{Json, decode_text};

/// Put on a line after the last. If it ends up inside a cell, that cell's quote was never closed.
const END: &str = "\u{1}";

/// A row after its place in the file. One that is broken spoils no other.
pub type Row = (String, Result<Json, String>);

pub fn is_parquet(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PAR1")
}

pub fn read_parquet(bytes: Vec<u8>) -> Result<Vec<Row>> {
    let file = SerializedFileReader::new(bytes::Bytes::from(bytes)).context("damaged Parquet")?;
    let row = |(number, row): (usize, parquet::errors::Result<parquet::record::Row>)| {
        let json = Json::parse(row?.to_json_value().to_string().as_bytes())?;
        Ok((format!("row {number}"), Ok(json)))
    };
    (1..).zip(file.get_row_iter(None)?).map(row).collect()
}

/// An empty cell is left out of its row.
pub fn read_delimited(bytes: &[u8]) -> Result<Vec<Row>> {
    let bytes = decode_text(bytes)?;
    let text =
        str::from_utf8(&bytes).map_err(|_| anyhow!("it is not UTF-8; save it as CSV UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}');
    // Excel names the delimiter on a first line such as `sep=;`.
    let declared = text.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
    let text = if declared.is_some() { text.trim_start_matches(|c| c != '\n') } else { text };
    let delimiter = declared.unwrap_or_else(|| delimiter(text));
    let text = format!("{text}\n{END}");
    let mut records = split(&text, delimiter, true)?;
    let has_breaks = records.iter().any(|record| record.as_slice().contains('\n'));
    if has_breaks && delimiter == b'\t' && is_one_row_a_line(&text) {
        records = split(&text, delimiter, false)?;
    }
    let line = |record: &csv::StringRecord| line_of(record, &text);
    let last = records.pop().context("there is no record in it")?;
    ensure!(last.as_slice() == END, "a quote on line {} is never closed", line(&last));
    if let Some(record) = records.iter().find(|record| swallows_rows(record, &text)) {
        bail!(
            "a quote on line {} is closed only inside a later row; double it, or quote its cell",
            line(record)
        );
    }
    records.retain(|record| !record.as_slice().trim().is_empty());
    let (headings, records) = records.split_first().context("there is no record in it")?;
    let headings: Vec<_> = headings.iter().map(|heading| heading.trim().to_owned()).collect();
    let mut seen = HashSet::new();
    if let Some(twice) =
        headings.iter().find(|heading| !heading.is_empty() && !seen.insert(*heading))
    {
        bail!("it has two columns named {twice:?}; rename one");
    }
    let row = |record: &csv::StringRecord| {
        // The column that pandas writes for its index has no name.
        let cells = headings
            .iter()
            .zip(record)
            .filter(|(heading, cell)| !heading.is_empty() && !cell.is_empty());
        let json = match record.iter().skip(headings.len()).all(str::is_empty) {
            true => Ok(Json::object(cells.map(|(heading, cell)| (heading.as_str(), cell.into())))),
            false => Err("it has more cells than there are columns; quote its text".into()),
        };
        (format!("line {}", line(record)), json)
    };
    Ok(records.iter().map(row).collect())
}

fn split(text: &str, delimiter: u8, quoting: bool) -> csv::Result<Vec<csv::StringRecord>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).quoting(quoting).has_headers(false).flexible(true);
    builder.from_reader(text.as_bytes()).into_records().collect()
}

/// Many TSV files quote nothing, and a quote in them is only text. Their lines all have as many
/// tabs.
fn is_one_row_a_line(text: &str) -> bool {
    let lines = text.lines().filter(|line| !line.is_empty() && *line != END);
    let counts: HashSet<_> = lines.map(|line| line.matches('\t').count()).collect();
    counts.len() == 1
}

/// Whether a cell of several lines was not properly quoted, so that those lines were meant as rows.
fn swallows_rows(record: &csv::StringRecord, text: &str) -> bool {
    let is_quoted =
        |cell: &str| from(record, text).contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    record.iter().any(|cell| cell.contains('\n') && !is_quoted(cell))
}

/// The reader puts a record's start before any blank lines, and inside the CRLF that it follows.
fn line_of(record: &csv::StringRecord, text: &str) -> u64 {
    let skipped = from(record, text).bytes().take_while(|byte| b"\r\n".contains(byte));
    record.position().map_or(0, csv::Position::line)
        + skipped.filter(|&byte| byte == b'\n').count() as u64
}

/// The rest of `text`, from the start of `record`.
fn from<'a>(record: &csv::StringRecord, text: &'a str) -> &'a str {
    &text[record.position().map_or(0, csv::Position::byte) as usize..]
}

/// The one that the first line has most of, outside quotes.
fn delimiter(text: &str) -> u8 {
    let unquoted: String = text
        .lines()
        .find(|line| !line.is_empty())
        .unwrap_or_default()
        .split('"')
        .step_by(2)
        .collect();
    let count = |&delimiter: &u8| unquoted.bytes().filter(|&byte| byte == delimiter).count();
    [b';', b'\t', b','].into_iter().max_by_key(count).unwrap_or(b',')
}
