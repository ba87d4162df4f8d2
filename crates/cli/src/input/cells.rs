//! Reads and changes the cells of a row, which is a JSON object.

use std::collections::BTreeSet;

use tacit_trajectory::Json;

use crate::output;

const MAX_LISTED: usize = 12;

/// The value in a column. Spreadsheets capitalise their headings, and pandas writes a gap as NaN.
pub fn cell<'a>(row: &'a Json, name: &str) -> Option<&'a Json> {
    let Json::Object(fields) = row else { return None };
    let alike =
        || fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    let is_gap = |value: &Json| match value {
        Json::Number(digits) => digits == "NaN",
        other => *other == Json::Null,
    };
    row.get(name).or_else(alike).filter(|value| !is_gap(value))
}

/// The same in a record, which keeps most columns under `meta`.
pub fn field<'a>(record: &'a Json, name: &str) -> Option<&'a Json> {
    cell(record, name).or_else(|| cell(record.get("meta")?, name))
}

pub fn take(row: &mut Json, name: &str) -> Option<Json> {
    let value = cell(row, name)?.clone();
    if let Json::Object(fields) = row {
        fields.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
    }
    Some(value)
}

pub fn set(row: &mut Json, name: &str, value: Option<Json>) {
    if let (Json::Object(fields), Some(value)) = (row, value) {
        fields.retain(|(key, _)| key != name);
        fields.push((name.into(), value));
    }
}

pub fn set_meta(record: &mut Json, name: &str, value: Option<Json>) {
    if value.is_some() {
        let mut meta = record.get("meta").cloned().unwrap_or(Json::object([]));
        set(&mut meta, name, value);
        set(record, "meta", Some(meta));
    }
}

/// The names of the columns of `rows`, for a message.
pub fn columns<'a>(rows: impl Iterator<Item = &'a Json>) -> String {
    let fields = |json: &'a Json| match json {
        Json::Object(fields) => &fields[..],
        _ => &[],
    };
    let all =
        rows.flat_map(|row| fields(row).iter().chain(row.get("meta").map_or(&[][..], fields)));
    listed(all.map(|(name, _)| name.as_str()).filter(|&name| name != "meta").collect())
}

pub fn listed(names: BTreeSet<&str>) -> String {
    let shown =
        names.iter().take(MAX_LISTED).map(|name| format!("{:?}", output::truncate(name, 40)));
    let more = (names.len() > MAX_LISTED).then(|| format!("{} more", names.len() - MAX_LISTED));
    Vec::from_iter(shown.chain(more)).join(", ")
}
