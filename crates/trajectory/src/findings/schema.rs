//! A tool's parameters as a JSON Schema, which may come from a server that is not trusted.

use std::collections::HashMap;

use boon::{Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::{Map, Value};

use super::{Fault, FindingKind};
use crate::Json;

const URL: &str = "tool:///parameters";

/// References can make a small schema take for ever. These bound it with each one followed.
const MAX_UNFOLDED_SIZE: usize = 20_000;
const MAX_UNFOLDED_DEPTH: usize = 100;

/// Keywords whose values are maps of schemas, and those whose values are not schemas at all.
const MAPS: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const DATA: [&str; 4] = ["const", "default", "enum", "examples"];
/// Keywords whose schemas apply one level down in the arguments.
const DESCENDING: [&str; 5] =
    ["properties", "patternProperties", "additionalProperties", "items", "prefixItems"];

pub struct Schema {
    document: Value,
    compiled: (Schemas, SchemaIndex),
    /// By the depth of the arguments.
    is_affordable: HashMap<usize, bool>,
}

impl Schema {
    pub fn compile(parameters: &Json) -> Result<Self, String> {
        let mut document = value_of(parameters)?;
        respell(&mut document);
        if let Value::Object(keywords) = &mut document {
            // Schemas allow extra arguments unless told not to, but no function takes them.
            let open =
                ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"];
            if keywords.contains_key("properties")
                && !open.iter().any(|keyword| keywords.contains_key(*keyword))
            {
                keywords.insert("additionalProperties".into(), false.into());
            }
        }
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // The default loader would read any file that a reference names.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let invalid = |_| "its parameters are not a valid schema, or refer to another document";
        compiler.add_resource(URL, document.clone()).map_err(invalid)?;
        let index = compiler.compile(URL, &mut schemas).map_err(invalid)?;
        Ok(Self { document, compiled: (schemas, index), is_affordable: HashMap::new() })
    }

    pub fn check(&mut self, arguments: &Json) -> Result<Vec<Fault>, String> {
        let (arguments, root) = (value_of(arguments)?, &self.document);
        let is_affordable =
            self.is_affordable.entry(depth(&arguments)).or_insert_with_key(|&levels| {
                Unfolding { root, budget: MAX_UNFOLDED_SIZE }.visit(root, levels, 0).is_some()
            });
        if !*is_affordable {
            return Err("its schema is too large once its references are followed".into());
        }
        let mut faults = Vec::new();
        if let Err(error) = self.compiled.0.validate(&arguments, self.compiled.1) {
            collect(&error, &mut faults);
        }
        Ok(faults)
    }
}

/// Through text, so that a number of any size is a number.
fn value_of(json: &Json) -> Result<Value, String> {
    serde_json::from_str(&json.to_string())
        .map_err(|_| "it holds a number that JSON does not allow".into())
}

fn depth(value: &Value) -> usize {
    let deepest =
        |children: &mut dyn Iterator<Item = &Value>| 1 + children.map(depth).max().unwrap_or(0);
    match value {
        Value::Array(items) => deepest(&mut items.iter()),
        Value::Object(fields) => deepest(&mut fields.values()),
        _ => 0,
    }
}

fn collect(error: &ValidationError, faults: &mut Vec<Fault>) {
    let is_type = |error: &ValidationError| matches!(error.kind, ErrorKind::Type { .. });
    let kind = match &error.kind {
        ErrorKind::Group
        | ErrorKind::Schema { .. }
        | ErrorKind::Reference { .. }
        | ErrorKind::AllOf => {
            return error.causes.iter().for_each(|cause| collect(cause, faults));
        }
        ErrorKind::Required { .. } => FindingKind::MissingArgument,
        ErrorKind::AdditionalProperties { .. } => FindingKind::ExtraArgument,
        ErrorKind::Type { .. } => FindingKind::MistypedArgument,
        ErrorKind::AnyOf | ErrorKind::OneOf(None) if error.causes.iter().all(is_type) => {
            FindingKind::MistypedArgument
        }
        _ => FindingKind::InvalidArgument,
    };
    let detail = match error.instance_location.to_string() {
        place if place.is_empty() => error.kind.to_string(),
        place => format!("at {place}: {}", error.kind),
    };
    faults.push((kind, detail.chars().take(300).collect()));
}

/// Tools are often written with Python's or Gemini's names for types, or in an old draft.
fn respell(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(respell),
        Value::Object(keywords) => {
            respell_keywords(keywords);
            for (keyword, value) in
                keywords.iter_mut().filter(|(keyword, _)| !DATA.contains(&keyword.as_str()))
            {
                match value {
                    Value::Object(schemas) if MAPS.contains(&keyword.as_str()) => {
                        schemas.values_mut().for_each(respell)
                    }
                    schema => respell(schema),
                }
            }
        }
        _ => {}
    }
}

fn respell_keywords(keywords: &mut Map<String, Value>) {
    keywords.retain(|keyword, value| !(keyword == "required" && value.is_boolean()));
    let Some(name) = keywords.get("type").and_then(Value::as_str).map(str::to_lowercase) else {
        return;
    };
    let name = match name.as_str() {
        "object" | "dict" => "object",
        "array" | "list" | "tuple" => "array",
        "string" | "str" => "string",
        "integer" | "int" => "integer",
        "number" | "float" => "number",
        "boolean" | "bool" => "boolean",
        "null" => "null",
        _ => return drop(keywords.shift_remove("type")),
    };
    let is_nullable = name != "null" && keywords.get("nullable") == Some(&true.into());
    keywords
        .insert("type".into(), if is_nullable { vec![name, "null"].into() } else { name.into() });
}

struct Unfolding<'a> {
    root: &'a Value,
    budget: usize,
}

impl Unfolding<'_> {
    /// Visits all that could apply to arguments `levels` deep, and gives `None` if that is too much.
    fn visit(&mut self, schema: &Value, levels: usize, depth: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(1).filter(|_| depth < MAX_UNFOLDED_DEPTH)?;
        if let Value::Array(schemas) = schema {
            return schemas.iter().try_for_each(|schema| self.visit(schema, levels, depth + 1));
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let Some(levels) = levels.checked_sub(DESCENDING.contains(&keyword.as_str()).into())
            else {
                continue;
            };
            match (keyword.as_str(), value) {
                ("$defs" | "definitions", _) => {}
                (keyword, _) if DATA.contains(&keyword) => {}
                // These change what a reference means.
                ("$dynamicRef" | "$recursiveRef", _) => return None,
                ("$id", _) if depth > 0 => return None,
                ("$ref", Value::String(place)) => {
                    self.visit(self.root.pointer(place.strip_prefix('#')?)?, levels, depth + 1)?
                }
                (keyword, Value::Object(schemas)) if MAPS.contains(&keyword) => {
                    schemas
                        .values()
                        .try_for_each(|schema| self.visit(schema, levels, depth + 1))?;
                }
                (_, schema) => self.visit(schema, levels, depth + 1)?,
            }
        }
        Some(())
    }
}
