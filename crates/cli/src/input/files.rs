//! Reads files and folders of any format as records.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tacit_engine::Failure;
use tacit_lab::Store;
use tacit_trajectory::{Contents, Json, read_contents};

use super::cells::{cell, field, set_meta};
use super::flags::DataFlags;
use super::record::Input;
use super::{folders, tables, transcripts};

const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const OTHER_FORMAT: &str = "it is in no format that Tacit reads; save it as .csv, .tsv, .parquet, \
                            .json or .jsonl, plain or in gzip";

/// As [`DataFlags::read`], for a command that has no such flags.
pub fn read_all(paths: &[PathBuf]) -> Vec<Input> {
    DataFlags::default().read(paths)
}

impl DataFlags {
    /// A file that cannot be read counts as one record that failed, so that it stops no other.
    pub fn read(&self, paths: &[PathBuf]) -> Vec<Input> {
        let listed = Vec::from_iter(paths.iter().map(|path| files_at(path)));
        let is_only_file = listed.iter().flatten().flatten().count() == 1;
        let mut inputs = Vec::new();
        for (path, files) in paths.iter().zip(listed) {
            match files {
                Ok(files) => {
                    inputs.extend(files.iter().flat_map(|file| self.read_file(file, is_only_file)))
                }
                Err(problem) => {
                    inputs.push(Input::at(path.display().to_string(), Err(unreadable(problem))))
                }
            }
        }
        inputs
    }

    fn read_file(&self, file: &Path, is_only_file: bool) -> Vec<Input> {
        let (name, bytes) = read_bytes(file);
        let (mut rows, is_tabular) = match read_rows(file, &name, bytes) {
            Ok(read) => read,
            Err(failure) => return vec![Input::at(name, Err(failure))],
        };
        let sound = Vec::from_iter(rows.iter().filter_map(|row| row.json.as_ref().ok()));
        if let Err(problem) = self.check_columns(&sound, is_tabular) {
            let id = if let [only] = &rows[..] { only.id() } else { Json::Null };
            return vec![Input::at(name, Err(Failure::new(id, "invalid_trajectory", problem)))];
        }
        let has_ids = sound.iter().any(|row| cell(row, "id").is_some());
        for (number, row) in rows.iter_mut().enumerate() {
            let id = row.id();
            let Ok(json) = row.json.as_mut().map(std::mem::take) else { continue };
            let is_table_row = is_tabular || self.is_table_row(&json);
            let failure = |problem| row.locate(Failure::new(id, "invalid_trajectory", problem));
            row.json = self.record(json, is_tabular).map_err(failure);
            row.row_number = (!has_ids).then(|| match is_only_file {
                true => Json::Number(number.to_string()),
                false => format!("{name}:{number}").into(),
            });
            // The result for a trajectory has only the id that it was sent with.
            if is_table_row {
                row.use_row_number();
            }
            for record in row.json.iter_mut().filter(|record| field(record, "split").is_none()) {
                set_meta(record, "split", folders::split_of(file).map(Json::from));
            }
        }
        rows
    }
}

/// The file at `path`, or the files of data in the folder there.
fn files_at(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    if Store::is_at(path) {
        return Err("it is a store; give records here".into());
    }
    if folders::is_saved_dataset(path) {
        return Err("save_to_disk writes Arrow files, which are not read; use to_parquet".into());
    }
    let files = folders::data_files(path).map_err(|error| error.to_string())?;
    match files.is_empty() {
        true => Err("this folder is not a store, and has no CSV, TSV, Parquet or JSON file".into()),
        false => Ok(files),
    }
}

/// The rows of the file called `name`, and whether it is a table.
fn read_rows(
    file: &Path,
    name: &str,
    bytes: io::Result<Vec<u8>>,
) -> Result<(Vec<Input>, bool), Failure> {
    let bytes = bytes.map_err(|error| unreadable(error.to_string()))?;
    let ending = folders::ending(file);
    let table = if tables::is_parquet(&bytes) {
        tables::read_parquet(bytes)
    } else if ["csv", "tsv"].contains(&ending.as_str()) {
        tables::read_delimited(&bytes)
    } else {
        let rows = read_json(name, &bytes, file);
        let may_be_json = ["", "json", "jsonl", "ndjson"].contains(&ending.as_str())
            || matches!(bytes.trim_ascii_start().first(), None | Some(b'{' | b'['));
        return match &rows[..] {
            _ if !may_be_json && rows.iter().all(|row| row.json.is_err()) => {
                Err(unreadable(OTHER_FORMAT.into()))
            }
            [only] if only.json.as_ref().is_ok_and(is_frame_by_columns) => Err(invalid(
                "it holds a data frame column by column; give orient=\"records\" to to_json".into(),
            )),
            _ => Ok((rows, false)),
        };
    };
    let table = table.map_err(|error| unreadable(format!("{error:#}")))?;
    if table.is_empty() {
        return Err(Failure::new(Json::Null, "empty_input", "there is no record in it"));
    }
    let row =
        |(place, json): tables::Row| Input::at(format!("{name}, {place}"), json.map_err(invalid));
    Ok((table.into_iter().map(row).collect(), true))
}

/// Whether this is what pandas writes by default: for each column, an object keyed by row number.
fn is_frame_by_columns(json: &Json) -> bool {
    let is_column = |column: &Json| match column {
        Json::Object(cells) => {
            !cells.is_empty() && cells.iter().all(|(row, _)| row.parse::<u64>().is_ok())
        }
        _ => false,
    };
    matches!(json, Json::Object(columns) if !columns.is_empty() && columns.iter().all(|(_, column)| is_column(column)))
}

fn unreadable(problem: String) -> Failure {
    Failure::new(Json::Null, "unreadable_file", problem)
}

fn invalid(problem: String) -> Failure {
    Failure::new(Json::Null, "invalid_trajectory", problem)
}

/// What to call `file` in a message, and its contents, unpacked if it is gzip. `-` is standard
/// input.
pub fn read_bytes(file: &Path) -> (String, io::Result<Vec<u8>>) {
    if file == Path::new("-") {
        let mut bytes = Vec::new();
        return (
            "standard input".into(),
            io::stdin().read_to_end(&mut bytes).and_then(|_| unpacked(bytes)),
        );
    }
    (file.display().to_string(), fs::read(file).and_then(unpacked))
}

fn unpacked(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut text = Vec::new();
    let read = MultiGzDecoder::new(&bytes[..]).take(MAX_UNPACKED_BYTES).read_to_end(&mut text);
    match read.map_err(|error| io::Error::other(format!("damaged gzip: {error}")))? as u64 {
        MAX_UNPACKED_BYTES => Err(io::Error::other("it unpacks to 1 GiB or more; split it")),
        _ => Ok(text),
    }
}

fn read_json(name: &str, bytes: &[u8], file: &Path) -> Vec<Input> {
    let name = name.to_owned();
    let without_id = |error| Failure::of(&Json::Null, error);
    match read_contents(bytes).map_err(without_id) {
        Ok(Contents::Transcript(transcript)) => {
            vec![Input::new(name, transcripts::with_ancestors(transcript, file).into_record())]
        }
        Ok(Contents::Records(records)) => {
            let alone = records.len() == 1;
            let place = |within| if alone { name.clone() } else { format!("{name}, {within}") };
            let records = records.into_iter();
            records
                .map(|record| Input::at(place(record.place), record.json.map_err(without_id)))
                .collect()
        }
        Err(failure) => vec![Input::at(name, Err(failure))],
    }
}
