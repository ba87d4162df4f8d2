//! The flags of a command that writes a bundle.

use std::path::{self, PathBuf};

use anyhow::Result;
use tacit_readout::Bundle;

use super::publish::Force;
use crate::output;

#[derive(clap::Args)]
pub struct Destination {
    /// The bundle's folder
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    pub folder: PathBuf,
    /// The probe's name in results [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub force: Force,
}

impl Destination {
    /// The probe's name. This also refuses a folder that cannot be used, before the work is done.
    pub fn name(&self) -> Result<String> {
        tacit_lab::check_destination(&self.folder)?;
        self.force.check([self.folder.join(Bundle::MANIFEST)])?;
        let folder_name =
            path::absolute(&self.folder)?.file_name().map(|name| name.display().to_string());
        Ok(self.name.clone().or(folder_name).unwrap_or_else(|| "probe".into()))
    }

    pub fn announce(&self, bundle: &Bundle) -> Result<()> {
        output::line(bundle.card_text())?;
        eprintln!("Use it with --probe {}", self.folder.display());
        Ok(())
    }
}
