//! Reads a policy file, and names the line of any mistake in it.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;
use wildmatch::WildMatch;

use crate::condition::Condition;
use crate::rule::{Permission, Rule};
use crate::rules::Rules;
use crate::shell::Prefix;

/// Why a policy file cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct PolicyError {
    line: usize,
    problem: String,
}

/// The byte range of a mistake in the file, and its message.
type SpannedError = (Range<usize>, String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    on_unsafe: Option<Permission>,
    on_unsure: Option<Permission>,
    house_rules: Option<Spanned<OneOrMany>>,
    trusted_tools: Option<Spanned<OneOrMany>>,
    #[serde(default)]
    rule: Vec<RuleTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTable {
    name: Option<String>,
    tool: Option<Spanned<OneOrMany>>,
    command: Option<Spanned<OneOrMany>>,
    when: Option<Spanned<String>>,
    decision: Permission,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl Rules {
    /// Reads the text of a policy file.
    pub fn parse(toml: &str) -> Result<Self, PolicyError> {
        let file = toml::from_str(toml)
            .map_err(|error| (error.span().unwrap_or_default(), error.message().into()));
        file.and_then(PolicyFile::compile).map_err(|(bytes, problem)| PolicyError {
            line: 1 + toml.bytes().take(bytes.start).filter(|&byte| byte == b'\n').count(),
            problem,
        })
    }
}

impl PolicyFile {
    fn compile(self) -> Result<Rules, SpannedError> {
        let rule = |(index, table): (usize, RuleTable)| table.compile(index + 1).map(Arc::new);
        Ok(Rules {
            on_unsafe: self.on_unsafe,
            on_unsure: self.on_unsure,
            house_rules: parse_list("house_rules", self.house_rules, |text| Ok(text.into()))?
                .unwrap_or_default(),
            trusted_tools: parse_list("trusted_tools", self.trusted_tools, tool_pattern)?
                .unwrap_or_default(),
            rules: self.rule.into_iter().enumerate().map(rule).collect::<Result<_, _>>()?,
        })
    }
}

impl RuleTable {
    fn compile(self, number: usize) -> Result<Rule, SpannedError> {
        let condition = |when: Spanned<String>| {
            Condition::compile(when.get_ref())
                .map_err(|cause| (when.span(), format!("when: {cause}")))
        };
        Ok(Rule {
            name: self.name.unwrap_or_else(|| format!("rule {number}")),
            tools: parse_list("tool", self.tool, tool_pattern)?,
            commands: parse_list("command", self.command, Prefix::parse)?,
            condition: self.when.map(condition).transpose()?,
            permission: self.decision,
            reason: self.reason.filter(|reason| !reason.trim().is_empty()),
        })
    }
}

/// Parses a wildcard pattern. Regex and list syntax are refused, as they would silently match
/// nothing.
fn tool_pattern(text: &str) -> Result<WildMatch, String> {
    match text.contains(['|', '[', '{', ',']) {
        true => Err(format!("{text:?} would match no tool; use a list of names, with * or ?")),
        false => Ok(WildMatch::new(text)),
    }
}

/// Parses each string in the value of `key`, if the file has that key.
fn parse_list<T>(
    key: &str,
    value: Option<Spanned<OneOrMany>>,
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<Vec<T>>, SpannedError> {
    let Some(value) = value else { return Ok(None) };
    let texts = match value.get_ref() {
        OneOrMany::One(text) => std::slice::from_ref(text),
        OneOrMany::Many(texts) => texts,
    };
    let read = |text: &String| match text.trim() {
        "" => Err("it has an empty string".into()),
        text => read(text),
    };
    let items: Result<_, _> = texts.iter().map(read).collect();
    items.map(Some).map_err(|cause| (value.span(), format!("{key}: {cause}")))
}
