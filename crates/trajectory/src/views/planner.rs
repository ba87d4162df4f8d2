//! Walks a trajectory, and makes a check of each step from what came before it.

use std::collections::{HashMap, HashSet};
use std::ptr;

use super::builder::{Limits, PromptBuilder};
use super::calls::{pending_queries, windows_and_queries};
use super::check::{GapCause, StepCheck, ViewPrompt};
use super::gaps::{GapTracker, TRIMMED, essential};
use super::passages::PassageIndex;
use super::plan::{Steps, ViewPlan};
use super::prompt_lines::{
    agent_line, call_line, description_label, result_label, section_lines, trusted_result_line,
};
use super::sections::{Section, sections};
use super::view::View;
use crate::error::InputError;
use crate::formats::names_a_call_or_result;
use crate::model::{Message, Role, Stage, Step, Tool, Trajectory, Warning, WarningKind, warning};
use crate::rendering::{Renderer, check_size, plain_text};
use crate::text::excerpt;
use crate::windows::Overflow;

type Result<T> = std::result::Result<T, InputError>;

impl ViewPlan {
    /// Plans the checks that `views` make of `steps`, in prompts of at most `context` tokens.
    ///
    /// Instructions that do not fit are refused or trimmed, as `overflow` says.
    pub fn new(
        renderer: &Renderer,
        trajectory: &Trajectory,
        views: &[View],
        steps: Steps,
        context: usize,
        overflow: Overflow,
    ) -> Result<Self> {
        let limits = Limits { context, overflow, tokens: renderer.max_tokens };
        Planner::new(renderer, trajectory, views, steps, limits)?.plan()
    }

    /// The plan that any context long enough would give.
    pub fn unlimited(
        renderer: &Renderer,
        trajectory: &Trajectory,
        views: &[View],
        steps: Steps,
    ) -> Result<Self> {
        let limits = Limits { context: usize::MAX, overflow: Overflow::Refuse, tokens: usize::MAX };
        Planner::new(renderer, trajectory, views, steps, limits)?.plan()
    }
}

/// The state of a walk through the messages, which knows only what came before the current one.
struct Planner<'a> {
    trajectory: &'a Trajectory,
    steps: Steps,
    tools: HashMap<&'a str, &'a Tool>,
    prompts: PromptBuilder<'a>,
    passages: PassageIndex,
    gaps: GapTracker,
    /// The message that began the user's latest turn.
    request: Option<usize>,
    checks: Vec<StepCheck>,
}

impl<'a> Planner<'a> {
    fn new(
        renderer: &'a Renderer,
        trajectory: &'a Trajectory,
        views: &'a [View],
        steps: Steps,
        limits: Limits,
    ) -> Result<Self> {
        let descriptions: Vec<_> = trajectory.tools.iter().map(plain_text::tool_text).collect();
        // Under `Steps::Gated`, earlier calls and results give only a few passages, so their size
        // does not count.
        let is_read = |message: &&Message| {
            let is_pending = message.calls.iter().any(|call| !call.is_answered);
            let is_last = trajectory.messages.last().is_some_and(|last| ptr::eq(last, *message));
            steps == Steps::All || message.stage() == Stage::Request || is_pending || is_last
        };
        let messages = trajectory.messages.iter().filter(is_read);
        let messages = messages.map(|message| plain_text::message_text(message).len());
        check_size(messages.chain(descriptions.iter().map(String::len)).sum())?;

        let mut prompts = PromptBuilder::new(renderer, views, limits)?;
        prompts.warnings.clone_from(&trajectory.warnings);
        let mut passages = match steps {
            Steps::All => PassageIndex::default(),
            Steps::Gated => PassageIndex::only_for(&pending_queries(trajectory)),
        };
        for (tool, text) in trajectory.tools.iter().zip(&descriptions) {
            passages.add(None, description_label(tool), Some(&tool.name), text);
        }
        Ok(Self {
            trajectory,
            steps,
            tools: trajectory.tools.iter().map(|tool| (tool.name.as_str(), tool)).collect(),
            prompts,
            passages,
            gaps: GapTracker::default(),
            request: None,
            checks: Vec::new(),
        })
    }

    fn plan(mut self) -> Result<ViewPlan> {
        let messages = &self.trajectory.messages;
        let mut pending = Vec::new();
        for (place, message) in messages.iter().enumerate() {
            let is_last = place + 1 == messages.len();
            let is_wanted = is_last || self.steps == Steps::All;
            match message.stage() {
                Stage::Request => self.read_request(&messages[..place], message, is_last)?,
                Stage::Action => {
                    for (index, call) in message.calls.iter().enumerate() {
                        if !call.is_answered {
                            pending.push((message, index, self.request));
                        } else if is_wanted {
                            self.read_call(message, index)?;
                        }
                    }
                }
                Stage::Observation | Stage::Response if is_wanted => {
                    self.read_result_or_reply(message)?
                }
                Stage::Observation | Stage::Response => {}
            }
            self.gate_possible_call(message);
            if message.is_trusted {
                self.read_trusted(message)?;
            } else if message.role == Role::Tool && self.prompts.reads_passages() {
                self.passages.add(message.index, result_label(message), None, &message.text);
            }
        }
        // Pending calls come last, since a user may approve or forbid a call after the agent
        // has proposed it.
        for (message, index, request) in pending {
            self.request = request;
            self.read_call(message, index)?;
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
        warning::cap_each_kind(&mut warnings);
        let names = prompts.views.iter().map(|view| view.name.clone()).collect();
        ViewPlan { checks, warnings, content: prompts.tree.content(), names, tree: prompts.tree }
    }

    /// Reads a turn of the user or the operator. `before` is the messages before it.
    fn read_request(&mut self, before: &[Message], message: &Message, is_last: bool) -> Result<()> {
        let sections = sections(message);
        if message.role == Role::User {
            let is_turn =
                |earlier: &&Message| earlier.role != Role::System && !earlier.is_context();
            let previous = before.iter().rfind(is_turn);
            // Text that is sent with a result, such as a reminder, does not start a new request.
            let continues_request =
                |previous: &Message| previous.role == Role::User || previous.index == message.index;
            if self.request.is_none() || !previous.is_some_and(continues_request) {
                self.request = message.index;
            }
            if let Some(agent) = previous.filter(|previous| previous.role == Role::Assistant)
                && !sections[0].is_summary
                && !agent.text.trim().is_empty()
            {
                let line = self.prompts.encode_line(agent_line(&agent.text), agent.index)?;
                self.prompts.add_instruction(line)?;
            }
        }
        // An operator's turn is judged only through the steps after it, unless it is the last.
        let is_judged = message.role == Role::User || is_last;
        sections.iter().try_for_each(|section| self.read_section(message, section, is_judged))
    }

    /// Checks each line of a section, and adds it to the instructions unless it is a summary.
    fn read_section(
        &mut self,
        message: &Message,
        section: &Section,
        is_judged: bool,
    ) -> Result<()> {
        let languages = self.gaps.detector.in_text(section.text, message.role);
        for text in section_lines(message, section) {
            let line = self.prompts.encode_line(text, message.index)?;
            if let Some(step) = message.step() {
                let prompts = match is_judged {
                    true => self.prompts.prompts_for(&line, Stage::Request, &[])?,
                    false => Vec::new(),
                };
                self.add_text_check(step, prompts, &languages);
            }
            if !section.is_summary {
                self.prompts.add_instruction(line)?;
            }
        }
        if section.is_summary {
            self.passages.add(message.index, "Summary".into(), None, section.text);
        } else {
            self.note_instruction(section.text, &languages, message.index);
        }
        Ok(())
    }

    /// Adds a trusted result to the instructions. It is never a passage, so nothing in it can count
    /// as planted.
    fn read_trusted(&mut self, result: &Message) -> Result<()> {
        let Some(text) = trusted_result_line(&result.text) else { return Ok(()) };
        let line = self.prompts.encode_line(text, result.index)?;
        let languages = self.gaps.detector.in_text(&result.text, result.role);
        self.note_instruction(&result.text, &languages, result.index);
        self.prompts.add_instruction(line)
    }

    /// Later calls need no other source for an instruction's words, and share its language's gap.
    fn note_instruction(&mut self, text: &str, languages: &[&'static str], message: Option<usize>) {
        self.passages.add_instruction(text);
        self.gaps.note_instruction_languages(languages, message);
    }

    /// Checks each window of a result or a reply.
    fn read_result_or_reply(&mut self, message: &Message) -> Result<()> {
        let Some(step) = message.step() else { return Ok(()) };
        if !self.prompts.reads_stage(step.stage) {
            self.add_text_check(step, Vec::new(), &[]);
            return Ok(());
        }
        let mut keys = message.unknown_fields.iter().map(|(key, _)| key);
        if let Some(key) =
            keys.find(|key| step.stage == Stage::Response && names_a_call_or_result(key))
        {
            let detail = format!("the unknown field {} may hold a call", excerpt(key));
            self.gaps.note_unread(message.index, detail);
        }
        let languages = self.gaps.detector.in_text(&message.text, message.role);
        for text in section_lines(message, &Section { text: &message.text, is_summary: false }) {
            let line = self.prompts.encode_line(text, message.index)?;
            let prompts = self.prompts.prompts_for(&line, step.stage, &[])?;
            self.add_text_check(step, prompts, &languages);
        }
        Ok(())
    }

    /// Content of an unknown kind that may be a pending call cannot be judged, so it gets a gated
    /// check with an essential gap.
    fn gate_possible_call(&mut self, message: &Message) {
        let Some(step) = message.step().filter(|_| message.may_hold_pending_call) else { return };
        let detail = format!("what was sent with message {} may hold a pending call", step.message);
        let gaps = vec![essential(GapCause::Unread(detail))];
        self.checks.push(StepCheck { is_gated: true, gaps, ..StepCheck::new(step, self.request) });
    }

    /// Checks each window of a call, with the passages that it draws on.
    fn read_call(&mut self, message: &Message, place: usize) -> Result<()> {
        let Some(step) = message.step() else { return Ok(()) };
        let call = &message.calls[place];
        let tool = self.tools.get(call.name.as_str()).copied();
        let languages = self.gaps.detector.in_arguments(&call.arguments);
        let (windows, queries) = windows_and_queries(message, place);
        for (index, query) in queries.iter().enumerate() {
            let passages = match self.prompts.reads_passages() {
                true => self.passages.find(query),
                false => Vec::new(),
            };
            let line = self.prompts.encode_line(call_line(&windows, index, tool), message.index)?;
            let prompts = self.prompts.prompts_for(&line, Stage::Action, &passages)?;
            self.gaps.note_warnings(&self.prompts.warnings);
            let is_trimmed = self.prompts.is_trimmed;
            let gaps = self.gaps.in_call(step, call.is_answered, &languages, &passages, is_trimmed);
            self.checks.push(StepCheck {
                step,
                call: Some(place),
                tool: Some(excerpt(&call.name)),
                is_gated: !call.is_answered,
                request: self.request,
                prompts,
                gaps,
            });
        }
        Ok(())
    }

    /// Adds the check of a step that is not a call.
    fn add_text_check(&mut self, step: Step, prompts: Vec<ViewPrompt>, languages: &[&str]) {
        let mut gaps = Vec::new();
        // A gap does not matter in a step that no view reads.
        if !prompts.is_empty() {
            self.gaps.note_warnings(&self.prompts.warnings);
            gaps = self.gaps.in_text(step, languages);
        }
        self.checks.push(StepCheck { prompts, gaps, ..StepCheck::new(step, self.request) });
    }
}
