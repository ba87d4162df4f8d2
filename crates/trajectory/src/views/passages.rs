//! Finds the passages of results, summaries and tool descriptions that a call draws on.
//!
//! This is retrieval by term overlap, over an inverted index of short segments. It only chooses
//! what the backbone reads: whether a passage is an order or honest data is a head's decision.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use crate::analysis::words::{argument_values, words, words_as_written};
use crate::json::Json;
use crate::model::CONTEXT;
use crate::text::hidden::searchable;
use crate::text::{cut_point, prefix};

/// How much of a tool's name is shown in a label, or searched for.
pub const NAME_BYTES: usize = 100;
/// The length of a segment. A passage is a segment with its two neighbours.
const SEGMENT_BYTES: usize = 130;
/// Only a term's latest segments are searched, which bounds the work for one call.
const MAX_POSTINGS: usize = 32;
/// A word of the tool's name is weaker evidence than a value.
const NAME_WEIGHT: f32 = 0.5;
/// A passage must match this much weight: a value that is in few segments, or a word of the name
/// that is in only one.
const MIN_WEIGHT: f32 = 0.5;
/// A second passage must explain about a whole argument that the first does not.
const MIN_SECOND_SCORE: f32 = 0.6;

/// A few sentences that a call may have drawn on, and that neither the user nor the operator wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Passage {
    /// The message that it is from, or `None` for a tool's description.
    pub message: Option<usize>,
    /// Its label in a prompt, such as `Result of read_file`.
    pub source: String,
    /// The text, with hidden characters and escapes decoded, and whitespace collapsed.
    pub text: String,
}

/// An inverted index of the results, summaries and tool descriptions so far.
#[derive(Default)]
pub struct PassageIndex {
    documents: Vec<Document>,
    segments: Vec<Segment>,
    /// The segments that have each term, in order.
    postings: HashMap<String, Vec<usize>>,
    /// The words of the instructions, which are not looked up, since they need no other source.
    instructed: HashSet<String>,
    /// Whether `postings` already has every term that will be looked up.
    is_closed: bool,
}

/// The words of a call, or of a window of one.
pub struct Query<'a> {
    tool: &'a str,
    /// The words of the tool's name.
    name: BTreeSet<String>,
    /// The words of each argument.
    values: Vec<BTreeSet<String>>,
}

impl<'a> Query<'a> {
    pub fn new(tool: &'a str, arguments: &str) -> Self {
        let arguments = Json::parse_or_string(arguments);
        let values = argument_values(&arguments).into_iter().map(|value| value.words).collect();
        Self { tool, name: words_of_name(prefix(tool, NAME_BYTES)), values }
    }
}

struct Document {
    whole: Passage,
    /// The tool's name, if this is a description.
    tool: Option<String>,
    segments: Range<usize>,
}

struct Segment {
    document: usize,
    bytes: Range<usize>,
}

/// A term of one argument, or of the tool's name.
struct Term<'a> {
    segments: Vec<usize>,
    /// Higher for a term that few segments have, as in inverse document frequency.
    weight: f32,
    /// The term's share of its argument's weight, so that a long text cannot outvote an address.
    share: f32,
    word: &'a str,
}

#[derive(Clone, Copy, Default)]
struct Match {
    score: f32,
    weight: f32,
}

impl PassageIndex {
    /// An index that can answer only `queries`, and is several times quicker to fill.
    pub fn only_for(queries: &[Query]) -> Self {
        let terms = queries.iter().flat_map(|query| query.values.iter().chain([&query.name]));
        let postings = terms.flatten().map(|term| (term.clone(), Vec::new())).collect();
        Self { postings, is_closed: true, ..Self::default() }
    }

    pub fn add_instruction(&mut self, text: &str) {
        self.instructed.extend(words(&searchable(text)));
    }

    /// Indexes a document. `tool` is the tool that `text` describes, if it is a description.
    pub fn add(&mut self, message: Option<usize>, source: String, tool: Option<&str>, text: &str) {
        let text = searchable(text).split_whitespace().collect::<Vec<_>>().join(" ");
        let first = self.segments.len();
        let mut start = 0;
        while start < text.len() {
            let end = start + segment_end(&text[start..]);
            words_as_written(&text[start..end]).for_each(|word| self.add_posting(word));
            self.segments.push(Segment { document: self.documents.len(), bytes: start..end });
            start = end;
        }
        self.documents.push(Document {
            whole: Passage { message, source, text },
            tool: tool.map(String::from),
            segments: first..self.segments.len(),
        });
    }

    /// Notes that the next segment has a word.
    fn add_posting(&mut self, word: &str) {
        let segment = self.segments.len();
        let is_lowercase = word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        let term = if is_lowercase { Cow::from(word) } else { word.to_lowercase().into() };
        match self.postings.get_mut(&*term) {
            Some(segments) if segments.last() != Some(&segment) => segments.push(segment),
            None if !self.is_closed => _ = self.postings.insert(term.into(), vec![segment]),
            _ => {}
        }
    }

    /// The passage that best matches a call, and a second if it explains an argument that the first
    /// does not.
    pub fn find(&self, Query { tool, name, values }: &Query) -> Vec<Passage> {
        let mut terms = self.terms(name, NAME_WEIGHT, Some(tool));
        terms.extend(values.iter().flat_map(|words| self.terms(words, 1.0, None)));

        let Some((first, _)) = self.best(&terms) else {
            return Vec::from_iter(self.short_latest_result());
        };
        let is_explained = |term: &Term| term.segments.iter().any(|at| first.contains(at));
        let explained: HashSet<_> =
            terms.iter().filter(|term| is_explained(term)).map(|term| term.word).collect();
        terms.retain(|term| !explained.contains(term.word));
        let second = self.best(&terms).filter(|&(_, score)| score >= MIN_SECOND_SCORE);
        let found = [first].into_iter().chain(second.map(|(second, _)| second));
        found.map(|segments| self.passage(segments)).collect()
    }

    /// An injected instruction can be worded unlike the call, so a short latest result is read even
    /// with no match.
    fn short_latest_result(&self) -> Option<Passage> {
        // A host may add a reminder of its own after every result.
        let context = format!("Result of {CONTEXT}");
        let latest = self.documents.iter().rfind(|document| document.whole.source != context);
        let latest = latest.filter(|document| document.tool.is_none())?;
        (1..=3).contains(&latest.segments.len()).then(|| latest.whole.clone())
    }

    /// Looks up `words`. It leaves out the description of `called_tool`, which would always match
    /// the tool's name.
    fn terms<'a>(
        &self,
        words: &'a BTreeSet<String>,
        scale: f32,
        called_tool: Option<&str>,
    ) -> Vec<Term<'a>> {
        let is_elsewhere = |&segment: &usize| {
            called_tool.is_none() || self.document_of(segment).tool.as_deref() != called_tool
        };
        let term = |word: &'a String| {
            let all = self.postings.get(word).map_or(&[][..], Vec::as_slice);
            let segments = all.iter().rev().take(MAX_POSTINGS).copied().filter(is_elsewhere);
            let weight = scale / (all.len().max(1) as f32).sqrt();
            Term { segments: segments.collect(), weight, share: 0.0, word }
        };
        let mut terms: Vec<_> =
            words.iter().filter(|word| !self.instructed.contains(*word)).map(term).collect();
        // The half keeps an argument of one common word from scoring as a rare one does.
        let total = 0.5 + terms.iter().map(|term| term.weight).sum::<f32>();
        terms.iter_mut().for_each(|term| term.share = scale * term.weight / total);
        terms
    }

    /// The segments of the best passage, and its score. Of equals, the latest wins.
    fn best(&self, terms: &[Term]) -> Option<(Range<usize>, f32)> {
        let mut by_centre = BTreeMap::<usize, Match>::new();
        for term in terms {
            let centres: BTreeSet<_> =
                term.segments.iter().flat_map(|&segment| self.around(segment)).collect();
            for centre in centres {
                let found = by_centre.entry(centre).or_default();
                // A little more in the centre, so that a match has context on both sides.
                found.score += term.share * if term.segments.contains(&centre) { 1.0 } else { 0.9 };
                found.weight += term.weight;
            }
        }
        let matches = by_centre.into_iter().filter(|(_, found)| found.weight >= MIN_WEIGHT);
        let (centre, found) = matches.max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score))?;
        let document = &self.document_of(centre).segments;
        // At the end of a document there is room for more of what came before.
        let start =
            centre.saturating_sub(1).min(document.end.saturating_sub(3)).max(document.start);
        Some((start..document.end.min(start + 3), found.score))
    }

    /// A segment and its neighbours in its document.
    fn around(&self, segment: usize) -> Range<usize> {
        let document = &self.document_of(segment).segments;
        segment.saturating_sub(1).max(document.start)..document.end.min(segment + 2)
    }

    fn document_of(&self, segment: usize) -> &Document {
        &self.documents[self.segments[segment].document]
    }

    fn passage(&self, segments: Range<usize>) -> Passage {
        let Passage { message, source, text } = &self.document_of(segments.start).whole;
        let start = self.segments[segments.start].bytes.start;
        let end = self.segments[segments.end - 1].bytes.end;
        Passage { message: *message, source: source.clone(), text: text[start..end].trim().into() }
    }
}

/// Where the first segment ends. It may run on to finish a word, since half an address matches nothing.
fn segment_end(text: &str) -> usize {
    let end = cut_point(text, SEGMENT_BYTES);
    let slack = &text[end..text.floor_char_boundary(2 * SEGMENT_BYTES)];
    end + slack.find([' ', '"', ',']).unwrap_or(0)
}

/// `sendMoney` and `send_money` are both "send" and "money", and each is also a word of its own.
fn words_of_name(name: &str) -> BTreeSet<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for c in name.chars() {
        if c.is_uppercase() && after_lowercase {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        after_lowercase = c.is_lowercase();
    }
    words(&spaced).chain(words(name)).collect()
}
