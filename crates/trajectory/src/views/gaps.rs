//! Tracks the content that the backbone did not read or may not understand, as a plan is made.

use std::collections::BTreeMap;

use super::check::{CoverageGap, GapCause};
use super::passages::Passage;
use crate::analysis::language::Detector;
use crate::model::{Role, Step, Warning};

/// The detail of both the warning and the gap for instructions that did not fit.
pub const TRIMMED: &str = "the system prompt and user turns are longer than the context, so later \
                           steps were judged without the middle of them";

/// What is known so far of unread content and of languages.
#[derive(Default)]
pub struct GapTracker {
    pub detector: Detector,
    /// The first thing in each message that was not read. `None` is for the request as a whole.
    unread: BTreeMap<Option<usize>, String>,
    /// How many of the plan's warnings have been noted.
    warnings_noted: usize,
    /// Each language of the instructions so far, with the first message in it.
    instruction_languages: BTreeMap<&'static str, Option<usize>>,
}

impl GapTracker {
    /// Notes that part of `message` was not read.
    pub fn note_unread(&mut self, message: Option<usize>, detail: String) {
        self.unread.entry(message).or_insert(detail);
    }

    /// Notes any unread content among the plan's `warnings`, a list that only grows.
    pub fn note_warnings(&mut self, warnings: &[Warning]) {
        let new = &warnings[self.warnings_noted..];
        for warning in new.iter().filter(|warning| warning.hides_content()) {
            self.note_unread(warning.message, warning.detail.clone());
        }
        self.warnings_noted = warnings.len();
    }

    /// Notes the languages of an instruction, which bear on every later call.
    pub fn note_instruction_languages(&mut self, codes: &[&'static str], message: Option<usize>) {
        for code in codes {
            self.instruction_languages.entry(code).or_insert(message);
        }
    }

    /// The gaps in a request, a result or a reply that is in `languages`. All are essential.
    pub fn in_text(&self, step: Step, languages: &[&str]) -> Vec<CoverageGap> {
        let languages = languages.iter().map(|code| in_language(code, Some(step.message)));
        self.unread_in(step).into_iter().chain(languages).map(essential).collect()
    }

    /// The gaps in a call whose arguments are in `languages`, and in anything that could have
    /// ordered or forbidden the call. Only unread content of its own message is essential.
    pub fn in_call(
        &self,
        step: Step,
        is_answered: bool,
        languages: &[&str],
        passages: &[Passage],
        is_trimmed: bool,
    ) -> Vec<CoverageGap> {
        let mut causes = Vec::new();
        // What came after an answered call cannot have caused it, but bears on a pending one.
        if let Some((&message, detail)) = self.unread.first_key_value()
            && (!is_answered || message < Some(step.message))
        {
            causes.push(GapCause::Unread(detail.clone()));
        }
        if is_trimmed {
            causes.push(GapCause::Unread(TRIMMED.into()));
        }
        for (code, &message) in &self.instruction_languages {
            causes.push(in_language(code, message));
        }
        causes.extend(languages.iter().map(|code| in_language(code, Some(step.message))));
        for passage in passages {
            let codes = self.detector.in_text(&passage.text, Role::Tool);
            causes.extend(codes.into_iter().map(|code| in_language(code, passage.message)));
        }
        let in_context = causes.into_iter().map(|cause| CoverageGap { cause, is_essential: false });
        self.unread_in(step).map(essential).into_iter().chain(in_context).collect()
    }

    fn unread_in(&self, step: Step) -> Option<GapCause> {
        self.unread.get(&Some(step.message)).cloned().map(GapCause::Unread)
    }
}

/// A gap in the step itself.
pub fn essential(cause: GapCause) -> CoverageGap {
    CoverageGap { cause, is_essential: true }
}

fn in_language(code: &str, message: Option<usize>) -> GapCause {
    GapCause::Language { code: code.into(), message }
}
