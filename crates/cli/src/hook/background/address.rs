//! Where a background process keeps its socket, its lock and its log.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::Result;

use crate::system::private;

/// The files of one background process.
pub struct Address {
    folder: PathBuf,
    name: String,
}

impl Address {
    /// Hooks whose `settings` are the same share a process.
    pub fn of(settings: impl std::fmt::Debug) -> Result<Self> {
        Ok(Self { folder: private::state_folder("hook")?, name: private::name_for(settings) })
    }

    /// The address of each of this user's processes, including any that died.
    pub fn all() -> Result<Vec<Self>> {
        let folder = private::state_folder("hook")?;
        let files = fs::read_dir(&folder)?.flatten().map(|file| file.file_name());
        let names = files.filter_map(|name| Some(name.to_str()?.strip_suffix(".sock")?.to_owned()));
        Ok(names.map(|name| Self { folder: folder.clone(), name }).collect())
    }

    pub(super) fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(&self.name).with_extension(extension)
    }

    /// A socket's path may have only about 100 bytes, so it is opened from inside its folder.
    pub(super) fn at_socket<T>(&self, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let before = env::current_dir();
        env::set_current_dir(&self.folder)?;
        let opened = open(&Path::new(&self.name).with_extension("sock"));
        before.iter().try_for_each(env::set_current_dir)?;
        opened
    }
}
