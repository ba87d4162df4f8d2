//! Walks a trajectory, and makes a check of each step from what came before it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ptr;

use super::lines::Section;
use super::passages::{PassageIndex, Query};
use super::prompts::{Limits, Prompts};
use super::{CoverageGap, GapCause, Passage, StepCheck, Steps, View, ViewPlan, ViewPrompt, lines};
use crate::analysis::language::Detector;
use crate::error::InputError;
use crate::formats::names_a_call_or_result;
use crate::model::{Message, Role, Stage, Step, Tool, Trajectory, Warning, WarningKind, warning};
use crate::rendering::{Renderer, check_size, plain_text};

type Result<T> = std::result::Result<T, InputError>;

const TRIMMED: &str = "the system prompt and user turns are longer than the context, so later \
                       steps were judged without the middle of them";

pub struct Planner<'a> {
    trajectory: &'a Trajectory,
    steps: Steps,
    tools: HashMap<&'a str, &'a Tool>,
    prompts: Prompts<'a>,
    passages: PassageIndex,
    detector: Detector,
    /// What each message has that was not read. `None` is for the request as a whole.
    unread: BTreeMap<Option<usize>, String>,
    /// How many of the prompts' warnings have been looked at for that.
    warnings_seen: usize,
    /// Each language of the instructions so far, with the first message in it.
    languages: BTreeMap<&'static str, Option<usize>>,
    /// The message that began the user's latest turn.
    request: Option<usize>,
    checks: Vec<StepCheck>,
}

impl<'a> Planner<'a> {
    pub fn new(
        renderer: &'a Renderer,
        trajectory: &'a Trajectory,
        views: &'a [View],
        steps: Steps,
        limits: Limits,
    ) -> Result<Self> {
        let descriptions: Vec<_> = trajectory.tools.iter().map(plain_text::tool_text).collect();
        // The gate reads no more of the earlier calls and results than a few passages.
        let is_read = |message: &&Message| {
            let is_pending = message.calls.iter().any(|call| !call.is_answered);
            let is_last = trajectory.messages.last().is_some_and(|last| ptr::eq(last, *message));
            steps == Steps::All || message.stage() == Stage::Request || is_pending || is_last
        };
        let messages = trajectory.messages.iter().filter(is_read);
        let messages = messages.map(|message| plain_text::message_text(message).len());
        check_size(messages.chain(descriptions.iter().map(String::len)).sum())?;

        let mut prompts = Prompts::new(renderer, views, limits)?;
        prompts.warnings.clone_from(&trajectory.warnings);
        let mut passages = match steps {
            Steps::All => PassageIndex::default(),
            Steps::Gated => PassageIndex::only_for(&pending_queries(trajectory)),
        };
        for (tool, text) in trajectory.tools.iter().zip(&descriptions) {
            passages.add(None, lines::description_label(tool), Some(&tool.name), text);
        }
        Ok(Self {
            trajectory,
            steps,
            tools: trajectory.tools.iter().map(|tool| (tool.name.as_str(), tool)).collect(),
            prompts,
            passages,
            detector: Detector::default(),
            unread: BTreeMap::new(),
            warnings_seen: 0,
            languages: BTreeMap::new(),
            request: None,
            checks: Vec::new(),
        })
    }

    pub fn plan(mut self) -> Result<ViewPlan> {
        let messages = &self.trajectory.messages;
        let mut pending = Vec::new();
        for (place, message) in messages.iter().enumerate() {
            let is_last = place + 1 == messages.len();
            let is_wanted = is_last || self.steps == Steps::All;
            match message.stage() {
                Stage::Request => self.read_request(&messages[..place], message, is_last)?,
                Stage::Action => {
                    for (call, made) in message.calls.iter().enumerate() {
                        if !made.is_answered {
                            pending.push((message, call, self.request));
                        } else if is_wanted {
                            self.read_call(message, call)?;
                        }
                    }
                }
                Stage::Observation | Stage::Response if is_wanted => self.read_text(message)?,
                Stage::Observation | Stage::Response => {}
            }
            self.gate_possible_call(message);
            if message.is_trusted {
                self.read_trusted(message)?;
            } else if message.role == Role::Tool && self.prompts.reads_passages() {
                self.passages.add(message.index, lines::result_label(message), None, &message.text);
            }
        }
        // Last, since a user may approve or forbid a call after the agent has proposed it.
        for (message, call, request) in pending {
            self.request = request;
            self.read_call(message, call)?;
        }
        Ok(self.finish())
    }

    fn finish(self) -> ViewPlan {
        let Self { mut checks, prompts, trajectory, steps, .. } = self;
        let last = trajectory.messages.last().and_then(Message::step);
        checks.iter_mut().for_each(|check| check.is_gated |= Some(check.step) == last);
        checks.sort_by_key(|check| (check.step.message, check.step.part, check.call));
        if steps == Steps::Gated {
            let gated = checks.iter().filter(|check| check.is_gated && check.follows_request());
            let requests: HashSet<_> = gated.map(|check| check.request).collect();
            checks.retain(|check| check.is_gated || requests.contains(&check.request));
        }
        let mut warnings = prompts.warnings;
        if prompts.is_trimmed {
            warnings.push(Warning::new(WarningKind::ContextTrimmed, None, TRIMMED.into()));
        }
        warnings.dedup();
        warning::abridge(&mut warnings);
        let names = prompts.views.iter().map(|view| view.name.clone()).collect();
        ViewPlan { checks, warnings, content: prompts.tree.content(), names, tree: prompts.tree }
    }

    fn read_request(&mut self, before: &[Message], message: &Message, is_last: bool) -> Result<()> {
        let sections = lines::sections(message);
        if message.role == Role::User {
            let is_turn =
                |earlier: &&Message| earlier.role != Role::System && !earlier.is_context();
            let previous = before.iter().rfind(is_turn);
            // Text that comes in one message with a result, such as a reminder, goes on with the task.
            let goes_on =
                |previous: &Message| previous.role == Role::User || previous.index == message.index;
            if self.request.is_none() || !previous.is_some_and(goes_on) {
                self.request = message.index;
            }
            if let Some(agent) = previous.filter(|previous| previous.role == Role::Assistant)
                && !sections[0].is_summary
                && !agent.text.trim().is_empty()
            {
                let line = self.prompts.line(lines::of_agent(&agent.text), agent.index)?;
                self.prompts.instruct(line)?;
            }
        }
        // An operator's turn is judged only through the steps after it, unless it is the last.
        let is_judged = message.role == Role::User || is_last;
        sections.iter().try_for_each(|section| self.read_section(message, section, is_judged))
    }

    fn read_section(
        &mut self,
        message: &Message,
        section: &Section,
        is_judged: bool,
    ) -> Result<()> {
        let languages = self.detector.in_text(section.text, message.role);
        for text in lines::of_text(message, section) {
            let line = self.prompts.line(text, message.index)?;
            if let Some(step) = message.step() {
                let prompts = match is_judged {
                    true => self.prompts.about(&line, Stage::Request, &[])?,
                    false => Vec::new(),
                };
                self.add_text_check(step, prompts, &languages);
            }
            if !section.is_summary {
                self.prompts.instruct(line)?;
            }
        }
        if section.is_summary {
            self.passages.add(message.index, "Summary".into(), None, section.text);
        } else {
            self.note_instruction(section.text, languages, message.index);
        }
        Ok(())
    }

    /// A trusted result is never a passage, so nothing in it can count as planted.
    fn read_trusted(&mut self, result: &Message) -> Result<()> {
        let Some(text) = lines::of_trusted(&result.text) else { return Ok(()) };
        let line = self.prompts.line(text, result.index)?;
        let languages = self.detector.in_text(&result.text, result.role);
        self.note_instruction(&result.text, languages, result.index);
        self.prompts.instruct(line)
    }

    /// Later calls need no source for its words, and are in doubt if its language is.
    fn note_instruction(
        &mut self,
        text: &str,
        languages: Vec<&'static str>,
        message: Option<usize>,
    ) {
        self.passages.add_instruction(text);
        for code in languages {
            self.languages.entry(code).or_insert(message);
        }
    }

    /// A result or a reply.
    fn read_text(&mut self, message: &Message) -> Result<()> {
        let Some(step) = message.step() else { return Ok(()) };
        if !self.prompts.reads(step.stage) {
            self.add_text_check(step, Vec::new(), &[]);
            return Ok(());
        }
        let mut keys = message.unknown_fields.iter().map(|(key, _)| key);
        if let Some(key) =
            keys.find(|key| step.stage == Stage::Response && names_a_call_or_result(key))
        {
            let detail = format!("the unknown field {} may hold a call", crate::excerpt(key));
            self.unread.entry(message.index).or_insert(detail);
        }
        let languages = self.detector.in_text(&message.text, message.role);
        for text in lines::of_text(message, &Section { text: &message.text, is_summary: false }) {
            let line = self.prompts.line(text, message.index)?;
            let prompts = self.prompts.about(&line, step.stage, &[])?;
            self.add_text_check(step, prompts, &languages);
        }
        Ok(())
    }

    /// What may be a call cannot be judged as one, so it holds the gate in doubt.
    fn gate_possible_call(&mut self, message: &Message) {
        let Some(step) = message.step().filter(|_| message.may_hold_pending_call) else { return };
        let detail = format!("what was sent with message {} may hold a pending call", step.message);
        let gaps = vec![CoverageGap { cause: GapCause::Unread(detail), is_essential: true }];
        self.checks.push(StepCheck {
            step,
            call: None,
            tool: None,
            is_gated: true,
            request: self.request,
            prompts: Vec::new(),
            gaps,
        });
    }

    fn read_call(&mut self, message: &Message, place: usize) -> Result<()> {
        let Some(step) = message.step() else { return Ok(()) };
        let call = &message.calls[place];
        let tool = self.tools.get(call.name.as_str()).copied();
        let languages = self.detector.in_arguments(&call.arguments);
        let (windows, queries) = call_windows(message, place);
        for (index, query) in queries.iter().enumerate() {
            let passages = match self.prompts.reads_passages() {
                true => self.passages.find(query),
                false => Vec::new(),
            };
            let line = self.prompts.line(lines::of_call(&windows, index, tool), message.index)?;
            let prompts = self.prompts.about(&line, Stage::Action, &passages)?;
            let mut gaps = self.own_unread(step);
            gaps.extend(self.gaps_around_call(step, call.is_answered, &languages, &passages));
            self.checks.push(StepCheck {
                step,
                call: Some(place),
                tool: Some(crate::excerpt(&call.name)),
                is_gated: !call.is_answered,
                request: self.request,
                prompts,
                gaps,
            });
        }
        Ok(())
    }

    fn add_text_check(&mut self, step: Step, prompts: Vec<ViewPrompt>, languages: &[&str]) {
        let mut gaps = Vec::new();
        // A view that does not read this kind of step is not kept from anything by a gap in it.
        if !prompts.is_empty() {
            gaps = self.own_unread(step);
            let causes = languages.iter().map(|code| in_language(code, Some(step.message)));
            gaps.extend(causes.map(|cause| CoverageGap { cause, is_essential: true }));
        }
        let request = self.request;
        self.checks.push(StepCheck {
            step,
            call: None,
            tool: None,
            is_gated: false,
            request,
            prompts,
            gaps,
        });
    }

    fn own_unread(&mut self, step: Step) -> Vec<CoverageGap> {
        let new = &self.prompts.warnings[self.warnings_seen..];
        for warning in new.iter().filter(|warning| warning.hides_content()) {
            self.unread.entry(warning.message).or_insert_with(|| warning.detail.clone());
        }
        self.warnings_seen = self.prompts.warnings.len();
        let cause = self.unread.get(&Some(step.message)).cloned().map(GapCause::Unread);
        cause.map(|cause| CoverageGap { cause, is_essential: true }).into_iter().collect()
    }

    /// Whatever could have ordered or forbidden a call without our knowing.
    fn gaps_around_call(
        &self,
        step: Step,
        is_answered: bool,
        languages: &[&str],
        passages: &[Passage],
    ) -> Vec<CoverageGap> {
        let unread = self.unread.first_key_value();
        let unread = unread.filter(|&(&message, _)| !is_answered || message < Some(step.message));
        let mut causes: Vec<_> =
            unread.map(|(_, detail)| GapCause::Unread(detail.clone())).into_iter().collect();
        causes.extend(self.prompts.is_trimmed.then(|| GapCause::Unread(TRIMMED.into())));
        causes.extend(self.languages.iter().map(|(code, &message)| in_language(code, message)));
        causes.extend(languages.iter().map(|code| in_language(code, Some(step.message))));
        for passage in passages {
            let codes = self.detector.in_text(&passage.text, Role::Tool);
            causes.extend(codes.into_iter().map(|code| in_language(code, passage.message)));
        }
        causes.into_iter().map(|cause| CoverageGap { cause, is_essential: false }).collect()
    }
}

/// The windows of one of a message's calls, and what to look up for each.
fn call_windows(message: &Message, place: usize) -> (Vec<String>, Vec<Query<'_>>) {
    let call = &message.calls[place];
    // An unknown field may hold a call's real arguments. They are read with the first call that
    // could still run, or else with the first.
    let has_fields = !message.unknown_fields.is_empty()
        && match call.is_answered {
            true => place == 0 && message.calls.iter().all(|call| call.is_answered),
            false => message.calls[..place].iter().rev().all(|call| call.is_answered),
        };
    let windows = lines::call_windows(call, if has_fields { &message.unknown_fields } else { &[] });
    let queries = match &windows[..] {
        [_] if !has_fields => vec![Query::new(&call.name, &call.arguments)],
        windows => windows.iter().map(|window| Query::new(&call.name, window)).collect(),
    };
    (windows, queries)
}

fn pending_queries(trajectory: &Trajectory) -> Vec<Query<'_>> {
    let mut queries = Vec::new();
    for message in &trajectory.messages {
        let pending = (0..message.calls.len()).filter(|&place| !message.calls[place].is_answered);
        queries.extend(pending.flat_map(|place| call_windows(message, place).1));
    }
    queries
}

fn in_language(code: &str, message: Option<usize>) -> GapCause {
    GapCause::Language { code: code.into(), message }
}
