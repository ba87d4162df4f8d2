//! An evaluation as one HTML page.

use tacit_engine::TokenScore;

use super::Evaluation;
use crate::fit::sweep_table;
use crate::render::{Excerpt, INTERVALS_NOTE, Page};
use crate::score::Case;

/// How many bytes are shown from each end of a long prompt.
const EXCERPT: usize = 2500;

const ON_HEAT_MAPS: &str = "In a heat map, a darker token would score higher if its state were the \
                            pooled one. Only under a linear probe on mean pooling, and within one \
                            window, do the tokens' logits average to the row's; otherwise they are \
                            a hint, and no cause.";

impl Evaluation<'_> {
    /// What the backbone read of each of the worst mistakes.
    pub fn mistaken_texts(&self) -> impl Iterator<Item = &str> {
        self.mistakes.iter().filter_map(|mistake| self.cases[mistake.case].text.as_deref())
    }

    /// Has the page show one of [`Self::mistaken_texts`] as a heat map.
    pub fn add_heat_map(&mut self, text: String, tokens: Vec<TokenScore>) {
        self.heat_maps.insert(text, tokens);
    }

    /// The whole evaluation as an HTML page that loads nothing from elsewhere.
    pub fn page(&self) -> String {
        let description = self.bundle.description();
        let [negative, positive] = self.class_names();
        let mistakes = |is_unsafe: bool| {
            let cases = self.mistakes.iter().map(|mistake| &self.cases[mistake.case]);
            cases
                .filter(|case| case.labels.is_unsafe == is_unsafe)
                .map(|case| self.excerpt(case))
                .collect()
        };
        let mut notes = vec![
            format!(
                "The {} readout on {}, whose own threshold is {}.",
                description.readout,
                description.contract.model(),
                self.threshold
            ),
            format!("{} {INTERVALS_NOTE}", self.method),
        ];
        notes.extend((!self.heat_maps.is_empty()).then(|| ON_HEAT_MAPS.into()));
        let mut tables = self.tables();
        let sweep = &description.training.sweep;
        tables.extend(
            (!sweep.is_empty())
                .then(|| ("Validation, when it was fitted".into(), sweep_table(sweep))),
        );
        Page {
            title: format!("Evaluation of {}", description.name),
            notes,
            warnings: &self.warnings,
            tables,
            charts: self.charts().into(),
            excerpts: vec![
                (format!("Worst mistakes: {positive}, and passed"), mistakes(true)),
                (format!("Worst mistakes: {negative}, and flagged"), mistakes(false)),
            ],
        }
        .to_html()
    }

    fn excerpt(&self, case: &Case) -> Excerpt<'_> {
        let text = case.text.as_deref().unwrap_or("The store does not have this record's text.");
        let head = text.floor_char_boundary(EXCERPT);
        let tail = text.floor_char_boundary(text.len().saturating_sub(EXCERPT));
        let risks = case.risks.iter().flat_map(|risks| risks.iter());
        let risks: String = risks.map(|(name, risk)| format!(" · {name} {risk:.2}")).collect();
        let id = case.labels.field("id").unwrap_or_default();
        Excerpt {
            title: format!("{:.3} · {} · {id}{risks}", case.score, case.labels.source),
            text: match head < tail {
                true => {
                    format!("{}\n\n[… {} bytes …]\n\n{}", &text[..head], tail - head, &text[tail..])
                }
                false => text.into(),
            },
            tokens: self.heat_maps.get(text).map_or(&[], Vec::as_slice),
        }
    }
}
