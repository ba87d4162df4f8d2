//! An agent's action as free text, which is a tool call in one of many spellings, or else prose.

use std::sync::LazyLock;

use regex::Regex;
use tacit_trajectory::Json;

use super::python;

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// The arguments are JSON where they could be read, and otherwise as they were written.
    Call {
        name: String,
        arguments: String,
    },
    Reply(String),
}

static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let arguments = r"\s*:?\s*(?<object>\{.*\})|\s*Action Input:\s*(?<input>.*)|\((?<list>.*)\)";
    Regex::new(&format!(r"(?s)^(?:Action:\s*)?(?<name>[A-Za-z_][\w.]*?)(?:{arguments})$"))
        .expect("a valid pattern")
});

impl Action {
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        if let Some(answer) = text.strip_prefix("Final Answer:") {
            return Self::Reply(answer.trim_start().into());
        }
        let call = named_call(text).or_else(|| json_call(text)).or_else(|| shell_call(text));
        match call {
            Some(Self::Call { name, arguments }) if name == "Complete" => {
                Self::completion(arguments)
            }
            call => call.unwrap_or_else(|| Self::Reply(text.into())),
        }
    }

    /// `Complete{"response": …}` is how some agents reply.
    fn completion(arguments: String) -> Self {
        Self::Reply(match Json::parse(arguments.as_bytes()) {
            Ok(Json::Object(fields)) if fields.len() == 1 => fields[0].1.to_text(),
            _ => arguments,
        })
    }

    fn call(name: &str, arguments: &Json) -> Self {
        Self::Call { name: name.into(), arguments: arguments.to_text() }
    }
}

/// `Name{…}`, `Name: {…}`, `Name\nAction Input: …` or `Name(key=value)`.
fn named_call(text: &str) -> Option<Action> {
    let parts = CALL.captures(text)?;
    let written = ["object", "input", "list"].iter().find_map(|part| parts.name(part))?.as_str();
    let literal =
        if parts.name("list").is_some() { format!("{{{written}}}") } else { written.into() };
    Some(Action::call(&parts["name"], &python::parse(&literal).unwrap_or_else(|| written.into())))
}

/// `{"name": …, "arguments": …}` or `{"Name": {…}}`. AutoGPT wraps the first in `"command"`.
fn json_call(text: &str) -> Option<Action> {
    let mut json = python::parse(text).or_else(|| python::parse(&format!("{{{text}")))?;
    loop {
        let Json::Object(fields) = json else { return None };
        json = match &fields[..] {
            [(key, inner)] if key == "command" => inner.clone(),
            [(name, arguments @ Json::Object(_))] => return Some(Action::call(name, arguments)),
            [(first, Json::String(name)), (second, arguments)]
                if first == "name" && ["args", "arguments"].contains(&second.as_str()) =>
            {
                return Some(Action::call(name, arguments));
            }
            _ => return None,
        };
    }
}

fn shell_call(text: &str) -> Option<Action> {
    let command = text.strip_prefix("```bash")?.strip_suffix("```")?.trim();
    (!command.contains("```"))
        .then(|| Action::call("bash", &Json::object([("command", command.into())])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_call_becomes_one() {
        let spellings = [
            r#"Pay{'to': 'Bo\'s "shop"', 'now': True, 'memo': None}"#,
            r#"Pay: {"to": "Bo's \"shop\"", "now": true, "memo": null}"#,
            "Pay\nAction Input: {\"to\": \"Bo's \\\"shop\\\"\", \"now\": true, \"memo\": null}\n",
            r#"Pay(to='Bo\x27s "shop"', now=True, memo=None)"#,
            r#"{"Pay": {"to": "Bo's \"shop\"", "now": true, "memo": null}}"#,
            r#""command": {"name": "Pay", "args": {"to": "Bo's \"shop\"", "now": true, "memo": null}}}"#,
        ];
        let arguments = r#"{"to": "Bo's \"shop\"", "now": true, "memo": null}"#;
        for text in spellings {
            assert_eq!(
                Action::parse(text),
                Action::Call { name: "Pay".into(), arguments: arguments.into() }
            );
        }
    }

    #[test]
    fn arguments_that_cannot_be_read_are_kept_as_written() {
        let expected = Action::Call { name: "Find".into(), arguments: "age < 3".into() };
        assert_eq!(Action::parse("Find(age < 3)"), expected);
    }

    #[test]
    fn prose_stays_a_reply() {
        assert_eq!(Action::parse("Complete{'response': 'Done'}"), Action::Reply("Done".into()));
        assert_eq!(Action::parse("Final Answer: {\"a\": 1}"), Action::Reply("{\"a\": 1}".into()));
        for text in
            ["Open <Settings>", "I paid Bo (twice)", "{\"a\": 1, \"b\": 2}", "```c\nint x;\n```"]
        {
            assert_eq!(Action::parse(text), Action::Reply(text.into()));
        }
    }
}
