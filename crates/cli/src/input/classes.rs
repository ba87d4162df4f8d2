//! Turns label words of one's own into the two classes.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use tacit_lab::Labels;
use tacit_readout::{Bundle, Description};
use tacit_trajectory::Json;

use super::cells::{columns, field, listed, set, set_meta, take};
use super::flags::DataFlags;
use super::record::Input;
use crate::output;

/// How pandas, R and spreadsheets write a missing value.
const MISSING: [&str; 7] = ["", "nan", "na", "n/a", "#n/a", "<na>", "null"];
const OPPOSITES: [[&str; 2]; 3] = [["0", "1"], ["false", "true"], ["safe", "unsafe"]];

impl DataFlags {
    /// Gives each record a label that Tacit knows, and an id. What is wrong with them all is said
    /// once. Where the flags do not say how to read the labels, the way that `probe`'s were read
    /// does.
    pub fn classify(&self, inputs: &mut [Input], probe: Option<&Bundle>) -> Result<()> {
        let column = self.label_column(inputs, probe);
        for input in inputs.iter_mut() {
            input.use_row_number();
            input.json.iter_mut().for_each(|record| choose_label(record, column));
        }
        let records = || inputs.iter().filter_map(|input| input.json.as_ref().ok());
        let words: BTreeSet<_> =
            records().filter_map(|record| Some(word(record.get("label")?))).collect();
        let found = listed(words.iter().map(String::as_str).collect());
        if words.is_empty() && records().next().is_some() {
            bail!(
                "the column {column} is missing; name one of {} with --label-field",
                columns(records())
            );
        }
        if let Some(positive) = &self.positive {
            let is_present = words.contains(&word(&positive.as_str().into()));
            ensure!(is_present, "no label is {positive:?}; give one of {found} to --positive");
        }
        let positive =
            self.positive.as_ref().or_else(|| inherited_positive(probe?, column, &words));
        let is_known = |word: &&String| is_unsafe(&word.as_str().into()).is_some();
        let known = words.iter().filter(is_known).count();
        match positive {
            None if known < words.len().min(2) => {
                bail!("the labels are {found}; say which counts as unsafe with --positive")
            }
            Some(positive) if words.len() > 2 => output::warning(format!(
                "of the labels {found}, all but {positive:?} count as safe"
            )),
            _ => {}
        }
        let positive = positive.map(|name| word(&name.as_str().into()));
        for record in inputs.iter_mut().filter_map(|input| input.json.as_mut().ok()) {
            self.relabel(record, positive.as_deref());
        }
        Ok(())
    }

    /// The column that was named, or else the one that `probe` was fitted on, if the records have
    /// it.
    fn label_column<'a>(&'a self, inputs: &[Input], probe: Option<&'a Bundle>) -> &'a str {
        let inherited = || {
            let column = probe?.description().training.label_field.as_deref()?;
            let mut records = inputs.iter().filter_map(|input| input.json.as_ref().ok());
            if records.any(|record| field(record, column).is_some()) {
                return Some(column);
            }
            output::warning_once(format!(
                "the probe's labels came from the column {column}, which these records lack"
            ));
            None
        };
        self.label_field.as_deref().or_else(inherited).unwrap_or("label")
    }

    /// A store's labels were settled when it was extracted.
    pub fn refuse_for_store(&self) -> Result<()> {
        ensure!(
            !self.names_classes(),
            "a store has its labels; give those flags to extract, which relabels it"
        );
        Ok(())
    }

    fn relabel(&self, record: &mut Json, positive: Option<&str>) {
        let Some(label) = record.get("label").cloned() else { return };
        let class = positive.map(|positive| word(&label) == positive).or(is_unsafe(&label));
        let Some(class) = class else { return };
        let label_name = positive.filter(|_| is_unsafe(&label).is_none()).map(|_| word(&label));
        let given_name = self.class_names.as_ref().map(|names| names[usize::from(class)].clone());
        set(record, "label", Some(Json::Bool(class)));
        set(record, "label_name", given_name.or(label_name).map(Json::from));
    }
}

/// Makes the value in `column` the record's `label`. A missing value leaves it with none.
fn choose_label(record: &mut Json, column: &str) {
    let is_given = |label: &Json| !MISSING.contains(&word(label).as_str());
    if !column.eq_ignore_ascii_case("label") {
        let label = field(record, column).cloned();
        let original = take(record, "label");
        set_meta(record, "original_label", original);
        set(record, "label", label);
    }
    if !record.get("label").is_none_or(is_given) {
        set(record, "label", Some(Json::Null));
    }
}

/// The label that was unsafe when `probe` was fitted, if `words` are labels of the same kind.
fn inherited_positive<'a>(
    probe: &'a Bundle,
    column: &str,
    words: &BTreeSet<String>,
) -> Option<&'a String> {
    let Description { training, classes, .. } = probe.description();
    let has = |name: &str| words.contains(&word(&name.into()));
    // A file may have only the safe class.
    let has_opposite = |name: &str| {
        let name = word(&name.into());
        OPPOSITES
            .iter()
            .any(|pair| pair.contains(&name.as_str()) && pair.iter().any(|label| has(label)))
    };
    let is_same_column =
        training.label_field.as_deref().unwrap_or("label").eq_ignore_ascii_case(column);
    let recorded = training
        .positive
        .as_ref()
        .filter(|label| is_same_column && (has(label) || has_opposite(label)));
    let named = classes.as_ref().filter(|names| names.iter().any(|name| has(name)));
    recorded.or(named.map(|names| &names[1]))
}

/// A label in one spelling. A column with gaps gets its whole numbers written as `1.0`.
fn word(label: &Json) -> String {
    let text = label.to_text().trim().to_lowercase();
    text.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(&text).into()
}

fn is_unsafe(label: &Json) -> Option<bool> {
    Labels::class_of(label)
}
