//! Coding agents' transcripts on disk, where one run may be spread over several files.

use std::fs;
use std::path::{Path, PathBuf};

use tacit_trajectory::{Ancestor, Contents, Transcript, read_contents};
use walkdir::WalkDir;

use super::files::read_bytes;

/// The bound stops a loop between two files that name each other.
const MAX_ANCESTORS: usize = 64;

/// `None` if the file is missing, or is not a transcript.
pub fn read(path: &Path) -> Option<Transcript> {
    read_start(path, None)
}

/// A transcript with its ancestors merged in, as they hold the user's own words.
pub fn with_ancestors(mut transcript: Transcript, path: &Path) -> Transcript {
    let ancestors_of = |transcript: &Transcript, path: &Path| {
        Vec::from_iter(
            transcript.ancestors().iter().map(|ancestor| (ancestor.clone(), path.to_owned())),
        )
    };
    let mut wanted = ancestors_of(&transcript, path);
    let mut remaining = MAX_ANCESTORS;
    while let Some((Ancestor { id, bytes, .. }, child)) = wanted.pop() {
        let path = find(&id, &child).filter(|_| remaining > 0);
        match path.and_then(|path| Some((read_start(&path, bytes)?, path))) {
            Some((ancestor, path)) => {
                remaining -= 1;
                wanted.extend(ancestors_of(&ancestor, &path));
                transcript.inherit(ancestor);
            }
            None => {
                transcript.merge(Transcript::missing("the file that it began in was not found"))
            }
        }
    }
    transcript
}

fn read_start(path: &Path, length: Option<usize>) -> Option<Transcript> {
    // Reading a pipe could take for ever.
    let mut bytes = read_bytes(Some(path).filter(|path| path.is_file())?).1.ok()?;
    bytes.truncate(length.unwrap_or(usize::MAX));
    match read_contents(&bytes).ok()? {
        Contents::Transcript(transcript) => Some(transcript),
        Contents::Records(_) => None,
    }
}

fn find(id: &str, child: &Path) -> Option<PathBuf> {
    let child = fs::canonicalize(child).ok()?;
    let folder = child.parent()?;
    let (root, depth, id) = match child.file_name()?.to_str()? {
        // Gemini CLI: chats/PARENT/CHILD.jsonl, and chats/session-TIME-PARENT.jsonl with a short
        // id.
        _ if id.is_empty() => (folder.parent()?, 1, folder.file_name()?.to_str()?.get(..8)?),
        // Codex: sessions/YEAR/MONTH/DAY/rollout-TIME-ID.jsonl.
        name if name.starts_with("rollout-") => match folder.ancestors().nth(3) {
            Some(sessions) if sessions.ends_with("sessions") => (sessions, 4, id),
            _ => (folder, 1, id),
        },
        // Claude Code: PARENT/subagents/agent-CHILD.jsonl, or side by side in older versions.
        _ => {
            let parent_folder = folder.ancestors().find(|folder| folder.ends_with(id));
            (parent_folder.and_then(Path::parent).unwrap_or(folder), 1, id)
        }
    };
    let endings = [format!("{id}.jsonl"), format!("{id}.jsonl.gz")];
    let files =
        WalkDir::new(root).max_depth(depth).into_iter().flatten().map(|entry| entry.into_path());
    let is_parent =
        |path: &PathBuf| endings.iter().any(|ending| path.to_string_lossy().ends_with(ending));
    files.filter(|path| *path != child).find(is_parent)
}
