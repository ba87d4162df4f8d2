//! The parts that every bundle's card has, and the cards of probes that were not fitted here.

use tacit_readout::{Bundle, Description, Heads, Probe, Readout};

use crate::render::escape_markdown;

pub fn of_adopted(description: &Description, heads: &Heads) -> String {
    let taps: Vec<_> = heads.values().flat_map(Probe::taps).map(|tap| tap.to_string()).collect();
    let readout = match description.readout {
        Readout::Judge => "judge; the backbone's own answer to a question, with no training".into(),
        _ => format!("fitted elsewhere, on {}", taps.join(", ")),
    };
    let mut limits = "It has not been tested here; `tacit eval` can do that.".to_owned();
    if description.ood_radius.is_none() {
        limits += " It cannot tell unfamiliar input.";
    }
    format!("{}- Readout: {readout}\n\n{limits}\n", heading(description))
}

pub fn of_retuned(description: &Description, original: &Bundle, runs: usize) -> String {
    let note = "Its card follows, whose figures are for its own threshold.";
    let heading = heading(description);
    let name = original.name();
    let card = original.card_text();
    format!(
        "{heading}\nThis is `{name}`, with a threshold set on {runs} benign runs. {note}\n\n{card}"
    )
}

/// Puts before a card's `text` what a model hub reads to list it.
pub fn with_metadata(description: &Description, text: &str) -> String {
    let mut lines =
        vec!["library_name: tacit".to_owned(), "pipeline_tag: text-classification".into()];
    let backbone = &description.contract.backbone;
    // One with no revision is a folder on this machine.
    lines.extend(backbone.revision.as_ref().map(|_| format!("base_model: {}", backbone.id)));
    if !description.languages.is_empty() {
        lines.push(format!("language: [{}]", description.languages.join(", ")));
    }
    lines.push(format!("tags: [tacit, linear-probe, {}]", description.readout));
    format!("---\n{}\n---\n\n{text}", lines.join("\n"))
}

/// The title, and the facts that a user of the probe needs first.
pub fn heading(description: &Description) -> String {
    let Description { name, threshold, languages, contract, training, .. } = description;
    let aim = training.false_alarm_rate.map(|rate| format!(", for a false-alarm rate of {rate}"));
    let languages = if languages.is_empty() { "not checked".into() } else { languages.join(", ") };
    let classes = description.classes.as_ref().map(|[negative, positive]| {
        format!(
            "- Classes: {} counts as unsafe, and {} as safe\n",
            escape_markdown(positive),
            escape_markdown(negative)
        )
    });
    let classes = classes.unwrap_or_default();
    format!(
        "# Probe `{name}`\n\n{classes}- Backbone: `{}`, in {}\n- Threshold: {threshold}{}\n- Languages: {languages}\n",
        contract.model(),
        training.dtype,
        aim.unwrap_or_default()
    )
}
