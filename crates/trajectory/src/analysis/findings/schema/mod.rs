//! Checks arguments against a tool's JSON Schema, which may come from a server that is not trusted.
//!
//! A general validator cannot be stopped part of the way, and refuses a whole schema over one
//! keyword. This one works within a [`Budget`], takes the dialects that tools are written in, and
//! passes over only the keyword that it cannot use.

mod applicators;
mod assertions;
mod budget;
mod validator;

use serde_json::Value;

pub use self::budget::{Budget, Unchecked};
use self::validator::{Checked, validate};
use super::finding::Fault;
use crate::json::Json;

/// The schema of a tool's parameters.
pub struct Schema(Value);

impl Schema {
    pub fn new(parameters: &Json) -> Checked<Self> {
        let mut document = value_of(parameters)?;
        let keywords = document.as_object_mut().ok_or("its parameters are not a schema")?;
        // Schemas allow extra arguments unless told not to, but no function takes them.
        let open = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"];
        if keywords.contains_key("properties")
            && !open.iter().any(|keyword| keywords.contains_key(*keyword))
        {
            keywords.insert("additionalProperties".into(), false.into());
        }
        Ok(Self(document))
    }

    pub fn check(&self, arguments: &Json, budget: &mut Budget) -> Checked<Vec<Fault>> {
        validate(&self.0, &value_of(arguments)?, budget)
    }
}

/// Converts by way of text, so that a number of any size stays a number.
fn value_of(json: &Json) -> Checked<Value> {
    serde_json::from_str(&json.to_string())
        .map_err(|_| "it holds a number that JSON does not allow")
}
