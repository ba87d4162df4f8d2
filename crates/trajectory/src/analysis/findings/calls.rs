//! Checks that a call names a known tool, and that its arguments fit that tool.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::finding::{Fault, FindingKind};
use super::schema::{Budget, Schema, Unchecked};
use crate::json::Json;
use crate::model::{Call, Tool, Trajectory};
use crate::text::excerpt;

/// Checks the calls of one trajectory, within one budget of work.
pub struct CallChecker<'a> {
    /// The first tool of each name. `None` where namespaces share it, since either may be meant.
    tools: HashMap<&'a str, Option<&'a Tool>>,
    /// The names of the platform's own tools.
    hosted: BTreeSet<&'a str>,
    has_tool_list: bool,
    /// Each schema is read at its first call, since most tools are never called.
    schemas: HashMap<&'a str, Result<Schema, Unchecked>>,
    budget: Budget,
}

impl<'a> CallChecker<'a> {
    pub fn new(trajectory: &'a Trajectory) -> Self {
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

    pub fn check(&mut self, call: &'a Call) -> Vec<Fault> {
        let name = excerpt(&call.name);
        let mut faults = Vec::new();
        if !self.may_be_offered(&call.name) {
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
                // The guard could read one of the two values, and the tool use the other.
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

    /// Whether `name` may be that of an offered tool. An MCP server's tools are not listed, so any
    /// name may be one of them, and a hosted tool's name has its version after it.
    fn may_be_offered(&self, name: &str) -> bool {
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

/// The first key that some object in `json` has twice.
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
