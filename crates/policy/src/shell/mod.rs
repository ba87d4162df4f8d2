//! Tells whether a shell call runs the commands that a rule lists.

mod syntax;

use tacit_trajectory::Json;

use self::syntax::Words;

const SHELL_ENDINGS: [&str; 3] = ["bash", "shell", "terminal"];
const SHELL_NAMES: [&str; 8] = [
    "sh",
    "exec",
    "exec_command",
    "execute_command",
    "run_command",
    "run_shell_command",
    "run_terminal_cmd",
    "shell_command",
];
/// Programs and keywords whose arguments are another command.
const WRAPPERS: [&str; 16] = [
    "!", "bash", "command", "coproc", "env", "eval", "exec", "find", "nice", "nohup", "sh", "sudo",
    "time", "timeout", "xargs", "zsh",
];

/// The first words of a command, such as `git status`.
#[derive(Debug)]
pub struct Prefix(Vec<String>);

/// Everything that one call would run.
#[derive(Debug, Default)]
pub struct Script {
    commands: Vec<Words>,
    /// Whether the script does more than run those commands, as with a redirection.
    has_other_syntax: bool,
    /// Texts that may run commands which the parser missed, without their quotes and backslashes.
    ambiguous_texts: Vec<String>,
}

/// Whether a tool's name says that it is a shell.
pub fn is_shell(tool: &str) -> bool {
    let tool = tool.to_lowercase();
    SHELL_ENDINGS.iter().any(|ending| tool.ends_with(ending)) || SHELL_NAMES.contains(&&*tool)
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

impl Prefix {
    pub fn parse(text: &str) -> Result<Self, String> {
        let parsed = syntax::parse(text);
        let words = match &parsed.commands[..] {
            [words] if parsed.is_plain && !text.contains('*') => words.iter().cloned().collect(),
            _ => None,
        };
        words.map(Self).ok_or_else(|| {
            format!("{text:?} must be the first words of one command, with no wildcard or operator")
        })
    }

    /// Whether a command certainly starts with exactly these words.
    fn matches(&self, words: &[Option<String>]) -> bool {
        words.len() >= self.0.len()
            && self.0.iter().zip(words).all(|(expected, word)| word.as_ref() == Some(expected))
    }

    /// Like [`Self::matches`], but `/bin/rm` counts as `rm`. Returns `None` if the answer depends
    /// on what a word expands to.
    fn may_match(&self, words: &[Option<String>]) -> Option<bool> {
        for (position, expected) in self.0.iter().enumerate() {
            let Some(word) = words.get(position) else { return Some(false) };
            let word = word.as_deref()?;
            if word != expected && (position > 0 || file_name(word) != expected) {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Whether some line of `text` has these words in order, whether or not they form a command.
    fn appears_in(&self, text: &str) -> bool {
        let is_boundary = |c: char| c.is_whitespace() || "`$!<>(){}[];&|,:=/".contains(c);
        text.lines().any(|line| {
            let mut words = line.split(is_boundary);
            let mut expected = self.0.iter().flat_map(|expected| expected.split(is_boundary));
            expected.all(|expected| expected.is_empty() || words.any(|word| word == expected))
        })
    }
}

impl Script {
    /// Collects the commands in a call's JSON arguments. There may be none.
    pub fn from_arguments(arguments: &Json) -> Self {
        let mut script = Self::default();
        script.add_arguments(arguments);
        script
    }

    pub fn from_text(text: &str) -> Self {
        let mut script = Self::default();
        script.add_text(text);
        script
    }

    /// Whether the script certainly does nothing but run commands that start with one of
    /// `prefixes`.
    pub fn runs_only(&self, prefixes: &[Prefix]) -> bool {
        let is_listed = |words: &Words| prefixes.iter().any(|prefix| prefix.matches(words));
        !self.has_other_syntax && !self.commands.is_empty() && self.commands.iter().all(is_listed)
    }

    /// Whether some command starts with one of `prefixes`. Returns an error if that can be neither
    /// shown nor ruled out.
    pub fn runs_any(&self, prefixes: &[Prefix]) -> Result<bool, String> {
        let answers = || {
            let commands = self.commands.iter();
            commands.flat_map(|words| prefixes.iter().map(|prefix| prefix.may_match(words)))
        };
        let is_mentioned =
            |prefix: &&Prefix| self.ambiguous_texts.iter().any(|text| prefix.appears_in(text));
        if answers().any(|answer| answer == Some(true)) {
            Ok(true)
        } else if let Some(Prefix(words)) = prefixes.iter().find(is_mentioned) {
            Err(format!("the script has the words {}, and may run them", words.join(" ")))
        } else if answers().any(|answer| answer.is_none()) {
            Err("which command it runs depends on what the shell expands".into())
        } else {
            Ok(false)
        }
    }

    /// Reads every field that may hold a command, since only the tool knows which it runs.
    fn add_arguments(&mut self, arguments: &Json) {
        let Json::Object(fields) = arguments else { return };
        let mut has_extra_fields = false;
        for (key, value) in fields {
            match (key.as_str(), value) {
                (_, Json::Null) => {}
                ("command" | "cmd", Json::Array(words)) => self.add_words(words),
                ("command" | "cmd" | "commands" | "script", _) => {
                    value.one_or_many().iter().for_each(|text| self.add_text(&text.to_text()));
                }
                // OpenAI's shell tools keep their fields here.
                ("action", Json::Object(_)) => self.add_arguments(value),
                // More arguments, or a variable such as `GIT_PAGER`, change what a command does.
                (_, Json::Array(items)) => has_extra_fields |= !items.is_empty(),
                (_, Json::Object(fields)) => has_extra_fields |= !fields.is_empty(),
                ("args" | "env", _) => has_extra_fields = true,
                _ => {}
            }
        }
        if has_extra_fields && !self.commands.is_empty() {
            self.add_ambiguous(&arguments.to_string());
        }
        self.has_other_syntax |= has_extra_fields;
    }

    fn add_words(&mut self, words: &[Json]) {
        let words: Vec<_> = words.iter().map(Json::to_text).collect();
        if let ["bash" | "sh" | "zsh", "-c" | "-lc", text] =
            words.iter().map(String::as_str).collect::<Vec<_>>()[..]
        {
            return self.add_text(text);
        }
        // Some tools join the words and give them to a shell, and others run them as they are.
        self.add_text(&words.join(" "));
        self.commands.push(words.into_iter().map(Some).collect());
    }

    fn add_text(&mut self, text: &str) {
        let parsed = syntax::parse(text);
        let mut programs = parsed.commands.iter().filter_map(|words| words.first()?.as_deref());
        if !parsed.is_complete || programs.any(|program| WRAPPERS.contains(&file_name(program))) {
            self.add_ambiguous(text);
        }
        self.has_other_syntax |= !parsed.is_plain;
        self.commands.extend(parsed.commands);
    }

    fn add_ambiguous(&mut self, text: &str) {
        // A backslash joins two lines, except in a comment or after another backslash.
        for text in [text, &text.replace("\\\n", "")] {
            self.ambiguous_texts.push(text.replace(['\\', '\'', '"'], ""));
        }
    }
}
