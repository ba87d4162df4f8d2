//! Takes the fields of an object one by one, and names the place of any that is wrong.

use super::limits::check_pieces;
use crate::{InputError, Json};

/// Far more than any message, part or tool has.
const MAX_FIELDS: usize = 10_000;

/// An object whose fields are taken one by one, so that what is left over can be accounted for.
pub struct Fields<'a> {
    path: String,
    remaining: Vec<(&'a str, &'a Json)>,
}

impl<'a> Fields<'a> {
    /// The fields of an object that are not null. `path` names it in errors, and is empty for the
    /// request itself.
    pub fn of(json: &'a Json, path: String) -> Result<Self, InputError> {
        let subject = || if path.is_empty() { "the trajectory" } else { &path };
        let Json::Object(fields) = json else {
            let problem = format!("is {}; it must be an object", json.kind());
            return Err(InputError::invalid(subject(), problem));
        };
        if fields.len() > MAX_FIELDS {
            let subject = subject();
            return Err(InputError::TooLong(format!(
                "{subject} has more than {MAX_FIELDS} fields"
            )));
        }
        json.refuse_repeated_keys(subject())?;
        let present = fields.iter().filter(|(_, value)| *value != Json::Null);
        Ok(Self { path, remaining: present.map(|(key, value)| (key.as_str(), value)).collect() })
    }

    /// The fields of a request. A bare list counts as the `messages` of one.
    pub fn of_request(json: &'a Json) -> Result<Self, InputError> {
        match json {
            Json::Array(_) => Ok(Self::of_one("messages", json)),
            _ => Self::of(json, String::new()),
        }
    }

    /// A request that has only this one field.
    pub fn of_one(key: &'a str, value: &'a Json) -> Self {
        Self { path: String::new(), remaining: vec![(key, value)] }
    }

    /// Whether the field is there and has not been taken.
    pub fn has(&self, key: &str) -> bool {
        self.remaining.iter().any(|(name, _)| *name == key)
    }

    /// Takes a field, and says whether it is `true`.
    pub fn is_true(&mut self, key: &str) -> bool {
        self.take(key) == Some(&Json::Bool(true))
    }

    /// What is left, as an object, less the `bookkeeping`.
    pub fn into_json(mut self, bookkeeping: &[&str]) -> Json {
        self.remaining.retain(|(key, _)| !bookkeeping.contains(key));
        Json::object(self.leftovers().into_iter().map(|(key, value)| (key, value.clone())))
    }

    /// The object's place in the input, such as `messages[2]`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The place of one of its fields.
    pub fn path_to(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    /// Takes a field of any type.
    pub fn take(&mut self, key: &str) -> Option<&'a Json> {
        let index = self.remaining.iter().position(|(name, _)| *name == key)?;
        Some(self.remaining.remove(index).1)
    }

    /// Takes a field that must be a string if it is there.
    pub fn string(&mut self, key: &str) -> Result<Option<&'a str>, InputError> {
        self.typed(key, "a string", Json::as_str)
    }

    /// Takes a field that must be there and be a string.
    pub fn required_string(&mut self, key: &str) -> Result<&'a str, InputError> {
        self.string(key)?.ok_or_else(|| InputError::invalid(self.path_to(key), "is missing"))
    }

    /// Takes an array, and gives each element with its path.
    pub fn list(
        &mut self,
        key: &str,
    ) -> Result<impl Iterator<Item = (String, &'a Json)> + use<'a>, InputError> {
        let items = self.typed(key, "an array", Json::as_array)?.unwrap_or_default();
        let path = self.path_to(key);
        Ok(items.iter().enumerate().map(move |(index, item)| (format!("{path}[{index}]"), item)))
    }

    /// Takes a request's messages, under the format's own `key` or under `messages`, each with
    /// its path.
    pub fn messages(&mut self, key: &str) -> Result<Vec<(String, &'a Json)>, InputError> {
        let key = [key, "messages"].into_iter().find(|key| self.has(key)).ok_or_else(|| {
            InputError::invalid(key, "is missing; send the conversation under that key")
        })?;
        let messages = self.list(key)?;
        check_pieces(messages.size_hint().0)?;
        Ok(messages.collect())
    }

    /// Drops the fields that are empty, so that they count as absent.
    pub fn without_blanks(mut self) -> Self {
        self.remaining.retain(|(_, value)| !value.is_blank());
        self
    }

    /// Takes a field that must be an object if it is there.
    pub fn object(&mut self, key: &str) -> Result<Option<Self>, InputError> {
        self.take(key).map(|json| Self::of(json, self.path_to(key))).transpose()
    }

    /// The fields that are left, even those that are empty.
    pub fn all(self) -> Vec<(&'a str, &'a Json)> {
        self.remaining
    }

    /// Takes the fields that are left, less those that are empty.
    pub fn leftovers(&mut self) -> Vec<(&'a str, &'a Json)> {
        self.remaining.drain(..).filter(|(_, value)| !value.is_blank()).collect()
    }

    fn typed<T>(
        &mut self,
        key: &str,
        expected: &str,
        read: fn(&'a Json) -> Option<T>,
    ) -> Result<Option<T>, InputError> {
        let Some(value) = self.take(key) else { return Ok(None) };
        let problem = || format!("is {}; it must be {expected}", value.kind());
        read(value).map(Some).ok_or_else(|| InputError::invalid(self.path_to(key), problem()))
    }
}
