//! Replacing a file so that a crash leaves either the old one or all of the new.

use std::io;
use std::sync::Arc;

use super::{Disk, File};

const UNFINISHED_SUFFIX: &str = ".minium-tmp";
/// Syncing as a large file grows keeps the log's own syncs from queueing behind all of it.
const SYNC_INTERVAL_BYTES: u64 = 32 << 20;

/// A file that appears under its name only once it is whole and synced. Writes are not buffered.
pub struct NewFile {
    disk: Arc<dyn Disk>,
    name: String,
    file: Arc<dyn File>,
    size: u64,
    synced: u64,
    committed: bool,
}

impl NewFile {
    pub fn create(disk: &Arc<dyn Disk>, name: &str) -> io::Result<Self> {
        Ok(Self {
            file: disk.create(&unfinished_name(name))?,
            disk: Arc::clone(disk),
            name: name.to_owned(),
            size: 0,
            synced: 0,
            committed: false,
        })
    }

    /// What has been written so far.
    pub fn file(&self) -> &Arc<dyn File> {
        &self.file
    }

    /// Puts the file in place, and returns its size. After an error, either file may be there.
    pub fn commit(self) -> io::Result<u64> {
        let name = self.name.clone();
        self.commit_as(&name)
    }

    /// Like [`Self::commit`], under another name than the one that it was created for.
    pub fn commit_as(mut self, name: &str) -> io::Result<u64> {
        self.file.sync()?;
        self.disk.rename(&unfinished_name(&self.name), name)?;
        self.committed = true;
        self.disk.sync()?;
        Ok(self.size)
    }
}

impl io::Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(self.size, bytes)?;
        self.size += bytes.len() as u64;
        if self.size - self.synced >= SYNC_INTERVAL_BYTES {
            self.file.sync()?;
            self.synced = self.size;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if !self.committed {
            // If this fails, `remove_unfinished` does it at the next start.
            let _ = self.disk.remove(&unfinished_name(&self.name));
        }
    }
}

/// Removes the files that a crash left half written.
pub fn remove_unfinished(disk: &dyn Disk) -> io::Result<()> {
    disk.list()?
        .iter()
        .filter(|name| name.ends_with(UNFINISHED_SUFFIX))
        .try_for_each(|name| disk.remove(name))
}

pub(crate) fn unfinished_name(name: &str) -> String {
    format!("{name}{UNFINISHED_SUFFIX}")
}
