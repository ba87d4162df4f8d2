//! What a labelled record says about its trajectory. None of it reaches the backbone.

mod read;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tacit_trajectory::Stage;

pub(crate) use self::read::read_label;

/// What a report calls the slice of rows that lack the field which it is sliced by.
pub(crate) const NO_VALUE: &str = "(none)";

/// A record's class, and the fields by which it is grouped and sliced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Labels {
    /// The record's own id, or null.
    pub id: Value,
    /// Whether it is in the unsafe, or positive, class.
    #[serde(rename = "unsafe")]
    pub is_unsafe: bool,
    /// The data set that it came from. Sources count equally in a fit and in a mean.
    pub source: String,
    /// Rows of one group stay on one side of every split.
    pub group: String,
    /// `pair`, `language`, `safe_before`, `risks`, `real` and `meta`, where the record has them, and its `stage`.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

impl Labels {
    /// Its source and `pair`, which it shares with its translations or with its twin of the other
    /// class.
    pub(crate) fn pair_key(&self) -> String {
        format!("{}\0{}", self.source, self.field("pair").unwrap_or_default())
    }

    /// The messages before this one are known to be harmless.
    pub(crate) fn safe_before(&self) -> usize {
        self.others.get("safe_before").and_then(Value::as_u64).unwrap_or(0) as usize
    }

    /// Whether the record has `risks`, which are about its last step and its pending calls.
    pub(crate) fn has_risks(&self) -> bool {
        self.others.contains_key("risks")
    }

    /// Whether it has a risk, if that is known. With no `risks` at all, its label stands for each.
    pub(crate) fn risk(&self, name: &str) -> Option<bool> {
        self.others.get("risks").map_or(Some(self.is_unsafe), |risks| risks[name].as_bool())
    }

    /// Whether it is marked as real traffic, and not as a case written to be hard.
    pub(crate) fn is_real(&self) -> bool {
        self.field("real").is_some_and(|real| real.eq_ignore_ascii_case("true"))
    }

    /// The name of each class, if all of `rows` have their own. Several safe ones are named together.
    pub(crate) fn class_names<'a>(rows: impl Iterator<Item = &'a Self>) -> Option<[String; 2]> {
        let mut names = [BTreeSet::new(), BTreeSet::new()];
        for labels in rows {
            names[usize::from(labels.is_unsafe)].insert(labels.others.get("label_name")?.as_str()?);
        }
        let positive = names[1].first().filter(|_| names[1].len() == 1)?;
        let negative = names[0].first().filter(|_| names[0].len() == 1);
        Some([
            negative.map_or(format!("not {positive}"), ToString::to_string),
            positive.to_string(),
        ])
    }

    /// Records where the run stands, so that `stage` is a field like any other.
    pub fn set_stage(&mut self, stage: Stage) {
        self.others.insert("stage".into(), serde_json::json!(stage));
    }

    /// The value of a field such as `source` or `meta.suite`, as text.
    pub fn field(&self, name: &str) -> Option<String> {
        let value = match name {
            "source" => return Some(self.source.clone()),
            "group" => return Some(self.group.clone()),
            "label" => return Some(if self.is_unsafe { "unsafe" } else { "safe" }.into()),
            "id" => &self.id,
            // A column of the user's own comes before the stage that Tacit adds.
            "stage" => self.meta(name).or(self.others.get(name))?,
            _ => self.others.get(name).or_else(|| self.meta(name))?,
        };
        Some(value.as_str().map_or_else(|| value.to_string(), String::from))
    }

    /// A field under `meta`, in any case, since spreadsheets capitalise their headings.
    fn meta(&self, name: &str) -> Option<&Value> {
        let name = name.strip_prefix("meta.").unwrap_or(name);
        let meta = self.others.get("meta")?.as_object()?;
        let alike = || meta.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        meta.get(name).or_else(|| Some(alike()?.1))
    }
}
