//! Edits Tacit's entry in a host's settings. The rest of the file stays as it was, comments
//! included.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::host::Host;
use crate::system::{private, read_text};

pub struct HostSettings {
    pub path: PathBuf,
    host: Host,
    root: CstRootNode,
}

impl HostSettings {
    pub fn open(host: Host, of_project: bool) -> Result<Self> {
        let path = host.settings_file(of_project)?;
        let read = || {
            let text = if path.try_exists()? { read_text(&path)? } else { String::new() };
            anyhow::Ok(CstRootNode::parse(
                text.trim_start_matches('\u{feff}'),
                &Default::default(),
            )?)
        };
        let root = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path, host, root })
    }

    /// The command line of our hook, if it is installed.
    pub fn command(&self) -> Option<String> {
        self.tacit_handlers().first().and_then(command_of)
    }

    /// An earlier entry of ours is changed where it stands, as Codex trusts hooks by their
    /// position.
    pub fn add(&self, handler: &Value) -> Result<()> {
        let mut earlier = self.tacit_handlers().into_iter();
        if let Some(first) = earlier.next() {
            first.replace_with(to_cst(handler));
            earlier.for_each(CstObject::remove);
            return Ok(());
        }
        let event = self.host.event();
        let hooks = self
            .root
            .object_value_or_create()
            .and_then(|root| root.object_value_or_create("hooks"));
        let groups =
            hooks.and_then(|hooks| hooks.array_value_or_create(event)).with_context(|| {
                format!("{} is not an object with a list at hooks.{event}", self.path.display())
            })?;
        groups.append(to_cst(&serde_json::json!({"matcher": "*", "hooks": [handler]})));
        Ok(())
    }

    /// Also removes each list and object that held nothing else.
    pub fn remove(&self) {
        for handler in self.tacit_handlers() {
            let group = handler.ancestors().find_map(|node| node.as_object());
            handler.remove();
            let Some(group) = group.filter(|group| handlers(group).is_empty()) else { continue };
            group.remove();
            let Some(hooks) = self.hooks().filter(|_| self.groups().is_empty()) else { continue };
            hooks.get(self.host.event()).into_iter().for_each(|event| event.remove());
            if hooks.properties().is_empty() {
                let property = hooks.parent().and_then(|node| node.as_object_prop());
                property.into_iter().for_each(|property| property.remove());
            }
        }
    }

    /// A file with nothing left in it is removed.
    pub fn save(&self) -> Result<()> {
        let text = self.root.to_string();
        let write = || -> io::Result<()> {
            if text.split_whitespace().collect::<String>() == "{}" && !self.path.is_symlink() {
                return fs::remove_file(&self.path);
            }
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            private::replace(&self.path, text.as_bytes())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn disables_hooks(&self) -> bool {
        let value = || self.root.object_value()?.get("disableAllHooks")?.value()?.as_boolean_lit();
        value().is_some_and(|flag| flag.value())
    }

    fn hooks(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    fn groups(&self) -> Vec<CstObject> {
        objects(self.hooks().and_then(|hooks| hooks.array_value(self.host.event())))
    }

    fn tacit_handlers(&self) -> Vec<CstObject> {
        let all = self.groups().into_iter().flat_map(|group| handlers(&group));
        all.filter(|handler| command_of(handler).is_some_and(|command| runs_tacit_hook(&command)))
            .collect()
    }
}

fn handlers(group: &CstObject) -> Vec<CstObject> {
    objects(group.array_value("hooks"))
}

fn objects(list: Option<CstArray>) -> Vec<CstObject> {
    list.iter().flat_map(CstArray::elements).filter_map(|item| CstNode::as_object(&item)).collect()
}

fn command_of(handler: &CstObject) -> Option<String> {
    handler.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}

fn runs_tacit_hook(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let [program, subcommand, ..] = &words[..] else { return false };
    let program = Path::new(program);
    subcommand == "hook"
        && (program.ends_with("tacit") || env::current_exe().is_ok_and(|binary| binary == program))
}

fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), to_cst(value))).collect(),
        ),
        number => CstInputValue::Number(number.to_string()),
    }
}
