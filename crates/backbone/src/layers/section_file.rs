//! A file of byte sections that is mapped into memory, and used only if its checksum holds.
//!
//! Each section is its length and then its bytes, both padded to a cache line. The last four bytes
//! are a CRC-32 of the file's name and of all before them, so a renamed file fails too.

#![expect(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crc32fast::Hasher;
use memmap2::Mmap;
use rayon::prelude::*;
use tempfile::TempPath;

const ALIGNMENT: usize = 64;
const CHECKED_AT_ONCE: usize = 8 << 20;

/// Only the holder of the folder's lock writes, so one name is enough, and crashes leave no pile of
/// drafts.
const DRAFT: &str = ".partial";

/// Part of a mapped file. It starts on a cache line.
pub struct Section {
    file: Arc<Mmap>,
    range: Range<usize>,
}

impl AsRef<[u8]> for Section {
    fn as_ref(&self) -> &[u8] {
        &self.file[self.range.clone()]
    }
}

/// Replaces the file atomically. It is not synced, because a torn file fails its checksum and is
/// rebuilt.
pub fn write(folder: &Path, name: &str, sections: &[&[u8]]) -> io::Result<()> {
    // A failure drops the draft, which deletes it, so that a full disk gets the room back.
    let draft = TempPath::try_from_path(folder.join(DRAFT))?;
    let mut file = File::create(&draft)?;
    let mut checksum = checksum_of(name.as_bytes());
    for section in sections {
        for bytes in [&(section.len() as u64).to_le_bytes(), *section] {
            let padding = bytes.len().next_multiple_of(ALIGNMENT) - bytes.len();
            for part in [bytes, &[0; ALIGNMENT][..padding]] {
                checksum.update(part);
                file.write_all(part)?;
            }
        }
    }
    file.write_all(&checksum.finalize().to_le_bytes())?;
    Ok(draft.persist(folder.join(name))?)
}

/// The sections of a file, or `None` if it is missing or damaged.
pub fn open(folder: &Path, name: &str) -> Option<Vec<Section>> {
    let file = File::open(folder.join(name)).ok()?;
    // SAFETY: these files are replaced by renaming, and never changed where they lie.
    let map = || unsafe { Mmap::map(&file) }.ok();
    // The check uses a separate mapping, so that only the pages in use stay resident afterwards.
    if !is_intact(name, &map()?) {
        return None;
    }
    let file = Arc::new(map()?);
    let body = file.split_last_chunk::<4>()?.0;
    let mut sections = Vec::new();
    let mut header = 0;
    while header < body.len() {
        let length = usize::try_from(u64::from_le_bytes(*body[header..].first_chunk()?)).ok()?;
        let start = header + ALIGNMENT;
        let range = start..start + body.get(start..)?.get(..length)?.len();
        header = range.end.next_multiple_of(ALIGNMENT);
        sections.push(Section { file: Arc::clone(&file), range });
    }
    Some(sections)
}

fn is_intact(name: &str, file: &[u8]) -> bool {
    let Some((body, &recorded)) = file.split_last_chunk() else { return false };
    let parts: Vec<_> = body.par_chunks(CHECKED_AT_ONCE).map(checksum_of).collect();
    let mut checksum = checksum_of(name.as_bytes());
    parts.iter().for_each(|part| checksum.combine(part));
    checksum.finalize() == u32::from_le_bytes(recorded)
}

fn checksum_of(bytes: &[u8]) -> Hasher {
    let mut checksum = Hasher::new();
    checksum.update(bytes);
    checksum
}
