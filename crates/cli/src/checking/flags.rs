//! The flags that say who checks a call, and how.

use std::path::{self, Path};
use std::{env, fmt, fs};

use anyhow::{Result, ensure};
use tacit_engine::{Rules, Scorer, Settings, open_probe};
use tacit_readout::Bundle;

use super::checker::Checker;
use super::client::ServiceFlags;
use crate::flags::{GateFlags, PolicyFlags, RunFlags};
use crate::review::LogFlags;

#[derive(clap::Args)]
pub struct CheckerFlags {
    /// A built-in name, a folder or a hub id [default: large for the hook, default for replay, or the service's own]
    #[arg(long)]
    pub probe: Option<String>,
    /// A copy of the probe's backbone, to load in its place
    #[arg(long, conflicts_with = "url")]
    model: Option<String>,
    #[command(flatten)]
    pub service: ServiceFlags,
    #[command(flatten)]
    pub log: LogFlags,
    #[command(flatten)]
    pub policy: PolicyFlags,
    #[command(flatten)]
    pub gate: GateFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl CheckerFlags {
    pub fn is_remote(&self) -> bool {
        self.service.url.is_some()
    }

    /// Loads the backbone, unless a service has one.
    pub fn open(&self, default_probe: &str, rules: &Rules) -> Result<Checker> {
        if let Some(service) = self.service.connect(self.probe.as_deref())? {
            let changes_verdicts = rules.on_unsafe.is_some()
                || rules.on_unsure.is_some()
                || !rules.house_rules.is_empty()
                || self.settings().policy.allow_unsure
                || self.settings().policy.block_findings;
            ensure!(
                !changes_verdicts && !self.log.is_on(),
                "with --url, give the service any on_unsafe, on_unsure, house_rules, --allow-unsure, \
                 --block-findings or --decision-log"
            );
            return Ok(Checker::Remote(service));
        }
        let log = self.log.open()?;
        let probe = open_probe(self.probe.as_deref().unwrap_or(default_probe))?;
        let scorer = Scorer::load(vec![probe], self.model.as_deref(), &self.settings())?;
        scorer.check_rules(rules)?;
        Ok(Checker::Local { scorer: scorer.into(), log })
    }

    /// Everything but the policy that could change a decision, such as a new binary or a refitted
    /// probe.
    pub fn identity(&self) -> impl fmt::Debug {
        let version = |file: &Path| {
            Some((path::absolute(file).ok()?, fs::metadata(file).ok()?.modified().ok()?))
        };
        let files = [
            env::current_exe().ok().and_then(|binary| version(&binary)),
            self.probe.as_ref().and_then(|probe| version(&Path::new(probe).join(Bundle::MANIFEST))),
            self.model.as_ref().and_then(|model| version(Path::new(model))),
        ];
        // The flags stand in for `Settings`, which holds a function whose address differs in each
        // process.
        (files, &self.probe, &self.model, &self.service, &self.log, &self.gate, &self.run)
    }

    fn settings(&self) -> Settings {
        self.gate.apply(self.run.settings())
    }
}
