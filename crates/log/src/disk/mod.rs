//! The data folder, as far as durability needs to know it.

mod folder;
mod new_file;
mod simulated;

use std::io;
use std::sync::Arc;

pub use folder::{Folder, FolderLock};
pub(crate) use new_file::unfinished_name;
pub use new_file::{NewFile, remove_unfinished};
pub use simulated::{Fault, SimulatedDisk};

/// One folder. A change to its names may be undone by a power cut until [`Disk::sync`].
pub trait Disk: Send + Sync {
    /// The names in the folder, sorted.
    fn list(&self) -> io::Result<Vec<String>>;
    /// Opens a file for reading.
    fn open(&self, name: &str) -> io::Result<Arc<dyn File>>;
    /// Opens a file for reading and writing.
    fn edit(&self, name: &str) -> io::Result<Arc<dyn File>>;
    /// Makes an empty file that only this user can read, in place of any of that name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// A name that is not there is no error.
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// An open file. A change to it may be undone, in any part, by a power cut until [`File::sync`].
pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// Fills `buffer`, unless the file ends first.
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize>;
    /// Writes all of `bytes`. After an error, some may have been written.
    fn write_at(&self, position: u64, bytes: &[u8]) -> io::Result<()>;
    /// Sets aside room for the file to grow from `start` to `end`, leaving its size as it is.
    fn reserve(&self, start: u64, end: u64) -> io::Result<()>;
    /// Cuts the file to `size`, and gives back the room reserved beyond it.
    fn truncate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// Renames a file to a free name that gives the reason, and returns that name.
pub fn set_aside(disk: &dyn Disk, name: &str, reason: &str) -> io::Result<String> {
    let kept = free_name(disk, name, reason)?;
    disk.rename(name, &kept)?;
    disk.sync()?;
    Ok(kept)
}

pub(crate) fn free_name(disk: &dyn Disk, name: &str, reason: &str) -> io::Result<String> {
    let names = disk.list()?;
    let mut candidates = (1..).map(|attempt| format!("{name}.{reason}-{attempt}"));
    Ok(candidates
        .find(|candidate| !names.contains(candidate))
        .expect("a free name"))
}

/// Reads a file from its start.
pub struct FileReader {
    file: Arc<dyn File>,
    position: u64,
}

impl FileReader {
    pub fn new(file: Arc<dyn File>) -> Self {
        Self::starting_at(file, 0)
    }

    pub fn starting_at(file: Arc<dyn File>, position: u64) -> Self {
        Self { file, position }
    }
}

impl io::Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(self.position, buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
