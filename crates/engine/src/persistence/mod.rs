//! Keeping the data on disk: the log, snapshots and recovery.
//!
//! Workers append to the log and flush it. All else that touches the data folder is done by the
//! [`Steward`], on its own thread, one job at a time.

mod aof;
mod check;
mod commands;
mod error;
mod history;
mod incoming;
mod info;
#[cfg(test)]
mod lease_simulation;
mod load;
mod manifest;
mod mode;
mod replay;
#[cfg(test)]
mod replica_simulation;
mod settings;
#[cfg(test)]
mod simulation;
mod snapshot;
mod steward;
mod store;

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use minium_collections::UnixMillis;
use minium_log::{Log, Offset};
use parking_lot::{Condvar, Mutex};

pub use self::check::check;
pub(crate) use self::commands::acknowledge_settings;
pub use self::error::DataError;
pub(crate) use self::history::History;
pub(crate) use self::incoming::Incoming;
use self::incoming::Installation;
pub(crate) use self::info::report;
use self::manifest::ManifestFile;
pub(crate) use self::mode::{Horizon, LOADING, LogFollower, Mode};
pub(crate) use self::replay::Replayer;
pub(crate) use self::settings::apply_fsync;
pub use self::settings::{FileName, SaveRules};
pub(crate) use self::steward::start;
pub(crate) use self::store::Store;
use crate::Server;
use crate::blocking::Waiter;

#[derive(Default)]
pub(crate) struct Persistence {
    /// Threads keep a copy, which follows the settings' generation.
    mode: Mutex<Mode>,
    state: Mutex<State>,
    /// Tells the steward of a new request.
    bell: Condvar,
    history: Mutex<History>,
    /// The database that the stream is in while it has selected none since it was last told to.
    resting_db: AtomicUsize,
    /// Set while a new log lacks the snapshot that it follows, so that a start would ignore it.
    log_lacks_base: AtomicBool,
    manifest: OnceLock<Arc<ManifestFile>>,
    loaded_bytes: AtomicU64,
}

/// What the steward has been asked to do, and has done.
#[derive(Default)]
struct State {
    shutdown: Option<Shutdown>,
    /// Set while a shutdown waits for replicas. Clearing it calls the shutdown off.
    shutdown_is_waiting: bool,
    save: Option<SaveRequest>,
    compaction_requested: bool,
    full_sync_requested: bool,
    installation: Option<Installation>,
    /// Clients whose `CONFIG SET` is answered once the log is on or off.
    switch_waiters: Vec<Arc<Waiter>>,

    saves: JobRecord,
    compactions: JobRecord,
    last_save: UnixMillis,
    changes_at_last_save: u64,
    /// The size of the snapshot that the log follows, and the offset at which it does.
    base_bytes: u64,
    base_offset: Offset,

    load_started: UnixMillis,
    load_bytes: u64,
    loaded_keys: u64,
    skipped_expired_keys: u64,
    /// Why the server stopped, if it was not asked to.
    failure: Option<DataError>,
}

#[derive(Default)]
struct JobRecord {
    running_since: Option<UnixMillis>,
    count: u64,
    last_millis: Option<i64>,
    /// The failures since the last success, and when the latest was.
    failures: u32,
    failed_at: UnixMillis,
}

#[derive(Default)]
struct SaveRequest {
    /// A client's save replaces even a dump that Minium did not write.
    by_client: bool,
    /// Answered once the moment of the snapshot is fixed.
    awaits_start: Option<Arc<Waiter>>,
    awaits_end: Option<Arc<Waiter>>,
}

#[derive(Default)]
struct Shutdown {
    /// Whether to save a dump. `None` leaves it to the save rules.
    save: Option<bool>,
    /// Whether to stop even if that fails.
    force: bool,
    /// Whether to stop without waiting for replicas.
    now: bool,
    /// Answered only if the server goes on.
    client: Option<Arc<Waiter>>,
}

impl Persistence {
    pub(crate) fn mode(&self) -> Mode {
        self.mode.lock().clone()
    }

    pub(crate) fn log(&self) -> Option<Arc<Log>> {
        self.mode.lock().log.clone()
    }

    /// The log, if a restart would recover from it.
    pub(crate) fn log_in_force(&self) -> Option<Arc<Log>> {
        self.log().filter(|_| !self.log_lacks_base.load(Acquire))
    }

    pub(crate) fn take_failure(&self) -> Option<DataError> {
        self.state.lock().failure.take()
    }

    /// Has the steward see to the replicas that wait for a snapshot.
    pub(crate) fn request_full_sync(&self) {
        self.request(|state| state.full_sync_requested = true);
    }

    fn request<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let result = change(&mut self.state.lock());
        self.bell.notify_one();
        result
    }
}

impl Server {
    /// Saves what the settings ask for and stops, as a plain `SHUTDOWN` does.
    pub fn shut_down(&self) {
        self.persistence.request(|state| {
            state.shutdown.get_or_insert_default();
        });
    }

    pub(crate) fn change_mode(&self, change: impl FnOnce(&mut Mode)) {
        change(&mut self.persistence.mode.lock());
        self.settings.announce_change();
    }

    fn changes(&self) -> u64 {
        self.keyspace.total(|stats| &stats.changes)
    }

    /// Whether a long job should be given up.
    pub(crate) fn is_shutting_down(&self) -> bool {
        self.is_stopping() || self.persistence.state.lock().shutdown.is_some()
    }
}
