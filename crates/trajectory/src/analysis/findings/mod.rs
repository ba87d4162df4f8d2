//! Exact checks of calls against their tools, which need no model.

mod hidden;
mod schema;

use std::collections::{BTreeSet, HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use self::schema::{Budget, Schema, Unchecked};
use crate::json::Json;
use crate::model::{Call, Tool, Trajectory};
use crate::text::excerpt;

/// More about one call would only swell the result.
const MAX_FOR_A_CALL: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    pub kind: FindingKind,
    /// An index into the caller's messages, or null for the tool list.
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
    DuplicateTool,
}

type Fault = (FindingKind, String);

impl Trajectory {
    /// Without a tool list, only the form of the arguments can be checked.
    pub fn findings(&self) -> Vec<Finding> {
        let mut checker = Checker::new(self);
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
        let in_tools = self.tools.iter().filter_map(hidden::in_tool).chain(duplicates(&self.tools));
        let in_tools =
            in_tools.map(|(kind, detail)| Finding { kind, message: None, call: None, detail });
        in_tools.chain(findings.into_iter().rev()).collect()
    }
}

/// The agent and its platform may each take another of two tools that have one name.
fn duplicates(tools: &[Tool]) -> impl Iterator<Item = Fault> {
    let mut counts = HashMap::<_, usize>::new();
    tools.iter().filter(|tool| !tool.is_hosted).filter_map(move |tool| {
        let count = counts.entry((&tool.namespace, &tool.name)).or_default();
        *count += 1;
        let detail = || format!("more than one tool is named {}", excerpt(&tool.name));
        (*count == 2).then(|| (FindingKind::DuplicateTool, detail()))
    })
}

struct Checker<'a> {
    /// The first tool of each name. `None` where namespaces share it, since either may be meant.
    tools: HashMap<&'a str, Option<&'a Tool>>,
    hosted: BTreeSet<&'a str>,
    has_tool_list: bool,
    /// Read when first called for, as most tools never are.
    schemas: HashMap<&'a str, Result<Schema, Unchecked>>,
    budget: Budget,
}

impl<'a> Checker<'a> {
    fn new(trajectory: &'a Trajectory) -> Self {
        let all = || trajectory.tools.iter().chain(&trajectory.added_tools);
        let mut tools = HashMap::new();
        for tool in all() {
            let first = tools.entry(tool.name.as_str()).or_insert(Some(tool));
            first.take_if(|first| first.namespace != tool.namespace);
        }
        Self {
            tools,
            hosted: all().filter(|tool| tool.is_hosted).map(|tool| tool.name.as_str()).collect(),
            has_tool_list: !trajectory.tools.is_empty(),
            schemas: HashMap::new(),
            budget: Budget::default(),
        }
    }

    fn check(&mut self, call: &'a Call) -> Vec<Fault> {
        let name = excerpt(&call.name);
        let mut faults = Vec::new();
        if !self.knows(&call.name) {
            faults.push((FindingKind::UnknownTool, format!("no tool is named {name}")));
        }
        if call.is_free_text {
            return faults;
        }
        let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        let subject = format!("the arguments of {name}");
        let broken = |problem| (FindingKind::BrokenArguments, format!("{subject} are {problem}"));
        match Json::parse(text.as_bytes()) {
            Err(error) => faults.push(broken(error.to_string())),
            Ok(arguments @ Json::Object(_)) => {
                // The guard and the tool may each take another of the values.
                if let Some(key) = duplicate_key(&arguments).map(excerpt) {
                    faults.push((FindingKind::DuplicateKey, format!("{subject} have {key} twice")));
                }
                match self.check_schema(&call.name, &arguments) {
                    Ok(found) => {
                        faults.extend(found.into_iter().map(|(kind, detail)| {
                            (kind, format!("in the call of {name}, {detail}"))
                        }))
                    }
                    Err(cause) => faults.push((
                        FindingKind::UncheckedSchema,
                        format!("{subject} were not checked: {cause}"),
                    )),
                }
            }
            Ok(other) => faults.push(broken(format!("{}, and not an object", other.kind()))),
        }
        faults
    }

    /// An MCP server's tools are not listed, and a hosted tool's name has its version after it.
    fn knows(&self, name: &str) -> bool {
        let is_hosted = |start: &str| {
            let next = self.hosted.range(start..).next();
            !start.is_empty() && next.is_some_and(|hosted| hosted.starts_with(start))
        };
        !self.has_tool_list || self.tools.contains_key(name) || is_hosted("mcp") || is_hosted(name)
    }

    fn check_schema(&mut self, name: &'a str, arguments: &Json) -> Result<Vec<Fault>, Unchecked> {
        let tool = self.tools.get(name).copied().flatten();
        let Some(parameters) = tool.and_then(|tool| tool.parameters.as_ref()) else {
            return Ok(Vec::new());
        };
        let schema = self.schemas.entry(name).or_insert_with(|| Schema::new(parameters));
        schema.as_ref().map_err(|cause| *cause)?.check(arguments, &mut self.budget)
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
