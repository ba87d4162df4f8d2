//! `tacit check` compares a device's kernels with the CPU reference.

use anyhow::Result;
use serde_json::json;
use tacit_engine::{Comparison, check_device};

use crate::flags::RunFlags;
use crate::output::{self, Status};

/// Compare the device's kernels, and a small decoder on them, with the CPU reference
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit check --device cuda:1")]
pub struct Args {
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let (device, dtype, checks) = check_device(&self.run.settings())?;
        let failures = checks.iter().filter(|check| !check.passed).count();
        if self.json {
            let passed = failures == 0;
            output::json_line(
                &json!({"device": device, "dtype": dtype, "passed": passed, "checks": checks}),
            )?;
        } else {
            output::line(format!("Relative error of {device} in {dtype}"))?;
            for Comparison { name, error, tolerance, passed, .. } in checks {
                let verdict = if passed { "ok" } else { "FAILED" };
                output::line(format!("{name:8} {error:8.1e} of {tolerance:.0e}  {verdict}"))?;
            }
        }
        Ok(Status::after(failures))
    }
}
