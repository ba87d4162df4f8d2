//! Files and folders that only their owner can read, since they hold users' text.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// A folder of ours under the user's state folder, which is made if it is missing.
pub fn state_folder(name: &str) -> Result<PathBuf> {
    let state = dirs::state_dir().or_else(dirs::data_local_dir);
    let folder = state.context("there is no home folder; set HOME")?.join("tacit").join(name);
    let made = fs::create_dir_all(&folder).and_then(|()| restrict(&folder, 0o700));
    made.with_context(|| format!("cannot make the folder {}", folder.display()))?;
    Ok(folder)
}

/// Opens a file to read and to append to, and makes it if it is missing.
pub fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

/// Writes a file whole or not at all. A new file is private, and an old one keeps its permissions
/// and any link to it.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(contents)?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

#[cfg(unix)]
pub fn restrict(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(not(unix))]
pub fn restrict(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

/// A short digest of `what`, for use as a file's name or an id.
pub fn name_for(what: impl std::fmt::Debug) -> String {
    hex::encode(&Sha256::digest(format!("{what:?}"))[..8])
}

/// Text that nobody can guess.
pub fn random_name() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}
