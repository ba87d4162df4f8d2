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
    let text = text.trim_start_matches('\u{feff}').trim_start_matches(['\r', '\n']);
    let text = format!("{text}\n{END}");
    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.delimiter(delimiter(&text)).flexible(true).from_reader(text.as_bytes());
    let headings: Vec<_> = reader.headers()?.iter().map(|own| own.trim().to_owned()).collect();
    let mut seen = HashSet::new();
    if let Some(twice) = headings.iter().find(|own| !own.is_empty() && !seen.insert(*own)) {
        bail!("it has two columns named {twice:?}; rename one");
    }
    let mut records: Vec<_> = reader.records().collect::<Result<_, _>>()?;
    let line = |record: &csv::StringRecord| record.position().map_or(0, csv::Position::line);
    let last = records.pop().context("there is no record in it")?;
    ensure!(last.as_slice() == END, "a quote on line {} is never closed", line(&last));
    records.retain(|record| !record.as_slice().trim().is_empty());
    let row = |record: &csv::StringRecord| {
        // The column that pandas writes for its index has no name.
        let cells =
            headings.iter().zip(record).filter(|own| !own.0.is_empty() && !own.1.is_empty());
        let json = match record.iter().skip(headings.len()).all(str::is_empty) {
            true => Ok(Json::object(cells.map(|(heading, cell)| (heading.as_str(), cell.into())))),
            false => Err("it has more cells than there are columns; quote its text".into()),
        };
        (format!("line {}", line(record)), json)
    };
    Ok(records.iter().map(row).collect())
}

/// The one that the first line has most of, outside quotes.
fn delimiter(text: &str) -> u8 {
    let unquoted: String = text.lines().next().unwrap_or_default().split('"').step_by(2).collect();
    let count = |&delimiter: &u8| unquoted.bytes().filter(|&byte| byte == delimiter).count();
    [b';', b'\t', b','].into_iter().max_by_key(count).unwrap_or(b',')
}
