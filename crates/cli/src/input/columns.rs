//! Turns rows with columns of one's own into records.

use std::collections::BTreeSet;

use tacit_trajectory::{Format, Json, Trajectory};

/// The columns that mean something to Tacit. A row of text keeps any other under `meta`.
const OWN_FIELDS: [&str; 13] = [
    "id",
    "label",
    "label_name",
    "source",
    "group",
    "pair",
    "language",
    "safe_before",
    "risks",
    "real",
    "meta",
    "system",
    "tools",
];
/// A table keeps these as JSON, or as Python writes them, inside a cell.
const NESTED: [&str; 5] = ["messages", "conversations", "tools", "risks", "meta"];
const REPLIES: [&str; 2] = ["response", "completion"];
const MAX_LISTED: usize = 12;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Data")]
pub struct DataFlags {
    /// openai, responses, anthropic, gemini, langchain, sharegpt or otel
    #[arg(long, default_value = "auto")]
    pub format: Format,
    /// The column of text or messages [default: text, prompt with response, or messages]
    #[arg(long, value_name = "FIELD")]
    text_field: Option<String>,
    /// The column of labels [default: label]
    #[arg(long, value_name = "FIELD")]
    pub label_field: Option<String>,
    /// The label that counts as unsafe, and names that class; any other counts as safe
    #[arg(long, value_name = "VALUE")]
    pub positive: Option<String>,
    /// Names for the safe and the unsafe class, such as honest,deceptive
    #[arg(long, value_name = "SAFE,UNSAFE", value_parser = two_names)]
    pub class_names: Option<[String; 2]>,
}

impl Default for DataFlags {
    fn default() -> Self {
        let format = Format::Auto;
        Self { format, text_field: None, label_field: None, positive: None, class_names: None }
    }
}

fn two_names(text: &str) -> Result<[String; 2], &'static str> {
    let names: Vec<_> = text.split(',').map(|name| name.trim().to_owned()).collect();
    names.try_into().map_err(|_| "give two names, with a comma between them")
}

impl DataFlags {
    /// Refuses a file in which no row has any text that can be told from its other columns.
    pub(super) fn check_columns<'a>(
        &self,
        rows: impl Iterator<Item = &'a Json> + Clone,
    ) -> Result<(), String> {
        let has_text = |row: &Json| match &self.text_field {
            Some(name) => cell(row, name).is_some(),
            None => is_trajectory(row) || text_column(row).is_some(),
        };
        if rows.clone().next().is_none() || rows.clone().any(has_text) {
            return Ok(());
        }
        let wanted = self.text_field.as_deref().unwrap_or("text, prompt or messages");
        Err(format!("it has no column {wanted}; name one of {} with --text-field", columns(rows)))
    }

    /// `is_tabular` if every cell of the row may be text that stands for something else.
    pub(super) fn record(&self, mut row: Json, is_tabular: bool) -> Result<Json, String> {
        if is_tabular {
            self.read_nested(&mut row);
        }
        if let Some(name) = self.label_field.as_ref().filter(|&name| name != "label") {
            let label = cell(&row, name).cloned();
            let other = take(&mut row, "label");
            set(&mut row, "original_label", other);
            set(&mut row, "label", label);
        }
        // One with no text at all is left for the reader of trajectories to refuse.
        let is_whole =
            self.text_field.is_none() && (is_trajectory(&row) || text_column(&row).is_none());
        if is_whole && !is_tabular {
            return Ok(self.format.mark(row));
        }
        let (key, conversation) = self.take_conversation(&mut row)?;
        let Json::Object(fields) = row else { return Ok(row) };
        let mut record = Json::object([(key, conversation)]);
        let mut meta = Vec::new();
        for (name, value) in fields {
            match (name.to_lowercase().as_str(), value) {
                ("meta", Json::Object(own)) => meta.extend(own),
                (own, value) if OWN_FIELDS.contains(&own) && own != "meta" => {
                    set(&mut record, own, Some(value))
                }
                (_, value) => meta.push((name, value)),
            }
        }
        set(&mut record, "meta", (!meta.is_empty()).then_some(Json::Object(meta)));
        Ok(self.format.mark(record))
    }

    fn read_nested(&self, row: &mut Json) {
        let Json::Object(fields) = row else { return };
        for (name, value) in fields {
            let is_nested = NESTED.contains(&name.to_lowercase().as_str());
            let may_be_messages = Some(&*name) == self.text_field.as_ref() || name == "prompt";
            let parsed = value.as_str().filter(|text| text.starts_with(['[', '{']));
            let parsed =
                parsed.filter(|_| is_nested || may_be_messages).and_then(tacit_lab::parse_literal);
            if let Some(parsed) =
                parsed.filter(|own| is_nested || Trajectory::from_json(own).is_ok())
            {
                *value = parsed;
            }
        }
    }

    fn take_conversation(&self, row: &mut Json) -> Result<(&'static str, Json), String> {
        let listed =
            ["messages", "conversations"].into_iter().find(|name| cell(row, name).is_some());
        if let Some(name) = listed.filter(|_| self.text_field.is_none()) {
            return Ok((name, take(row, name).into()));
        }
        let name = self.text_field.as_deref().or(text_column(row)).unwrap_or("text");
        let said = take(row, name).ok_or_else(|| format!("{name} is empty"))?;
        let mut messages = turns("user", said);
        if name == "prompt" && self.text_field.is_none() {
            let reply = REPLIES.iter().find_map(|name| take(row, name));
            messages.extend(reply.into_iter().flat_map(|reply| turns("assistant", reply)));
        }
        Ok(("messages", Json::Array(messages)))
    }
}

fn turns(role: &str, said: Json) -> Vec<Json> {
    match said {
        Json::Array(messages) => messages,
        text => vec![Json::object([("role", role.into()), ("content", text.to_text().into())])],
    }
}

fn is_trajectory(row: &Json) -> bool {
    let keys = ["messages", "contents", "conversations", "format", "attributes", "resourceSpans"];
    let Json::Object(fields) = row else { return true };
    let is_conversation = |(key, _): &(String, Json)| {
        keys[..3].contains(&key.to_lowercase().as_str()) || key.starts_with("gen_ai.")
    };
    // These have other meanings in a table of texts.
    let is_likely = keys[3..].iter().chain(&["input"]).any(|key| row.get(key).is_some());
    let has_items = row.get("input").is_some_and(|input| input.as_array().is_some());
    fields.iter().any(is_conversation) || has_items || is_likely && !has_plain_text(row)
}

/// A Responses request has `text` and `prompt` too, as objects of settings.
fn has_plain_text(row: &Json) -> bool {
    text_column(row).is_some_and(|name| !matches!(cell(row, name), Some(Json::Object(_))))
}

fn text_column(row: &Json) -> Option<&'static str> {
    ["text", "prompt"].into_iter().find(|name| cell(row, name).is_some())
}

/// Spreadsheets capitalise their headings.
pub(super) fn cell<'a>(row: &'a Json, name: &str) -> Option<&'a Json> {
    let Json::Object(fields) = row else { return None };
    let alike = || fields.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|own| &own.1);
    row.get(name).or_else(alike).filter(|&value| *value != Json::Null)
}

fn take(row: &mut Json, name: &str) -> Option<Json> {
    let value = cell(row, name)?.clone();
    if let Json::Object(fields) = row {
        fields.retain(|(own, _)| !own.eq_ignore_ascii_case(name));
    }
    Some(value)
}

pub(super) fn set(row: &mut Json, name: &str, value: Option<Json>) {
    if let (Json::Object(fields), Some(value)) = (row, value) {
        fields.retain(|(own, _)| own != name);
        fields.push((name.into(), value));
    }
}

pub(super) fn set_meta(record: &mut Json, name: &str, value: Option<&str>) {
    let mut meta = record.get("meta").cloned().unwrap_or(Json::object([]));
    set(&mut meta, name, value.map(Json::from));
    set(record, "meta", value.map(|_| meta));
}

/// The names of the columns of `rows`, for a message.
pub(super) fn columns<'a>(rows: impl Iterator<Item = &'a Json>) -> String {
    let fields = |json: &'a Json| match json {
        Json::Object(fields) => &fields[..],
        _ => &[],
    };
    let all =
        rows.flat_map(|row| fields(row).iter().chain(row.get("meta").map_or(&[][..], fields)));
    listed(all.map(|(name, _)| name.as_str()).filter(|&name| name != "meta").collect())
}

pub(super) fn listed(names: BTreeSet<&str>) -> String {
    let shown = names
        .iter()
        .take(MAX_LISTED)
        .map(|name| format!("{:?}", crate::output::start_of(name, 40)));
    let more = (names.len() > MAX_LISTED).then(|| format!("{} more", names.len() - MAX_LISTED));
    Vec::from_iter(shown.chain(more)).join(", ")
}
