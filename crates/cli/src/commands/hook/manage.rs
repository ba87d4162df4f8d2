//! The subcommands that install and uninstall the hook, and show and stop its background processes.

use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::parser::ValueSource;
use clap::{Args, ValueEnum};

use super::answer::{DEFAULT_PROBE, HookFlags};
use crate::hook::background::Address;
use crate::hook::{Host, HostSettings};
use crate::output::{self, Status};

const STARTING_POLICY: &str = include_str!("../../../../../policies/coding.toml");
/// This is long enough to check a file of a few pages on two cores.
const INSTALLED_TIMEOUT: Duration = Duration::from_secs(120);
/// How much longer the host waits than the hook does.
const MARGIN: Duration = Duration::from_secs(10);
/// These flags may name a folder, and otherwise name something built in or on the hub.
const FOLDER_OR_NAME: [&str; 2] = ["probe", "model"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fetch the guard, and add the hook to a host's settings with any flags given here
    Install {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        hook: Box<HookFlags>,
    },
    /// Take the hook out of a host's settings
    Uninstall(Target),
    /// Show where the hook is installed, and which background processes are running
    Status,
    /// End the background processes; the next call starts one again
    Stop,
}

#[derive(Args)]
pub struct Target {
    host: Host,
    /// For the project in this folder, and not for the user
    #[arg(long)]
    project: bool,
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Install { target, hook } => install(&target, &hook)?,
            Self::Uninstall(target) => uninstall(&target)?,
            Self::Status => status()?,
            Self::Stop => {
                let stopped = Address::all()?.iter().filter_map(Address::stop).count();
                output::line(format!("Background processes stopped: {stopped}"))?;
            }
        }
        Ok(Status::Handled)
    }
}

/// Nothing is written until the guard has loaded, so a failure leaves the host as it was.
fn install(&Target { host, project }: &Target, hook: &HookFlags) -> Result<()> {
    let mut words = vec![text_of(&env::current_exe()?)?, "hook".into(), "--ignore-env".into()];
    words.extend(given_flags()?);
    if hook.timeout.is_none() {
        words.extend(["--timeout".into(), INSTALLED_TIMEOUT.as_secs().to_string()]);
    }
    let rules = hook.checker.policy.read()?;
    let starting_policy =
        (rules.is_none() && !hook.checker.is_remote()).then(policy_file).transpose()?;
    if let Some(file) = &starting_policy {
        words.extend(["--policy".into(), text_of(file)?]);
    }
    let command = shlex::try_join(words.iter().map(String::as_str))?;
    let handler = host.handler(&command, hook.timeout.unwrap_or(INSTALLED_TIMEOUT) + MARGIN);
    HostSettings::open(host, project)?.add(&handler)?;

    // This fetches and converts the weights now, and not during the first call.
    hook.checker.open(DEFAULT_PROBE, &rules.unwrap_or_default())?.probes()?;
    if let Some(file) = starting_policy.as_ref().filter(|file| !file.exists()) {
        let written = fs::create_dir_all(file.parent().unwrap_or(file))
            .and_then(|()| fs::write(file, STARTING_POLICY));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    // Read again, as the download may have taken minutes.
    let settings = HostSettings::open(host, project)?;
    settings.add(&handler)?;
    settings.save()?;

    output::line(format!("{} now runs this before each call:\n  {command}", host.title()))?;
    output::line(format!(
        "It is in {}. Restart any session that is open.",
        settings.path.display()
    ))?;
    if settings.disables_hooks() {
        output::warning("no hook runs while disableAllHooks is set in that file");
    }
    if host == Host::Codex {
        output::warning("Codex skips a new hook until you trust it: start Codex, and enter /hooks");
    }
    Ok(())
}

/// The hook's flags that this command was given, with paths that hold from any folder.
fn given_flags() -> Result<Vec<String>> {
    let hook = <Command as clap::Subcommand>::augment_subcommands(clap::Command::new("hook"));
    let hook = hook.get_matches_from(env::args_os().skip(1));
    let (_, given) = hook.subcommand().context("no subcommand")?;
    let mut words = Vec::new();
    for flag in HookFlags::augment_args(clap::Command::new("hook")).get_arguments() {
        let id = flag.get_id().as_str();
        if given.value_source(id).is_none_or(|source| source == ValueSource::DefaultValue) {
            continue;
        }
        let name = format!("--{}", flag.get_long().unwrap_or(id));
        if !flag.get_action().takes_values() {
            words.extend(given.get_flag(id).then_some(name));
            continue;
        }
        let value = Path::new(given.get_raw(id).into_iter().flatten().next().unwrap_or_default());
        let is_path = given.try_get_one::<PathBuf>(id).is_ok()
            || FOLDER_OR_NAME.contains(&id) && value.is_dir();
        let value = if is_path { path::absolute(value)? } else { value.into() };
        words.extend([name, text_of(&value)?]);
    }
    Ok(words)
}

fn policy_file() -> Result<PathBuf> {
    let folder = dirs::config_dir().context("there is no home folder; set HOME")?;
    Ok(folder.join("tacit").join("coding.toml"))
}

fn text_of(path: &Path) -> Result<String> {
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?.into())
}

fn uninstall(&Target { host, project }: &Target) -> Result<()> {
    let settings = HostSettings::open(host, project)?;
    if settings.command().is_none() {
        return Ok(output::line(format!("The hook is not in {}", settings.path.display()))?);
    }
    settings.remove();
    settings.save()?;
    if host == Host::Codex && settings.path.exists() {
        output::warning("Codex may skip your other hooks until you trust them again in /hooks");
    }
    Ok(output::line(format!("The hook is gone from {}", settings.path.display()))?)
}

fn status() -> Result<()> {
    for &host in Host::value_variants() {
        let mut scopes = vec![false, true];
        scopes.dedup_by_key(|&mut of_project| host.settings_file(of_project).ok());
        let mut lines = Vec::new();
        for of_project in scopes {
            match HostSettings::open(host, of_project) {
                Ok(settings) => lines.extend(settings.command().map(|command| {
                    format!(
                        "installed in {}\n  {}",
                        settings.path.display(),
                        output::escape_controls(&command)
                    )
                })),
                Err(error) => lines.push(output::escape_controls(&format!("{error:#}"))),
            }
        }
        if lines.is_empty() {
            lines.push("not installed".into());
        }
        lines.iter().try_for_each(|line| output::line(format!("{}: {line}", host.title())))?;
    }
    let running: Vec<_> = Address::all()?.iter().filter_map(Address::status).collect();
    if running.is_empty() {
        output::line("No background process is running.")?;
    }
    for process in running {
        let state = if process.is_loading { "loading" } else { "running" };
        let probe = output::escape_controls(&process.probe);
        output::line(format!(
            "Process {} is {state} with the probe {probe}; calls checked: {}",
            process.pid, process.checks
        ))?;
    }
    Ok(())
}
