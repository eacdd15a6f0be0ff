//! The files of the data folder, and the order in which they may change.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use minium_log::{
    Disk, File, FileReader, Folder, FolderLock, NewFile, Options, is_segment, remove_log,
    remove_unfinished,
};

use super::error::Problem;
use super::manifest::{Base, Fingerprint, MANIFEST_FILE, Manifest, ManifestFile};
use super::{DataError, aof};
use crate::settings::Settings;

const MAX_MANIFEST_BYTES: u64 = 64 << 10;

/// Where the data comes from at start-up.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Nothing,
    Log(Base),
    Dump,
    /// A peer's append-only files.
    Aof,
}

pub(crate) struct Store {
    pub(super) disk: Arc<dyn Disk>,
    /// `None` for a simulated disk.
    pub(super) folder: Option<Folder>,
    lock: Option<FolderLock>,
    claimed: bool,
    /// What the file says, or the default if there is none.
    pub(super) manifest: Manifest,
    pub(super) manifest_file: Arc<ManifestFile>,
    pub(super) source: Source,
    /// A peer's files that lost to its others, and have yet to be set aside.
    unread: Vec<String>,
    pub(super) log_options: Options,
    pub(super) dump_name: String,
    pub(super) aof_folder: String,
    pub(super) aof_name: String,
}

impl Store {
    /// Decides what to load, and makes sure that the folder can keep what the settings ask for.
    pub(crate) fn open(settings: &Settings) -> Result<Self, DataError> {
        let mut store = Self::in_folder(settings);
        let writes = settings.appendonly || !settings.save.is_empty();
        let opened = store.survey(writes);
        opened.map_err(|problem| problem.in_folder(&settings.dir))?;
        Ok(store)
    }

    pub(super) fn in_folder(settings: &Settings) -> Self {
        Self {
            folder: Some(Folder::new(&settings.dir)),
            ..Self::on_disk(Arc::new(Folder::new(&settings.dir)), settings)
        }
    }

    pub(super) fn on_disk(disk: Arc<dyn Disk>, settings: &Settings) -> Self {
        Self {
            manifest_file: Arc::new(ManifestFile::new(Arc::clone(&disk), Manifest::default())),
            disk,
            folder: None,
            lock: None,
            claimed: false,
            manifest: Manifest::default(),
            source: Source::Nothing,
            unread: Vec::new(),
            log_options: Options::new(0),
            dump_name: settings.dbfilename.to_string(),
            aof_folder: settings.appenddirname.to_string(),
            aof_name: settings.appendfilename.to_string(),
        }
    }

    pub(super) fn survey(&mut self, writes: bool) -> Result<(), Problem> {
        if writes {
            self.claim()?;
        }
        self.read_manifest()?;
        let (dump, aof) = (self.dump_fingerprint()?, self.aof_names()?);
        self.source = match &self.manifest.base {
            Some(_) if self.is_stranger(dump) => {
                return Err(Problem::Stranger(self.dump_name.clone()));
            }
            Some(_) if !aof.is_empty() && !self.manifest.imported => {
                return Err(Problem::Stranger(aof[0].clone()));
            }
            Some(base) => Source::Log(base.clone()),
            None if !aof.is_empty() && !aof::is_older_than_dump(self) => {
                self.unread = dump.iter().map(|_| self.dump_name.clone()).collect();
                Source::Aof
            }
            None if dump.is_some() => {
                self.unread = aof;
                Source::Dump
            }
            None => Source::Nothing,
        };
        Ok(())
    }

    pub(super) fn read_manifest(&mut self) -> Result<(), Problem> {
        let names = self.names()?;
        if names.iter().any(|name| name == MANIFEST_FILE) {
            // A log that another server is writing cannot be read either.
            self.lock()?;
            let mut bytes = Vec::new();
            let file = FileReader::new(self.disk.open(MANIFEST_FILE)?);
            file.take(MAX_MANIFEST_BYTES).read_to_end(&mut bytes)?;
            self.manifest = Manifest::decode(&bytes)?;
            let disk = Arc::clone(&self.disk);
            self.manifest_file = Arc::new(ManifestFile::new(disk, self.manifest.clone()));
        } else if names.iter().any(|name| is_own_file(name)) {
            return Err(Problem::Damaged(format!("{MANIFEST_FILE} is missing")));
        }
        Ok(())
    }

    pub(super) fn lock(&mut self) -> Result<(), Problem> {
        if let (Some(folder), None) = (&self.folder, &self.lock) {
            self.lock = Some(folder.lock().map_err(|error| match error.kind() {
                ErrorKind::WouldBlock => Problem::InUse,
                _ => Problem::Unwritable(error),
            })?);
        }
        Ok(())
    }

    /// Makes the folder this server's to write in. Until then it is only read.
    pub(super) fn claim(&mut self) -> Result<(), Problem> {
        if self.claimed {
            return Ok(());
        }
        if let Some(folder) = &self.folder {
            folder.make().map_err(Problem::Unwritable)?;
        }
        self.lock()?;
        // Names that a killed process changed must be durable before anything builds on them.
        (self.disk.sync())
            .and_then(|()| remove_unfinished(&*self.disk))
            .and_then(|()| NewFile::create(&self.disk, MANIFEST_FILE))
            .map_err(Problem::Unwritable)?;
        self.claimed = true;
        Ok(())
    }

    /// Like [`Self::claim`], at run time, when another server may have been there since start-up.
    pub(super) fn claim_late(&mut self) -> Result<(), Problem> {
        let was_locked = self.lock.is_some() || self.claimed;
        self.claim()?;
        if !was_locked && self.has_manifest()? {
            (self.lock, self.claimed) = (None, false);
            return Err(Problem::Io(io::Error::other(
                "the folder has another server's log",
            )));
        }
        Ok(())
    }

    pub(super) fn names(&self) -> Result<Vec<String>, Problem> {
        match self.disk.list() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            other => Ok(other?),
        }
    }

    fn has_manifest(&self) -> Result<bool, Problem> {
        Ok(self.names()?.iter().any(|name| name == MANIFEST_FILE))
    }

    pub(super) fn open_if_there(&self, name: &str) -> io::Result<Option<Arc<dyn File>>> {
        match self.disk.open(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// Opens the snapshot that a log follows.
    pub(super) fn open_snapshot(&self, base: &Base) -> Result<(String, Arc<dyn File>), Problem> {
        let name = snapshot_name(base.snapshot);
        let file = self.open_if_there(&name)?;
        let file = file.ok_or_else(|| Problem::Damaged(format!("{name} is missing")))?;
        let found = Fingerprint::of(&*file)?;
        if found != base.fingerprint {
            let offset = found.size.min(base.fingerprint.size);
            return Err(Problem::Damaged(format!(
                "{name} is damaged near its end, at offset {offset}"
            )));
        }
        Ok((name, file))
    }

    pub(super) fn dump_fingerprint(&self) -> io::Result<Option<Fingerprint>> {
        let dump = self.open_if_there(&self.dump_name)?;
        dump.map(|file| Fingerprint::of(&*file)).transpose()
    }

    /// Whether someone else has put this dump beside the log.
    pub(super) fn is_stranger(&self, dump: Option<Fingerprint>) -> bool {
        self.manifest.base.is_some()
            && dump.is_some_and(|dump| !self.manifest.dumps.contains(&dump))
    }

    /// The name of a peer's manifest, within its folder.
    pub(super) fn aof_manifest_name(&self) -> String {
        format!("{}/{}.manifest", self.aof_folder, self.aof_name)
    }

    /// The names that a peer's append-only data has here, the one to load first.
    pub(super) fn aof_names(&self) -> Result<Vec<String>, Problem> {
        let present = self.names()?;
        let mut names = vec![self.aof_folder.clone(), self.aof_name.clone()];
        names.retain(|name| present.contains(name));
        Ok(names)
    }

    fn write_manifest(&mut self, manifest: Manifest) -> io::Result<()> {
        self.manifest_file.replace(manifest.clone())?;
        self.manifest = manifest;
        Ok(())
    }

    /// Comes before a new log's first file, which would otherwise look like a damaged log.
    pub(super) fn announce_log(&mut self) -> Result<(), Problem> {
        self.claim_late()?;
        self.set_aside_unread()?;
        let dumps = match self.manifest.base {
            Some(_) => self.manifest.dumps.clone(),
            None => self.dump_fingerprint()?.into_iter().collect(),
        };
        Ok(self.write_manifest(Manifest {
            dumps,
            ..self.manifest.clone()
        })?)
    }

    /// A file for the next snapshot of the log, and its number.
    pub(super) fn new_snapshot(&self) -> Result<(NewFile, u64), Problem> {
        let number = self.next_snapshot_number()?;
        Ok((NewFile::create(&self.disk, &snapshot_name(number))?, number))
    }

    /// Makes a file the next snapshot of the log, and returns its number.
    pub(super) fn adopt_snapshot(&self, file: NewFile) -> Result<u64, Problem> {
        let number = self.next_snapshot_number()?;
        file.commit_as(&snapshot_name(number))?;
        Ok(number)
    }

    fn next_snapshot_number(&self) -> Result<u64, Problem> {
        let names = self.names()?;
        let last = names.iter().filter_map(|name| snapshot_number(name)).max();
        Ok(last.map_or(1, |last| last + 1))
    }

    /// The folder, if this server writes in it anyway.
    pub(super) fn disk_if_claimed(&self) -> Option<Arc<dyn Disk>> {
        self.claimed.then(|| Arc::clone(&self.disk))
    }

    /// Makes `base` the place from which the next start recovers, and drops older snapshots.
    pub(super) fn commit_base(&mut self, base: Base) -> Result<(), Problem> {
        let manifest = Manifest {
            base: Some(base),
            dumps: self.manifest.dumps.clone(),
            imported: self.manifest.imported || matches!(self.source, Source::Aof),
        };
        if manifest != self.manifest {
            self.write_manifest(manifest)?;
        }
        if self.manifest.imported {
            self.set_aside_aof()?;
            self.write_manifest(Manifest {
                imported: false,
                ..self.manifest.clone()
            })?;
        }
        self.remove_unused_snapshots()
    }

    /// Puts a dump in place. Unless the log goes on, the dump is newer and takes over from it.
    pub(super) fn commit_dump(&mut self, dump: NewFile, log_goes_on: bool) -> Result<(), Problem> {
        self.set_aside_unread()?;
        let has_manifest = self.has_manifest()?;
        let fingerprint = Fingerprint::of(&**dump.file())?;
        let mut manifest = self.manifest.clone();
        if has_manifest {
            manifest.dumps.push(fingerprint);
            self.write_manifest(manifest.clone())?;
        }
        dump.commit()?;

        if log_goes_on {
            manifest.dumps = vec![fingerprint];
            return Ok(self.write_manifest(manifest)?);
        }
        if manifest.imported || matches!(self.source, Source::Aof) {
            self.set_aside_aof()?;
        }
        if has_manifest {
            self.write_manifest(Manifest::default())?;
            self.remove_unused_snapshots()?;
            remove_log(&*self.disk)?;
            self.disk.sync()?;
            self.disk.remove(MANIFEST_FILE)?;
        }
        Ok(())
    }

    fn remove_unused_snapshots(&self) -> Result<(), Problem> {
        let used = self.manifest.base.as_ref().map(|base| base.snapshot);
        for name in self.names()? {
            if snapshot_number(&name).is_some_and(|number| Some(number) != used) {
                self.disk.remove(&name)?;
            }
        }
        Ok(())
    }

    /// What was not loaded may yet be the newer data, so it is never overwritten.
    fn set_aside_unread(&mut self) -> Result<(), Problem> {
        while let Some(name) = self.unread.last() {
            if self.names()?.contains(name) {
                let kept = self.set_aside(name, "unread")?;
                tracing::warn!("{name} was not loaded, and is kept as {kept}");
            }
            self.unread.pop();
        }
        Ok(())
    }

    /// Left in place, the files would win over every later dump, here and in a peer.
    fn set_aside_aof(&mut self) -> Result<(), Problem> {
        // The one that was loaded goes last, so that a crash cannot bring up the other.
        for name in self.aof_names()?.iter().rev() {
            let kept = self.set_aside(name, "imported")?;
            tracing::info!("{name} is no longer needed, and is kept as {kept}");
        }
        self.source = Source::Nothing;
        Ok(())
    }

    /// Renames a file to a free name that says why, and returns that.
    pub(super) fn set_aside(&self, name: &str, reason: &str) -> io::Result<String> {
        minium_log::set_aside(&*self.disk, name, reason)
    }
}

fn snapshot_name(number: u64) -> String {
    format!("minium-{number:08}.snapshot")
}

fn snapshot_number(name: &str) -> Option<u64> {
    let digits = name.strip_prefix("minium-")?.strip_suffix(".snapshot")?;
    digits.parse().ok()
}

/// Whether the name is that of the manifest, or of a file that it refers to.
pub(super) fn is_own_file(name: &str) -> bool {
    name == MANIFEST_FILE || is_segment(name) || snapshot_number(name).is_some()
}
