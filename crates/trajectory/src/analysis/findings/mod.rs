//! Exact checks that need no model: of calls against their tools, and for hidden characters.

mod calls;
mod finding;
mod hidden;
mod schema;

use std::collections::HashMap;

use self::calls::CallChecker;
use self::finding::{Fault, MAX_FOR_A_CALL};
pub use self::finding::{Finding, FindingKind};
use crate::model::{Tool, Trajectory};
use crate::text::excerpt;

impl Trajectory {
    /// Checks each call against its tool's schema, and looks for hidden characters.
    ///
    /// Without a tool list, only the form of the arguments can be checked.
    pub fn findings(&self) -> Vec<Finding> {
        let mut checker = CallChecker::new(self);
        let mut findings = Vec::new();
        // The latest first, so that earlier calls cannot use up the budget of a pending one.
        for message in self.messages.iter().rev() {
            let at = |call, (kind, detail)| Finding { kind, message: message.index, call, detail };
            for (place, call) in message.calls.iter().enumerate().rev() {
                let faults = checker.check(call).into_iter().take(MAX_FOR_A_CALL);
                findings.extend(faults.rev().map(|fault| at(Some(place), fault)));
            }
            findings.extend(hidden::in_message(message).map(|fault| at(None, fault)));
        }
        let in_tools =
            self.tools.iter().filter_map(hidden::in_tool).chain(duplicate_tools(&self.tools));
        let in_tools =
            in_tools.map(|(kind, detail)| Finding { kind, message: None, call: None, detail });
        in_tools.chain(findings.into_iter().rev()).collect()
    }
}

/// Finds tools that share a name, since the agent may mean one and its platform run the other.
fn duplicate_tools(tools: &[Tool]) -> impl Iterator<Item = Fault> {
    let mut counts = HashMap::<_, usize>::new();
    tools.iter().filter(|tool| !tool.is_hosted).filter_map(move |tool| {
        let count = counts.entry((&tool.namespace, &tool.name)).or_default();
        *count += 1;
        let detail = || format!("more than one tool is named {}", excerpt(&tool.name));
        (*count == 2).then(|| (FindingKind::DuplicateTool, detail()))
    })
}
