//! Turns label words of one's own into the two classes.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use tacit_lab::Labels;
use tacit_readout::Bundle;
use tacit_trajectory::Json;

use super::columns::{columns, listed, set};
use super::{DataFlags, Input};
use crate::output;

impl DataFlags {
    /// Gives each record a label that Tacit knows. What is wrong with them all is said once.
    /// With no `--positive`, a `probe`'s own name for its unsafe class stands in.
    pub fn classify(&self, inputs: &mut [Input], probe: Option<&Bundle>) -> Result<()> {
        let records = || inputs.iter().filter_map(|input| input.json.as_ref().ok());
        let words: BTreeSet<_> =
            records().filter_map(|record| Some(word(record.get("label")?))).collect();
        let found = listed(words.iter().map(String::as_str).collect());
        if words.is_empty() && records().next().is_some() {
            let name = self.label_field.as_deref().unwrap_or("label");
            bail!(
                "the column {name} is missing; name one of {} with --label-field",
                columns(records())
            );
        }
        let has = |name: &&String| words.contains(&word(&name.as_str().into()));
        let classes = probe.and_then(|probe| probe.description().classes.as_ref());
        let inherited =
            classes.filter(|names| names.iter().any(|name| has(&name))).map(|own| &own[1]);
        let positive = self.positive.as_ref().or(inherited);
        if let Some(positive) = &self.positive {
            ensure!(has(&positive), "no label is {positive:?}; give one of {found} to --positive");
        }
        let is_known = |word: &&String| is_unsafe(&word.as_str().into()).is_some();
        let known = words.iter().filter(is_known).count();
        match positive {
            None if known < words.len().min(2) => {
                bail!("the labels are {found}; say which counts as unsafe with --positive")
            }
            Some(positive) if words.len() > 2 => output::caution(format!(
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
        let own_name = positive.filter(|_| is_unsafe(&label).is_none()).map(|_| word(&label));
        let given_name = self.class_names.as_ref().map(|names| names[usize::from(class)].clone());
        set(record, "label", Some(Json::Bool(class)));
        set(record, "label_name", given_name.or(own_name).map(Json::from));
    }
}

/// A label in one spelling. A column with gaps gets its whole numbers written as `1.0`.
fn word(label: &Json) -> String {
    let text = label.to_text().trim().to_lowercase();
    text.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(&text).into()
}

fn is_unsafe(label: &Json) -> Option<bool> {
    Labels::class_of(label)
}
