//! The keywords that say something of a value itself.

use serde_json::Value;

use super::validator::{Checked, Keywords, Validator};
use crate::analysis::findings::finding::FindingKind;
use crate::text::excerpt;

impl Validator<'_> {
    /// Checks `keyword`, if it constrains the value itself.
    pub(super) fn check_value(
        &mut self,
        keywords: &Keywords,
        keyword: &str,
        rule: &Value,
        value: &Value,
    ) -> Checked {
        let is_met = match (keyword, rule, value) {
            ("type", ..) => return self.check_type(keywords, rule, value),
            ("required", Value::Array(names), Value::Object(_)) => {
                return self.require(names, value);
            }
            ("enum", _, Value::Null) if is_nullable(keywords) => true,
            ("enum", Value::Array(choices), _) => self.is_among(choices, value)?,
            ("const", ..) => self.equal(rule, value)?,
            ("pattern", Value::String(pattern), Value::String(text)) => {
                self.matches(pattern, text)?.unwrap_or(true)
            }
            ("uniqueItems", Value::Bool(true), Value::Array(items)) => self.are_unique(items)?,
            ("minLength" | "maxLength", _, Value::String(text)) => {
                self.budget.spend(text.len() / 8)?;
                is_within(keyword, rule, text.chars().count())
            }
            ("minItems" | "maxItems", _, Value::Array(items)) => {
                is_within(keyword, rule, items.len())
            }
            ("minProperties" | "maxProperties", _, Value::Object(fields)) => {
                is_within(keyword, rule, fields.len())
            }
            _ => (rule.as_f64().zip(value.as_f64())).is_none_or(|(limit, number)| {
                meets_numeric_limit(keywords, keyword, limit, number)
            }),
        };
        if !is_met {
            let rule = match rule {
                Value::Number(limit) => format!(" of {limit}"),
                Value::String(text) => format!(", {}", excerpt(text)),
                _ => String::new(),
            };
            self.fault(
                FindingKind::InvalidArgument,
                format!("the value breaks its {keyword}{rule}"),
            );
        }
        Ok(())
    }

    fn check_type(&mut self, keywords: &Keywords, rule: &Value, value: &Value) -> Checked {
        let names = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice);
        self.budget.spend(8 * names.len())?;
        let fits = |name: &Value| name.as_str().is_none_or(|name| has_type(value, name));
        let is_allowed = names.iter().any(fits) || value.is_null() && is_nullable(keywords);
        if !is_allowed {
            let names = Vec::from_iter(names.iter().filter_map(Value::as_str).take(8));
            let problem = format!("the value must be of type {}", names.join(" or "));
            self.fault(FindingKind::MistypedArgument, problem);
        }
        Ok(())
    }

    pub(super) fn require(&mut self, names: &[Value], object: &Value) -> Checked {
        for name in names.iter().map(Value::as_str) {
            self.budget.spend(name.map_or(0, str::len))?;
            if let Some(name) = name.filter(|name| object.get(name).is_none()) {
                self.fault(FindingKind::MissingArgument, format!("{} is missing", excerpt(name)));
            }
            if self.is_full() {
                break;
            }
        }
        Ok(())
    }

    fn is_among(&mut self, choices: &[Value], value: &Value) -> Checked<bool> {
        for choice in choices {
            if self.equal(choice, value)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn are_unique(&mut self, items: &[Value]) -> Checked<bool> {
        for (place, item) in items.iter().enumerate() {
            if self.is_among(&items[..place], item)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Equality as JSON Schema defines it, where 1 equals 1.0.
    fn equal(&mut self, a: &Value, b: &Value) -> Checked<bool> {
        self.budget.spend(a.as_str().map_or(0, |text| text.len() / 8))?;
        match (a, b) {
            (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
                Ok(x.as_f64() == y.as_f64())
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
                a.iter().zip(b).try_fold(true, |same, (a, b)| {
                    self.budget.spend(0)?;
                    Ok(same && self.equal(a, b)?)
                })
            }
            (Value::Object(a), Value::Object(b)) if a.len() == b.len() => {
                a.iter().try_fold(true, |same, (key, a)| {
                    self.budget.spend(key.len())?;
                    Ok(same && b.get(key).map_or(Ok(false), |b| self.equal(a, b))?)
                })
            }
            _ => Ok(a == b),
        }
    }
}

/// Tools are often written with Python's or Gemini's names for types. An unknown name allows
/// any value.
fn has_type(value: &Value, name: &str) -> bool {
    match name[..name.floor_char_boundary(8)].to_ascii_lowercase().as_str() {
        "object" | "dict" => value.is_object(),
        "array" | "list" | "tuple" => value.is_array(),
        "string" | "str" => value.is_string(),
        "integer" | "int" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "number" | "float" => value.is_number(),
        "boolean" | "bool" => value.is_boolean(),
        "null" => value.is_null(),
        _ => true,
    }
}

fn is_nullable(keywords: &Keywords) -> bool {
    keywords.get("nullable") == Some(&Value::Bool(true))
}

fn is_within(keyword: &str, limit: &Value, count: usize) -> bool {
    let is_minimum = keyword.starts_with("min");
    let count = count as f64;
    limit.as_f64().is_none_or(|limit| if is_minimum { count >= limit } else { count <= limit })
}

fn meets_numeric_limit(keywords: &Keywords, keyword: &str, limit: f64, number: f64) -> bool {
    // Draft 4 makes a limit exclusive with a boolean beside it.
    let is_excluded = |flag| number == limit && keywords.get(flag) == Some(&Value::Bool(true));
    match keyword {
        "minimum" => number >= limit && !is_excluded("exclusiveMinimum"),
        "maximum" => number <= limit && !is_excluded("exclusiveMaximum"),
        "exclusiveMinimum" => number > limit,
        "exclusiveMaximum" => number < limit,
        "multipleOf" if limit > 0.0 => {
            // In binary, 19.99 is not quite a multiple of 0.01.
            let times = number / limit;
            (times - times.round()).abs() <= 4.0 * f64::EPSILON * times.abs()
        }
        _ => true,
    }
}
