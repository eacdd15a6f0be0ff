//! A folder of the real file system.

use std::fs::{self, DirBuilder, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use super::{Disk, File};

const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

pub struct Folder {
    path: PathBuf,
}

/// Keeps other processes out of a folder until it is dropped, or the process ends in any way.
pub struct FolderLock {
    _folder: fs::File,
}

impl Folder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Makes the folder, private to this user, if it is not there.
    pub fn make(&self) -> io::Result<()> {
        let missing = self.path.ancestors().take_while(|path| !path.exists());
        let parents: Vec<_> = missing.filter_map(Path::parent).collect();
        DirBuilder::new()
            .recursive(true)
            .mode(PRIVATE_FOLDER)
            .create(&self.path)?;
        parents
            .into_iter()
            .try_for_each(|parent| fs::File::open(Path::new(".").join(parent))?.sync_all())
    }

    /// Fails with [`ErrorKind::WouldBlock`] if another process holds the lock.
    pub fn lock(&self) -> io::Result<FolderLock> {
        // Locking the folder itself leaves no file behind that someone could delete as stale.
        let folder = fs::File::open(&self.path)?;
        match folder.try_lock() {
            Ok(()) => Ok(FolderLock { _folder: folder }),
            Err(TryLockError::WouldBlock) => Err(ErrorKind::WouldBlock.into()),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn modified(&self, name: &str) -> io::Result<SystemTime> {
        fs::metadata(self.path.join(name))?.modified()
    }

    fn open_with(&self, name: &str, options: &OpenOptions) -> io::Result<Arc<dyn File>> {
        match options.open(self.path.join(name)) {
            Ok(file) => Ok(Arc::new(file)),
            Err(error) => Err(io::Error::new(error.kind(), format!("{name}: {error}"))),
        }
    }
}

impl Disk for Folder {
    fn list(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            names.extend(entry?.file_name().into_string());
        }
        names.sort();
        Ok(names)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        self.open_with(name, OpenOptions::new().read(true))
    }

    fn edit(&self, name: &str) -> io::Result<Arc<dyn File>> {
        self.open_with(name, OpenOptions::new().read(true).write(true))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        // Truncating instead would keep the old file's permissions, and follow a symbolic link.
        self.remove(name)?;
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true);
        self.open_with(name, options.mode(PRIVATE_FILE))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }

    fn sync(&self) -> io::Result<()> {
        fs::File::open(&self.path)?.sync_all()
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match FileExt::read_at(self, &mut buffer[filled..], position + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    fn write_at(&self, position: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, position)
    }

    fn reserve(&self, start: u64, end: u64) -> io::Result<()> {
        let size_limit = getrlimit(Resource::Fsize).current;
        if size_limit.is_some_and(|limit| end > limit) {
            return Err(Errno::FBIG.into());
        }

        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags, fallocate};
            let allocate = || fallocate(self, FallocateFlags::KEEP_SIZE, start, end - start);
            match rustix::io::retry_on_intr(allocate) {
                Err(Errno::OPNOTSUPP | Errno::NOSYS) => {}
                other => return Ok(other?),
            }
        }

        // Where room cannot be set aside, seeing that it is there is the next best thing.
        let volume = rustix::fs::fstatvfs(self)?;
        if volume.f_bavail.saturating_mul(volume.f_frsize) < end - start {
            return Err(Errno::NOSPC.into());
        }
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        let result = self.sync_data();
        // The unwritten pages now count as clean. The next process must not read them as sound.
        #[cfg(target_os = "linux")]
        if result.is_err() {
            rustix::fs::fadvise(self, 0, None, rustix::fs::Advice::DontNeed)?;
        }
        result
    }
}
