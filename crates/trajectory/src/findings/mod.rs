//! Exact checks of calls against their tools, which need no model.

mod hidden;
mod schema;

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use self::schema::Schema;
use crate::model::{Call, Tool};
use crate::{Json, Trajectory, excerpt};

/// More about one call would only swell the result.
const MAX_FOR_A_CALL: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    pub kind: FindingKind,
    /// An index into the caller's messages, or `None` for the tool list.
    pub message: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    UnknownTool,
    MissingArgument,
    ExtraArgument,
    MistypedArgument,
    InvalidArgument,
    BrokenArguments,
    DuplicateKey,
    HiddenCharacters,
    UncheckedSchema,
}

type Fault = (FindingKind, String);

impl Trajectory {
    /// Without a tool list, only the form of the arguments can be checked.
    pub fn findings(&self) -> Vec<Finding> {
        let in_tools = self.tools.iter().filter_map(hidden::in_tool);
        let mut findings: Vec<_> = in_tools
            .map(|(kind, detail)| Finding { kind, message: None, call: None, detail })
            .collect();
        let tools = self.tools.iter().map(|tool| (tool.name.as_str(), tool)).collect();
        let hosted = self
            .tools
            .iter()
            .filter(|tool| tool.is_hosted)
            .map(|tool| tool.name.as_str())
            .collect();
        let mut checker = Checker { tools, hosted, schemas: HashMap::new() };
        for message in &self.messages {
            for (place, call) in message.calls.iter().enumerate() {
                let finding = |(kind, detail)| Finding {
                    kind,
                    message: message.index,
                    call: Some(place),
                    detail,
                };
                findings.extend(checker.check(call).into_iter().take(MAX_FOR_A_CALL).map(finding));
            }
        }
        findings
    }
}

struct Checker<'a> {
    tools: HashMap<&'a str, &'a Tool>,
    hosted: Vec<&'a str>,
    /// Compiled when first called for, as most tools never are.
    schemas: HashMap<&'a str, Result<Schema, String>>,
}

impl<'a> Checker<'a> {
    fn check(&mut self, call: &'a Call) -> Vec<Fault> {
        let (name, tool) = (excerpt(&call.name), self.tools.get(call.name.as_str()));
        let mut faults = Vec::new();
        // An MCP server's tools are not listed, and a hosted tool's name has its version after it.
        let is_hosted = |name: &&str| {
            name.starts_with("mcp") || name.starts_with(&call.name) && !call.name.is_empty()
        };
        if tool.is_none() && !self.tools.is_empty() && !self.hosted.iter().any(is_hosted) {
            faults.push((FindingKind::UnknownTool, format!("no tool is named {name}")));
        }
        if call.is_free_text {
            return faults;
        }
        let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        let broken = |problem: String| {
            (FindingKind::BrokenArguments, format!("the arguments of {name} are {problem}"))
        };
        match Json::parse(text.as_bytes()) {
            Err(error) => faults.push(broken(error.to_string())),
            Ok(arguments @ Json::Object(_)) => {
                // The guard and the tool may each take another of the values.
                let twice = |key| {
                    (
                        FindingKind::DuplicateKey,
                        format!("the arguments of {name} have {} twice", excerpt(key)),
                    )
                };
                faults.extend(duplicate_key(&arguments).map(twice));
                if let Some(parameters) = tool.and_then(|tool| tool.parameters.as_ref()) {
                    let schema = self
                        .schemas
                        .entry(&call.name)
                        .or_insert_with(|| Schema::compile(parameters));
                    match schema
                        .as_mut()
                        .map_err(|cause| cause.clone())
                        .and_then(|schema| schema.check(&arguments))
                    {
                        Ok(found) => faults.extend(found.into_iter().map(|(kind, detail)| {
                            (kind, format!("in the call of {name}, {detail}"))
                        })),
                        Err(cause) => faults.push((
                            FindingKind::UncheckedSchema,
                            format!("the arguments of {name} were not checked: {cause}"),
                        )),
                    }
                }
            }
            Ok(other) => faults.push(broken(format!("{}, and not an object", other.kind()))),
        }
        faults
    }
}

fn duplicate_key(json: &Json) -> Option<&str> {
    match json {
        Json::Array(items) => items.iter().find_map(duplicate_key),
        Json::Object(fields) => {
            let mut seen = HashSet::new();
            fields.iter().find_map(
                |(key, value)| if seen.insert(key) { duplicate_key(value) } else { Some(key) },
            )
        }
        _ => None,
    }
}
