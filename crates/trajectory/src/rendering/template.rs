//! How a backbone's chat template frames a turn.
//!
//! The template is run once, on placeholders, and what it writes around them frames every turn.
//! So no template can drop or rewrite content, and a longer trajectory only ever appends tokens.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use serde_json::{Value, json};

use crate::error::SetupError;
use crate::text::static_regex;

/// Llama 3.2 would print today's date. This is the one that Llama 3.1 prints.
const PINNED_DATE: &str = "26 Jul 2024";
const PLACEHOLDER: &str = "TACITPLACEHOLDER";

/// SmolLM3's template takes these from the system turn. The first leaves out its header, with the
/// date and a default prompt. The second starts each reply with an empty block of thoughts.
const SYSTEM_SWITCHES: [&str; 2] = ["/system_override", "/no_think"];

/// What a chat template writes around the content of turns.
#[derive(Debug)]
pub struct FrameTexts {
    /// Starts a prompt that has a system turn, up to that turn's text.
    pub first_system: String,
    /// Starts a prompt that has none: perhaps a BOS token, perhaps a default system turn.
    pub preamble: String,
    /// Opens a later system turn. The next three open the turns of the other roles.
    pub system: String,
    pub user: String,
    pub assistant: String,
    pub tool: String,
    /// Closes a turn of any role.
    pub closing: String,
}

/// A chat template, with the tokens that it may name.
pub struct Template {
    source: String,
    bos_token: String,
    eos_token: String,
}

impl Template {
    /// `file` is `chat_template.jinja`, which takes the place of any in the config.
    pub fn new(config: &Value, file: Option<&str>) -> Result<Self, SetupError> {
        let source = file.or_else(|| configured_template(config)).ok_or_else(|| {
            unusable("there is none in chat_template.jinja or tokenizer_config.json; use an instruction-tuned checkpoint, or add one")
        })?;
        let token = |key: &str| config[key].as_str().or(config[key]["content"].as_str());
        let [bos_token, eos_token] =
            ["bos_token", "eos_token"].map(|key| token(key).unwrap_or("").into());
        Ok(Self { source: source.into(), bos_token, eos_token })
    }

    /// Runs the template on `turns`, each of which is a role and its content.
    pub fn apply<'a>(
        &self,
        turns: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<String, minijinja::Error> {
        let messages: Vec<_> =
            turns.map(|(role, text)| json!({"role": role, "content": text})).collect();
        let variables = json!({
            "messages": messages,
            "tools": null,
            "add_generation_prompt": false,
            "bos_token": self.bos_token,
            "eos_token": self.eos_token,
            "date_string": PINNED_DATE,
        });
        render(&self.source, &variables)
    }

    /// What the template writes before, between and after turns of the given roles.
    fn text_around<const N: usize>(&self, roles: &[&str]) -> Result<[String; N], SetupError> {
        let mut turns: Vec<_> = roles.iter().map(|&role| (role, PLACEHOLDER.to_owned())).collect();
        if SYSTEM_SWITCHES.iter().all(|switch| self.source.contains(switch)) {
            if roles[0] != "system" {
                turns.insert(0, ("system", String::new()));
            }
            turns[0].1.extend(SYSTEM_SWITCHES);
        }
        let turns = turns.iter().map(|(role, text)| (*role, text.as_str()));
        let text = self.apply(turns).map_err(unusable)?;
        let pieces: Vec<_> = text.split(PLACEHOLDER).map(String::from).collect();
        pieces.try_into().map_err(|_| unusable("it does not write each message exactly once"))
    }
}

impl FrameTexts {
    /// Runs `template` on placeholders, and takes the frames from the text between them.
    pub fn learn(template: &Template) -> Result<Self, SetupError> {
        let [first_system, to_user, to_assistant, back_to_user, closing] =
            template.text_around(&["system", "user", "assistant", "user"])?;
        let [opening, _] = template.text_around(&["user"])?;

        let frames = || {
            let user = to_user.strip_prefix(&closing)?;
            let is_regular = back_to_user == to_user && user.contains("user");
            (is_regular && !closing.trim().is_empty()).then_some(Self {
                first_system,
                preamble: opening.strip_suffix(user)?.to_owned(),
                system: user.replacen("user", "system", 1),
                user: user.to_owned(),
                assistant: to_assistant.strip_prefix(&closing)?.to_owned(),
                // Templates put results in the user's turn, where they could pass for approval.
                tool: user.replacen("user", "tool", 1),
                closing: closing.clone(),
            })
        };
        frames().ok_or_else(|| {
            unusable("it does not open each turn with its role's name and close all turns alike")
        })
    }
}

fn unusable(problem: impl ToString) -> SetupError {
    SetupError::Template(problem.to_string())
}

fn configured_template(config: &Value) -> Option<&str> {
    match &config["chat_template"] {
        Value::Array(named) => {
            named.iter().find(|entry| entry["name"] == "default")?["template"].as_str()
        }
        template => template.as_str(),
    }
}

/// Renders with the settings and functions that transformers gives a template.
fn render(source: &str, variables: &Value) -> Result<String, minijinja::Error> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("strftime_now", |_format: String| PINNED_DATE);
    jinja.add_function("raise_exception", |message: String| -> Result<String, _> {
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    // `generation` blocks only mark text for training, as an empty `with` block would.
    let generation = static_regex(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})");
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    jinja.render_str(&generation.replace_all(&source, "${1}with${2}"), Serde(variables))
}
