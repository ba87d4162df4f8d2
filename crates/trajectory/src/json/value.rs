//! The JSON value type, and ways to look inside one.

use std::collections::HashSet;

use crate::error::InputError;
use crate::text::excerpt;

/// A JSON value that keeps key order, duplicate keys and the spelling of numbers.
///
/// A guard must see what the tool will see, and `serde_json::Value` would drop a duplicate key and
/// round a long number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Json {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number as it was spelled, which may be Python's `NaN` or `Infinity`.
    Number(String),
    /// A string, with its escapes decoded.
    String(String),
    /// An array.
    Array(Vec<Json>),
    /// An object's keys and values in order, duplicates included.
    Object(Vec<(String, Json)>),
}

impl Json {
    /// An object of those `fields` that are not null.
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Json)>) -> Self {
        let present = fields.into_iter().filter(|(_, value)| *value != Self::Null);
        Self::Object(present.map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// An object's first value for `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Json> {
        let Self::Object(fields) = self else { return None };
        let (_, value) = fields.iter().find(|(name, _)| name == key)?;
        (*value != Self::Null).then_some(value)
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The items, if this is an array.
    pub fn as_array(&self) -> Option<&[Json]> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    /// An array's items, or else this value alone.
    pub fn one_or_many(&self) -> &[Json] {
        self.as_array().unwrap_or(std::slice::from_ref(self))
    }

    /// Fails if this is an object that has a key twice. `subject` names the object in the error.
    ///
    /// Parsers differ on which value wins, so the agent's platform could act on one that went unread.
    pub fn refuse_repeated_keys(&self, subject: &str) -> Result<(), InputError> {
        let Self::Object(fields) = self else { return Ok(()) };
        let mut seen = HashSet::new();
        fields.iter().find(|(key, _)| !seen.insert(key)).map_or(Ok(()), |(key, _)| {
            let problem = format!("has the key {} twice; send it once", excerpt(key));
            Err(InputError::invalid(subject, problem))
        })
    }

    /// A string's text, or any other value written as JSON.
    pub fn to_text(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), String::from)
    }

    /// Calls `visit` with every key and every string at any depth, in the order written.
    pub(crate) fn for_each_string<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::String(text) => visit(text),
            Self::Array(items) => items.iter().for_each(|item| item.for_each_string(visit)),
            Self::Object(fields) => {
                for (key, value) in fields {
                    visit(key);
                    value.for_each_string(visit);
                }
            }
            Self::Null | Self::Bool(_) | Self::Number(_) => {}
        }
    }

    /// Whether this is null, or an empty string, array or object.
    pub(crate) fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(_) | Self::Number(_) => false,
            Self::String(text) => text.is_empty(),
            Self::Array(items) => items.is_empty(),
            Self::Object(fields) => fields.is_empty(),
        }
    }

    /// The kind of value, for use in a sentence.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
