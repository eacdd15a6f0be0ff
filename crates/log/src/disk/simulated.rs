//! A folder in memory that fails in every way that a real one may, as a seed dictates.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::{Disk, File};

/// Unsynced writes tear into pieces of up to this size: finer than sectors, to reach more cases.
const MAX_PIECE_BYTES: usize = 96;

/// A failure to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Writes fail halfway, until [`SimulatedDisk::heal`].
    Writes,
    /// The next sync of a file fails and, as on Linux, forgets what it should have synced.
    Sync,
    /// The process dies in the change that follows this many more: nothing later takes effect.
    DeathAfter(u64),
}

/// One process's view of a simulated folder. Clones share it.
#[derive(Clone)]
pub struct SimulatedDisk {
    state: Arc<Mutex<State>>,
    life: u64,
}

#[derive(Default)]
struct State {
    rng: Rng,
    /// Counts restarts. Handles of an earlier life are dead.
    life: u64,
    files: Vec<Contents>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    /// Each change is atomic, and gives each of its names a file or none.
    name_changes: Vec<Vec<(String, Option<usize>)>>,
    capacity: Option<u64>,
    writes_fail: bool,
    sync_fails: bool,
    changes_left: Option<u64>,
    dead: bool,
}

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    synced: Vec<u8>,
    changes: Vec<Change>,
    reserved: u64,
}

enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

struct Handle {
    disk: SimulatedDisk,
    file: usize,
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        let state = State {
            rng: Rng::with_seed(seed),
            ..State::default()
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            life: 0,
        }
    }

    /// Limits the bytes that all files may hold or reserve.
    pub fn set_capacity(&self, capacity: Option<u64>) {
        self.state.lock().capacity = capacity;
    }

    pub fn used_bytes(&self) -> u64 {
        self.state.lock().used_bytes()
    }

    pub fn inject(&self, fault: Fault) {
        let mut state = self.state.lock();
        match fault {
            Fault::Writes => state.writes_fail = true,
            Fault::Sync => state.sync_fails = true,
            Fault::DeathAfter(changes) => state.changes_left = Some(changes),
        }
    }

    /// Withdraws the faults that have been injected.
    pub fn heal(&self) {
        let mut state = self.state.lock();
        (state.writes_fail, state.sync_fails, state.changes_left) = (false, false, None);
    }

    /// Whether the process that holds this view has died.
    pub fn is_dead(&self) -> bool {
        self.alive().is_err()
    }

    /// Kills the process, and returns the view of the next. What is unsynced stays so.
    #[must_use]
    pub fn kill(&self) -> Self {
        self.heal();
        let mut state = self.state.lock();
        state.life += 1;
        state.dead = false;
        Self {
            state: Arc::clone(&self.state),
            life: state.life,
        }
    }

    /// Like [`Self::kill`], but each unsynced change is kept, lost or torn.
    #[must_use]
    pub fn cut_power(&self) -> Self {
        let next = self.kill();
        let state = &mut *self.state.lock();
        let rng = &mut state.rng;
        let survival = [0.0, 0.5, 0.9, 0.99][rng.usize(..4)];

        for change in std::mem::take(&mut state.name_changes) {
            if rng.f64() < survival {
                apply_names(&mut state.synced_names, &change);
            }
        }
        state.names = state.synced_names.clone();

        for file in &mut state.files {
            for change in std::mem::take(&mut file.changes) {
                change.apply_in_part(&mut file.synced, rng, survival);
            }
            file.bytes = file.synced.clone();
            file.reserved = 0;
        }
        next
    }

    fn alive(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.state.lock();
        if state.dead || state.life != self.life {
            return Err(death());
        }
        Ok(state)
    }

    /// Admits a change that happens whole or not at all.
    fn change(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.alive()?;
        if state.dies_now() {
            return Err(death());
        }
        Ok(state)
    }

    fn handle(&self, file: usize) -> Arc<dyn File> {
        let disk = self.clone();
        Arc::new(Handle { disk, file })
    }
}

impl State {
    fn dies_now(&mut self) -> bool {
        self.dead = self.changes_left == Some(0);
        self.changes_left = self.changes_left.map(|left| left.saturating_sub(1));
        self.dead
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        let missing = || io::Error::new(ErrorKind::NotFound, format!("{name}: no such file"));
        self.names.get(name).copied().ok_or_else(missing)
    }

    fn change_names(&mut self, change: Vec<(String, Option<usize>)>) {
        apply_names(&mut self.names, &change);
        self.name_changes.push(change);
    }

    fn used_bytes(&self) -> u64 {
        let files = self.names.values().map(|&file| &self.files[file]);
        files.map(Contents::used_bytes).sum()
    }

    fn check_room(&self, file: usize, end: u64) -> io::Result<()> {
        let growth = end.saturating_sub(self.files[file].used_bytes());
        match self.capacity {
            Some(capacity) if growth > 0 && self.used_bytes() + growth > capacity => {
                Err(ErrorKind::StorageFull.into())
            }
            _ => Ok(()),
        }
    }
}

impl Contents {
    fn used_bytes(&self) -> u64 {
        self.reserved.max(self.bytes.len() as u64)
    }

    fn record(&mut self, change: Change) {
        change.apply(&mut self.bytes);
        self.changes.push(change);
    }
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(position, bytes) => write_into(file, *position, bytes),
            Self::Truncate(size) => file.resize(*size, 0),
        }
    }

    fn apply_in_part(&self, file: &mut Vec<u8>, rng: &mut Rng, survival: f64) {
        let Self::Write(start, bytes) = self else {
            if rng.f64() < survival {
                self.apply(file);
            }
            return;
        };
        let piece_bytes = rng.usize(1..=MAX_PIECE_BYTES);
        for (index, piece) in bytes.chunks(piece_bytes).enumerate() {
            let position = start + index * piece_bytes;
            if rng.f64() < survival {
                write_into(file, position, piece);
            } else if rng.u8(..4) == 0 {
                let filler = if rng.bool() { 0 } else { rng.u8(..) };
                write_into(file, position, &vec![filler; piece.len()]);
            }
        }
    }
}

impl Disk for SimulatedDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.alive()?.names.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(self.handle(self.alive()?.find(name)?))
    }

    fn edit(&self, name: &str) -> io::Result<Arc<dyn File>> {
        self.open(name)
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let mut state = self.change()?;
        let file = state.files.len();
        state.files.push(Contents::default());
        state.change_names(vec![(name.to_owned(), Some(file))]);
        Ok(self.handle(file))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.change()?;
        let file = state.find(from)?;
        state.change_names(vec![(from.to_owned(), None), (to.to_owned(), Some(file))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.change()?.change_names(vec![(name.to_owned(), None)]);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.change()?;
        state.name_changes.clear();
        state.synced_names = state.names.clone();
        Ok(())
    }
}

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.alive()?.files[self.file].bytes.len() as u64)
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let state = self.disk.alive()?;
        let bytes = state.files[self.file].bytes.get(position as usize..);
        io::Read::read(&mut bytes.unwrap_or_default(), buffer)
    }

    fn write_at(&self, position: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.disk.alive()?;
        state.check_room(self.file, position + bytes.len() as u64)?;
        let (count, result) = if state.dies_now() || state.writes_fail {
            let failure = io::Error::other("the write failed");
            (state.rng.usize(..=bytes.len()), Err(failure))
        } else {
            (bytes.len(), Ok(()))
        };
        state.files[self.file].record(Change::Write(position as usize, bytes[..count].to_vec()));
        result
    }

    fn reserve(&self, _start: u64, end: u64) -> io::Result<()> {
        let mut state = self.disk.alive()?;
        state.check_room(self.file, end)?;
        let file = &mut state.files[self.file];
        file.reserved = file.reserved.max(end);
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut state = self.disk.change()?;
        let file = &mut state.files[self.file];
        file.reserved = 0;
        file.record(Change::Truncate(size as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.change()?;
        let fails = std::mem::take(&mut state.sync_fails);
        let file = &mut state.files[self.file];
        let changes = std::mem::take(&mut file.changes);
        if fails {
            // The pages now count as clean, so they may be dropped and read again at any time.
            file.bytes = file.synced.clone();
            return Err(io::Error::other("the sync failed"));
        }
        for change in changes {
            change.apply(&mut file.synced);
        }
        Ok(())
    }
}

fn apply_names(names: &mut BTreeMap<String, usize>, change: &[(String, Option<usize>)]) {
    for (name, file) in change {
        match file {
            Some(file) => names.insert(name.clone(), *file),
            None => names.remove(name),
        };
    }
}

fn write_into(file: &mut Vec<u8>, position: usize, bytes: &[u8]) {
    let end = position + bytes.len();
    file.resize(file.len().max(end), 0);
    file[position..end].copy_from_slice(bytes);
}

fn death() -> io::Error {
    io::Error::other("the process has died")
}
