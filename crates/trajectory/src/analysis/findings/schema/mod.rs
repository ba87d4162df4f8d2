//! Checks arguments against a tool's JSON Schema, which may come from a server that is not trusted.
//!
//! A general validator cannot be stopped part of the way, and refuses a whole schema over one
//! keyword. This one works within a [`Budget`], takes the dialects that tools are written in, and
//! passes over only the keyword that it cannot use.

mod applicators;
mod assertions;
mod budget;

use serde_json::{Map, Value};

pub use self::budget::{Budget, Unchecked};
use super::{Fault, FindingKind, MAX_FOR_A_CALL};
use crate::json::Json;

/// A reference may lead back to itself.
const MAX_DEPTH: usize = 100;

type Keywords = Map<String, Value>;
type Checked<T = ()> = Result<T, Unchecked>;

pub struct Schema(Value);

impl Schema {
    pub fn new(parameters: &Json) -> Checked<Self> {
        let mut document = value_of(parameters)?;
        let keywords = document.as_object_mut().ok_or("its parameters are not a schema")?;
        // Schemas allow extra arguments unless told not to, but no function takes them.
        let open = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"];
        if keywords.contains_key("properties")
            && !open.iter().any(|own| keywords.contains_key(*own))
        {
            keywords.insert("additionalProperties".into(), false.into());
        }
        Ok(Self(document))
    }

    pub fn check(&self, arguments: &Json, budget: &mut Budget) -> Checked<Vec<Fault>> {
        let arguments = value_of(arguments)?;
        let mut validator = Validator {
            root: &self.0,
            budget,
            place: Vec::new(),
            depth: 0,
            faults: Vec::new(),
            room: MAX_FOR_A_CALL,
            skipped: 0,
        };
        validator.apply(&self.0, &arguments)?;
        Ok(validator.faults)
    }
}

/// Through text, so that a number of any size is a number.
fn value_of(json: &Json) -> Checked<Value> {
    serde_json::from_str(&json.to_string())
        .map_err(|_| "it holds a number that JSON does not allow")
}

struct Validator<'a> {
    root: &'a Value,
    budget: &'a mut Budget,
    /// The keys and indexes that lead to the value in hand.
    place: Vec<String>,
    depth: usize,
    faults: Vec<Fault>,
    /// The most faults that are wanted.
    room: usize,
    /// How many keywords could not be used. What passed without them may not have passed with them.
    skipped: usize,
}

impl Validator<'_> {
    fn apply(&mut self, schema: &Value, value: &Value) -> Checked {
        self.budget.spend(0)?;
        if self.depth == MAX_DEPTH {
            return Err("its schema's references go too deep");
        }
        match schema {
            Value::Bool(false) => {
                self.fault(FindingKind::InvalidArgument, "no value is allowed".into())
            }
            Value::Object(keywords) => {
                self.depth += 1;
                for (keyword, rule) in keywords {
                    if self.is_full() {
                        break;
                    }
                    self.budget.spend(0)?;
                    self.assert(keywords, keyword, rule, value)?;
                    self.descend(keywords, keyword, rule, value)?;
                    self.combine(keywords, keyword, rule, value)?;
                }
                self.depth -= 1;
            }
            _ => {}
        }
        Ok(())
    }

    /// Applies `schema` to the member of the value in hand that is under `key`.
    fn apply_at(&mut self, key: &str, schema: &Value, member: &Value) -> Checked {
        self.place.push(key[..key.floor_char_boundary(80)].into());
        self.apply(schema, member)?;
        self.place.pop();
        Ok(())
    }

    /// The kind of the first fault that `schema` would find, without reporting it.
    fn trial(&mut self, schema: &Value, value: &Value) -> Checked<Option<FindingKind>> {
        let faults = std::mem::take(&mut self.faults);
        let place = std::mem::take(&mut self.place);
        let room = std::mem::replace(&mut self.room, 1);
        self.apply(schema, value)?;
        let first = self.faults.first().map(|&(kind, _)| kind);
        (self.faults, self.place, self.room) = (faults, place, room);
        Ok(first)
    }

    fn is_full(&self) -> bool {
        self.faults.len() >= self.room
    }

    fn fault(&mut self, kind: FindingKind, problem: String) {
        let detail = match self.place.is_empty() {
            true => problem,
            false => format!("at /{}: {problem}", self.place.join("/")),
        };
        if !self.is_full() {
            self.faults.push((kind, detail[..detail.floor_char_boundary(300)].into()));
        }
    }

    fn matches(&mut self, pattern: &str, text: &str) -> Checked<Option<bool>> {
        let matches = self.budget.matches(pattern, text)?;
        self.skipped += usize::from(matches.is_none());
        Ok(matches)
    }
}
