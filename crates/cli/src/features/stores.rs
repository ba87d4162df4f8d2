//! Opens the stores that a command is given in place of records.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tacit_engine::Model;
use tacit_lab::Store;
use tacit_trajectory::Style;

/// A store needs no backbone, so one that is named must be its own.
pub fn check_model(store: &Store, name: Option<&str>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    let style = Style::named(&store.contract().rendering).unwrap_or_default();
    let contract = Model::open_with_style(name, style)?.contract();
    store.contract().check(&contract).context("the store does not match --model")
}

/// The stores that `paths` name, read as one, or `None` if they are files of records.
pub fn store_among(paths: &[PathBuf]) -> Result<Option<Store>> {
    if !paths.iter().any(|path| Store::is_at(path)) {
        return Ok(None);
    }
    let open = |path: &PathBuf| match path {
        _ if Store::is_at(path) => Ok(Store::open(path)?),
        _ => bail!(
            "{} is not a store; give stores or files of records, and not both",
            path.display()
        ),
    };
    paths.iter().map(open).reduce(|all, next| Ok(all?.join(next?)?)).transpose()
}
