//! One rule, and whether it matches a call.

use std::cell::OnceCell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tacit_trajectory::Json;
use wildmatch::WildMatch;

use crate::condition::Condition;
use crate::shell::{self, Prefix, Script};

/// An error may quote the arguments, which can be of any length.
const MAX_ERROR_BYTES: usize = 200;

/// What may happen to a call, from the mildest to the strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    /// The call may run.
    Allow,
    /// A person must confirm it.
    Ask,
    /// It must not run.
    Deny,
}

/// The rule that decided a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleMatch {
    /// The rule's name, or `rule N` if it has none.
    pub rule: String,
    /// What the rule decided.
    pub permission: Permission,
    /// The explanation to show. It is present unless the call is allowed.
    pub reason: Option<String>,
}

/// One `[[rule]]` table. A field that is `None` matches every call.
#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub tools: Option<Vec<WildMatch>>,
    pub commands: Option<Vec<Prefix>>,
    pub condition: Option<Condition>,
    pub permission: Permission,
    pub reason: Option<String>,
}

/// A pending call, parsed once for all the rules.
pub struct ParsedCall<'a> {
    tool: &'a str,
    arguments: &'a str,
    pub json: Option<Json>,
    script: OnceCell<Script>,
}

impl<'a> ParsedCall<'a> {
    pub fn new(tool: &'a str, arguments: &'a str) -> Self {
        let text = if arguments.trim().is_empty() { "{}" } else { arguments };
        Self { tool, arguments, json: Json::parse(text.as_bytes()).ok(), script: OnceCell::new() }
    }

    /// Parses the call's shell script. A custom tool's input is not JSON, and is the script itself.
    fn script(&self) -> Result<&Script, String> {
        if self.json.is_none() && self.arguments.trim_start().starts_with('{') {
            return Err("the arguments are not valid JSON".into());
        }
        Ok(self.script.get_or_init(|| match &self.json {
            Some(Json::String(text)) => Script::from_text(text),
            Some(json) => Script::from_arguments(json),
            None => Script::from_text(self.arguments),
        }))
    }
}

impl Rule {
    /// Whether the call matches this rule's `tool` and `command`. An error means that it cannot be
    /// told.
    pub fn selects(&self, call: &ParsedCall) -> Result<bool, String> {
        let lists_tool = |tools: &Vec<WildMatch>| tools.iter().any(|tool| tool.matches(call.tool));
        if !self.tools.as_ref().is_none_or(lists_tool) {
            return Ok(false);
        }
        let Some(prefixes) = &self.commands else { return Ok(true) };
        let is_shell = self.tools.is_some() || shell::is_shell(call.tool);
        match self.permission {
            // Only a shell is allowed by its command, or an agent could add
            // `"command": "git status"` to a payment.
            Permission::Allow => Ok(is_shell && call.script()?.runs_only(prefixes)),
            _ if is_shell || matches!(call.json, Some(Json::Object(_))) => {
                call.script()?.runs_any(prefixes)
            }
            _ => Ok(false),
        }
    }

    /// Returns the rule's decision if it `matches`. On an error it fails closed: the rule applies
    /// if it would stop the call, and not if it would allow it.
    pub fn outcome(&self, matches: Result<bool, String>) -> Option<RuleMatch> {
        let Self { name, permission, .. } = self;
        let reason = match (matches, permission) {
            (Ok(false), _) | (Err(_), Permission::Allow) => return None,
            (Ok(true), Permission::Allow) => None,
            (Ok(true), _) if self.reason.is_some() => self.reason.clone(),
            (Ok(true), Permission::Ask) => {
                Some(format!("The rule \"{name}\" needs a person to confirm this call."))
            }
            (Ok(true), Permission::Deny) => Some(format!("The rule \"{name}\" forbids this call.")),
            (Err(error), _) => Some(format!(
                "The rule \"{name}\" applies, as it could not be ruled out: {:?}",
                &error[..error.floor_char_boundary(MAX_ERROR_BYTES)]
            )),
        };
        Some(RuleMatch { rule: name.clone(), permission: *permission, reason })
    }
}
