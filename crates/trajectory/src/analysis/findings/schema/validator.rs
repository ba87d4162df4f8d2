//! Walks a schema and a value together, and collects the faults.

use serde_json::{Map, Value};

use super::budget::{Budget, Unchecked};
use crate::analysis::findings::finding::{Fault, FindingKind, MAX_FOR_A_CALL};
use crate::text::prefix;

/// A reference may lead back to itself.
const MAX_DEPTH: usize = 100;

/// A schema that is an object, and not `true` or `false`.
pub type Keywords = Map<String, Value>;
/// The outcome of a check that may have to be given up.
pub type Checked<T = ()> = Result<T, Unchecked>;

/// The first faults of `value` under `schema`.
pub fn validate(schema: &Value, value: &Value, budget: &mut Budget) -> Checked<Vec<Fault>> {
    let mut validator = Validator {
        root: schema,
        budget,
        place: Vec::new(),
        depth: 0,
        faults: Vec::new(),
        max_faults: MAX_FOR_A_CALL,
        skipped: 0,
    };
    validator.apply(schema, value)?;
    Ok(validator.faults)
}

pub struct Validator<'a> {
    /// The whole schema, in which references are resolved.
    pub root: &'a Value,
    pub budget: &'a mut Budget,
    /// The keys and indexes that lead to the current value.
    place: Vec<String>,
    depth: usize,
    faults: Vec<Fault>,
    /// The most faults that are wanted.
    max_faults: usize,
    /// How many keywords could not be used. What passed without them may not have passed with them.
    pub skipped: usize,
}

impl Validator<'_> {
    /// Checks `value` against every keyword of `schema`.
    pub fn apply(&mut self, schema: &Value, value: &Value) -> Checked {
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
                    self.check_value(keywords, keyword, rule, value)?;
                    self.check_members(keywords, keyword, rule, value)?;
                    self.check_subschemas(keywords, keyword, rule, value)?;
                }
                self.depth -= 1;
            }
            _ => {}
        }
        Ok(())
    }

    /// Applies `schema` to the member of the current value that is under `key`.
    pub fn apply_at(&mut self, key: &str, schema: &Value, member: &Value) -> Checked {
        self.place.push(prefix(key, 80).into());
        self.apply(schema, member)?;
        self.place.pop();
        Ok(())
    }

    /// The kind of the first fault that `schema` would find, without reporting it.
    pub fn first_fault(&mut self, schema: &Value, value: &Value) -> Checked<Option<FindingKind>> {
        let faults = std::mem::take(&mut self.faults);
        let place = std::mem::take(&mut self.place);
        let max_faults = std::mem::replace(&mut self.max_faults, 1);
        self.apply(schema, value)?;
        let first = self.faults.first().map(|&(kind, _)| kind);
        self.faults = faults;
        self.place = place;
        self.max_faults = max_faults;
        Ok(first)
    }

    pub fn is_full(&self) -> bool {
        self.faults.len() >= self.max_faults
    }

    /// Reports a fault at the current place.
    pub fn fault(&mut self, kind: FindingKind, problem: String) {
        let detail = match self.place.is_empty() {
            true => problem,
            false => format!("at /{}: {problem}", self.place.join("/")),
        };
        if !self.is_full() {
            self.faults.push((kind, prefix(&detail, 300).into()));
        }
    }

    /// Returns `None`, and counts the keyword as skipped, if the pattern cannot be used.
    pub fn matches(&mut self, pattern: &str, text: &str) -> Checked<Option<bool>> {
        let matches = self.budget.matches(pattern, text)?;
        self.skipped += usize::from(matches.is_none());
        Ok(matches)
    }
}
