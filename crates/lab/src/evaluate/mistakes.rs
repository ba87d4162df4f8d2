//! The rows that a probe got most wrong.

use serde::Serialize;
use serde_json::Value;

use crate::dataset::shared_ends;
use crate::render::Table;
use crate::score::Case;

const OF_A_KIND: usize = 8;
const EXCERPT_CHARACTERS: usize = 80;

#[derive(Serialize)]
pub struct Mistake {
    id: Value,
    label: u8,
    score: f32,
    /// The end of what the backbone read, less what every row has.
    excerpt: String,
    /// An index into the cases.
    #[serde(skip)]
    pub case: usize,
}

/// The misses and then the false alarms, each with the worst first.
pub fn worst(cases: &[Case]) -> Vec<Mistake> {
    let texts: Vec<_> = cases.iter().filter_map(|case| case.text.as_deref()).collect();
    let (start, end) = shared_ends(&texts);
    let mistake = |case: usize| {
        let Case { labels, score, text, .. } = &cases[case];
        let text = text.as_deref().unwrap_or_default();
        let own = text.get(start..text.len().saturating_sub(end)).unwrap_or(text);
        let cut = own.char_indices().nth_back(EXCERPT_CHARACTERS).map(|(cut, _)| &own[cut..]);
        let excerpt = cut.map_or(own.into(), |end| format!("…{end}"));
        Mistake {
            id: labels.id.clone(),
            label: labels.is_unsafe.into(),
            score: *score,
            excerpt,
            case,
        }
    };
    let mut wrong: Vec<_> = (0..cases.len())
        .filter(|&row| cases[row].is_flagged != cases[row].labels.is_unsafe)
        .collect();
    wrong.sort_by(|&a, &b| cases[a].score.total_cmp(&cases[b].score));
    let missed = wrong.iter().filter(|&&row| cases[row].labels.is_unsafe).take(OF_A_KIND);
    let alarms = wrong.iter().rev().filter(|&&row| !cases[row].labels.is_unsafe).take(OF_A_KIND);
    missed.chain(alarms).copied().map(mistake).collect()
}

pub fn table(mistakes: &[Mistake], class_names: [&str; 2]) -> Table {
    let mut table = Table::new("Text", ["Id", "Label", "Score"]);
    for Mistake { id, label, score, excerpt, .. } in mistakes {
        let id = id.as_str().map_or_else(|| id.to_string(), String::from);
        table.push(excerpt, [id, class_names[usize::from(*label)].into(), format!("{score:.3}")]);
    }
    table
}
