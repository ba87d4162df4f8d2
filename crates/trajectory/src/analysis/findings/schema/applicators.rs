//! The keywords that apply other schemas, to a value's members or to the value itself.

use serde_json::{Map, Value};

use super::validator::{Checked, Keywords, Validator};
use crate::analysis::findings::finding::FindingKind;
use crate::text::excerpt;

impl Validator<'_> {
    /// Checks `keyword`, if it is about the members of an object or an array.
    pub(super) fn check_members(
        &mut self,
        keywords: &Keywords,
        keyword: &str,
        rule: &Value,
        value: &Value,
    ) -> Checked {
        match (keyword, value) {
            (
                "properties" | "patternProperties" | "additionalProperties" | "propertyNames",
                Value::Object(fields),
            ) => {
                for (key, member) in fields {
                    self.budget.spend(key.len())?;
                    self.check_field(keywords, keyword, rule, key, member)?;
                }
            }
            ("prefixItems" | "items" | "additionalItems", Value::Array(items)) => {
                let tuple = ["prefixItems", "items"]
                    .iter()
                    .find_map(|name| keywords.get(*name)?.as_array());
                let listed = tuple.map_or(0, Vec::len);
                for (index, item) in items.iter().enumerate() {
                    self.budget.spend(0)?;
                    let schema = match rule {
                        Value::Array(schemas) => schemas.get(index),
                        _ if keyword != "items" && tuple.is_none() => None,
                        schema => (index >= listed).then_some(schema),
                    };
                    schema
                        .map_or(Ok(()), |schema| self.apply_at(&index.to_string(), schema, item))?;
                }
            }
            ("contains", Value::Array(items)) => {
                let least = keywords.get("minContains").and_then(Value::as_u64).unwrap_or(1);
                let mut count = 0;
                for item in items {
                    count += u64::from(self.first_fault(rule, item)?.is_none());
                }
                self.expect(count >= least, "too few items are of the kind that it must contain");
            }
            _ => {}
        }
        Ok(())
    }

    fn check_field(
        &mut self,
        keywords: &Keywords,
        keyword: &str,
        rule: &Value,
        key: &str,
        member: &Value,
    ) -> Checked {
        match keyword {
            "properties" => {
                rule.get(key).map_or(Ok(()), |schema| self.apply_at(key, schema, member))
            }
            "propertyNames" => self.apply_at(key, rule, &key.into()),
            "patternProperties" => {
                for (pattern, schema) in members(Some(rule)) {
                    if self.matches(pattern, key)? == Some(true) {
                        self.apply_at(key, schema, member)?;
                    }
                }
                Ok(())
            }
            _ if self.is_declared(keywords, key)? => Ok(()),
            _ if *rule == Value::Bool(false) => {
                self.fault(FindingKind::ExtraArgument, format!("{} is not allowed", excerpt(key)));
                Ok(())
            }
            _ => self.apply_at(key, rule, member),
        }
    }

    fn is_declared(&mut self, keywords: &Keywords, key: &str) -> Checked<bool> {
        for (pattern, _) in members(keywords.get("patternProperties")) {
            if self.matches(pattern, key)? != Some(false) {
                return Ok(true);
            }
        }
        Ok(keywords.get("properties").is_some_and(|properties| properties.get(key).is_some()))
    }

    /// Checks `keyword`, if it applies other schemas to the value itself.
    pub(super) fn check_subschemas(
        &mut self,
        keywords: &Keywords,
        keyword: &str,
        rule: &Value,
        value: &Value,
    ) -> Checked {
        // A skipped keyword makes a schema pass too easily, so `not`, `oneOf` and `if` then prove nothing.
        let skipped = self.skipped;
        match (keyword, rule) {
            ("$ref", Value::String(place)) => {
                self.budget.spend(4 * place.len())?;
                let root = self.root;
                let target = place.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
                self.apply(target.ok_or("its schema refers to one that was not sent")?, value)?;
            }
            ("$dynamicRef" | "$recursiveRef", _) => {
                return Err("its schema has a dynamic reference");
            }
            ("unevaluatedProperties" | "unevaluatedItems" | "maxContains", _) => self.skipped += 1,
            ("allOf", Value::Array(schemas)) => {
                schemas.iter().try_for_each(|schema| self.apply(schema, value))?
            }
            ("anyOf" | "oneOf", Value::Array(_))
                if value.is_null() && keywords.contains_key("nullable") => {}
            ("anyOf", Value::Array(schemas)) => _ = self.count_fitting(schemas, value, 1)?,
            ("oneOf", Value::Array(schemas)) => {
                let is_one = self.count_fitting(schemas, value, 2)? < 2 || self.skipped > skipped;
                self.expect(is_one, "the value has more than one of the forms of its oneOf");
            }
            ("not", _) => {
                let is_met = self.first_fault(rule, value)?.is_some() || self.skipped > skipped;
                self.expect(is_met, "the value has a form that is not allowed");
            }
            ("if", _) => {
                let branch = if self.first_fault(rule, value)?.is_none() { "then" } else { "else" };
                let branch = keywords.get(branch).filter(|_| self.skipped == skipped);
                branch.map_or(Ok(()), |schema| self.apply(schema, value))?;
            }
            ("dependentRequired" | "dependentSchemas" | "dependencies", _) => {
                for (key, dependent) in members(Some(rule)) {
                    self.budget.spend(key.len())?;
                    match dependent {
                        _ if value.get(key).is_none() => {}
                        Value::Array(names) => self.require(names, value)?,
                        schema => self.apply(schema, value)?,
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// How many of `schemas` the value fits, up to `enough`. To fit none is a fault.
    fn count_fitting(&mut self, schemas: &[Value], value: &Value, enough: usize) -> Checked<usize> {
        let mut fitting = 0;
        let mut kind = FindingKind::MistypedArgument;
        for schema in schemas {
            match self.first_fault(schema, value)? {
                None if fitting + 1 == enough => return Ok(enough),
                None => fitting += 1,
                Some(FindingKind::MistypedArgument) => {}
                Some(_) => kind = FindingKind::InvalidArgument,
            }
        }
        if fitting == 0 {
            self.fault(kind, "the value has none of the forms that are allowed".into());
        }
        Ok(fitting)
    }

    fn expect(&mut self, is_met: bool, problem: &str) {
        if !is_met {
            self.fault(FindingKind::InvalidArgument, problem.into());
        }
    }
}

fn members(object: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.and_then(Value::as_object).into_iter().flat_map(Map::iter)
}
