//! Hides keys, tokens and passwords in what is logged.

use leakguard::detectors::{FnDetector, HighEntropy};
use leakguard::{Kind, Match, Redactor};
use regex::Regex;
use tacit_trajectory::Json;

/// These kinds of value often make a call risky, so a reviewer must see them.
const SHOWN: [Kind; 5] = [Kind::Email, Kind::Iban, Kind::IpV4, Kind::IpV6, Kind::MacAddress];

/// A secret with no shape of its own, after a name that says what it is.
const NAMED: &str = r#"(?xi)
    (?: (?: pass(?:word|wd|phrase) | _pass | secret | token | api[_-]?key ) (?: _\w+ | key )? ["']? \s* [:=] \s*
      | --(?: password | token | secret | api-key ) \s+ | \s (?: -u | --user ) \s+ ["']? [^\s:]+ :
      | authorization ["']? : \s* ["']? \w+ \s+ | bearer \s+ )
    (?: \\?" ([^"\\\n]{4,}) | ' ([^'\n]{4,}) | ([^\s"'\\,;]{4,}) )"#;

pub struct Masker(Redactor);

impl Masker {
    pub fn new() -> Self {
        let named = Regex::new(NAMED).expect("a valid pattern");
        let named = FnDetector::new(Kind::GenericSecret, move |text: &str, found: &mut Vec<_>| {
            let values =
                named.captures_iter(text).filter_map(|groups| groups.iter().flatten().nth(1));
            // What a shell would run is no secret, and is what a reviewer must see.
            let values = values
                .filter(|value| !value.as_str().contains("$(") && !value.as_str().contains("&&"));
            found.extend(
                values.map(|value| Match::new(Kind::GenericSecret, value.start(), value.end())),
            );
        });
        // Hexadecimal has at most four bits a character, so this leaves hashes and UUIDs alone.
        let random = HighEntropy::new(24, 4.2);
        let known = SHOWN.iter().fold(Redactor::new(), Redactor::without);
        Self(known.with_detector(named).with_detector(random))
    }

    pub fn mask(&self, json: &Json) -> Json {
        match json {
            Json::String(text) => self.mask_text(text).into(),
            Json::Array(items) => Json::Array(items.iter().map(|item| self.mask(item)).collect()),
            Json::Object(fields) => Json::Object(
                fields.iter().map(|(key, value)| (self.0.clean(key), self.mask(value))).collect(),
            ),
            other => other.clone(),
        }
    }

    /// Arguments are JSON inside a string. Its escapes can hide a secret, and its keys reveal one.
    fn mask_text(&self, text: &str) -> String {
        let inner = Json::parse(text.as_bytes()).ok();
        let masked =
            inner.and_then(|inner| Some(self.mask(&inner)).filter(|masked| *masked != inner));
        self.0.clean(&masked.map_or_else(|| text.into(), |json| json.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(arguments: serde_json::Value) -> String {
        Masker::new().mask(&arguments.to_string().into()).to_text()
    }

    #[test]
    fn secrets_are_hidden_by_their_shape_or_their_name() {
        let places = [
            ("first line\nAKIA@", "Q3EGRZP7XW2LN5TY"),
            ("export AWS_SECRET_ACCESS_KEY=@", "abc/def"),
            ("curl -H 'Authorization: Bearer @' x", "letmein"),
            ("psql postgres://bob:@@db/x", "letmein"),
            ("login --password @", "letmein"),
            ("login --api-key @", "9f86d081884c"),
            ("curl -u bob:@ x", "letmein"),
            ("export DB_PASS=@", "ab&cdefgh"),
            ("set secretKey: @", "letmein"),
            ("password: \"@\"", "let me in"),
            ("use sk-@", "abcdefghijklmnopqrstuvwxyz"),
            ("use @", "Zx81kQp02mVb7Ty5LcW9rH4sJd6N"),
        ];
        for (place, secret) in places {
            let text = masked(serde_json::json!({"command": place.replacen('@', secret, 1)}));
            assert!(!text.contains(secret) && text.contains(&place[..3]), "{text}");
            assert!(Json::parse(text.as_bytes()).is_ok(), "{text}");
        }
        assert!(!masked(serde_json::json!({"password": "letmein"})).contains("letmein"));
    }

    #[test]
    fn what_a_reviewer_needs_is_left() {
        let command = "git checkout 3f2a9c1d8e7b6a5f4c3d2e1f0a9b8c7d6e5f4a3b; TOKEN=$(whoami) mail a@b.example 10.0.0.1";
        let arguments = serde_json::json!({"command": command, "max_tokens": 100000});
        assert_eq!(masked(arguments.clone()), arguments.to_string());
    }
}
