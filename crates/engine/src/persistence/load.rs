//! Bringing data from files into the keyspace.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use minium_collections::{Entry, UnixMillis};
use minium_keyspace::Db;
use minium_log::{FileReader, Offset, Recovery, TornTail};
use minium_rdb::{Fault, Reader, Record, payload};
use minium_resp::encode_command;

use super::error::Problem;
use super::manifest::Base;
use super::replay::{OnFailure, Replayer};
use super::snapshot::{POSITION_FIELD, SCRIPT_FIELD};
use super::store::{Source, Store};
use super::{History, aof};
use crate::executor::Executor;

/// Keys are inserted in groups, under the token. `INFO` gets its turn between two.
pub(super) const KEYS_PER_GROUP: usize = 4096;
/// A type, a key and a value: no file can hold more keys than this allows, whatever it claims.
const MIN_KEY_BYTES: u64 = 8;
const PROGRESS_INTERVAL_MILLIS: i64 = 1000;

/// The part that an RDB file plays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It is all the data, so expired keys can be left out.
    Dump,
    /// Commands follow that may refer to its expired keys.
    Preamble,
    /// Likewise, and it is the log's own.
    Snapshot,
    /// It is a primary's, whose functions and scripts are loaded already.
    Keys,
}

impl Role {
    pub fn problem(self, name: &str, error: minium_rdb::Error) -> Problem {
        match error.fault {
            Fault::Io(error) => Problem::Io(error),
            _ if self == Self::Snapshot => Problem::Damaged(format!("{name} is damaged: {error}")),
            _ => Problem::unloadable(name, error),
        }
    }
}

pub(super) struct Loader<'a, 's> {
    pub executor: &'a mut Executor<'s>,
    total_bytes: u64,
    /// The size of the files that have been loaded.
    pub finished_bytes: u64,
    /// What is left of the keys that size hints may claim.
    hint_budget: u64,
    last_report: UnixMillis,
    /// The replication id and offset of a dump that states them.
    pub position: Option<(String, Offset)>,
    /// The database that the stream is in after what has been loaded.
    pub selected_db: Db,
}

/// How many bytes there are to load.
pub(super) fn size(store: &Store) -> Result<u64, Problem> {
    Ok(match &store.source {
        Source::Nothing => 0,
        Source::Log(base) => {
            base.fingerprint.size
                + Recovery::new(Arc::clone(&store.disk), base.checkpoint).size()?
        }
        Source::Dump => store.disk.open(&store.dump_name)?.size()?,
        Source::Aof => aof::size(store)?,
    })
}

impl<'a, 's> Loader<'a, 's> {
    pub fn new(executor: &'a mut Executor<'s>, total_bytes: u64) -> Self {
        Self {
            last_report: executor.server.keyspace.clock().advance(),
            executor,
            total_bytes,
            finished_bytes: 0,
            position: None,
            selected_db: 0,
            hint_budget: total_bytes / MIN_KEY_BYTES,
        }
    }

    /// Loads the store's source, changing no file. A log is returned, read to its end.
    pub fn load(&mut self, store: &Store) -> Result<Option<Recovery>, Problem> {
        match &store.source {
            Source::Nothing => {}
            Source::Log(base) => return self.load_log(store, base).map(Some),
            Source::Dump => {
                let file = FileReader::new(store.disk.open(&store.dump_name)?);
                self.load_rdb(&store.dump_name, file, Role::Dump)?;
            }
            Source::Aof => aof::load(self, store)?,
        }
        Ok(None)
    }

    fn load_log(&mut self, store: &Store, base: &Base) -> Result<Recovery, Problem> {
        let (name, file) = store.open_snapshot(base)?;
        self.load_rdb(&name, FileReader::new(file), Role::Snapshot)?;
        self.finished_bytes += base.fingerprint.size;

        let mut recovery = Recovery::new(Arc::clone(&store.disk), base.checkpoint);
        let mut replayer = Replayer::new(base.db, OnFailure::Report);
        let mut replayed = 0;
        while let Some(commands) = recovery.read()? {
            (replayer.feed(self.executor, commands, &mut 0))
                .map_err(|reason| Problem::unloadable("the log", reason))?;
            replayed += commands.len() as u64;
            self.report_progress(replayed)?;
        }
        self.selected_db = replayer.client().db;
        if let Some(torn) = recovery.torn_tail() {
            tracing::warn!("Dropped {}", describe(torn));
        }
        Ok(recovery)
    }

    /// Returns how many bytes the RDB data took.
    pub fn load_rdb(&mut self, name: &str, file: impl Read, role: Role) -> Result<u64, Problem> {
        let mut reader = Reader::new(file).map_err(|error| role.problem(name, error))?;
        let now = self.executor.server.keyspace.clock().advance();
        let is_stale = |entry: &Entry| entry.deadline().is_some_and(|deadline| deadline < now);
        let mut skips_stale = role == Role::Dump;
        let (mut group, mut group_db) = (Vec::new(), 0);
        let mut code = Vec::new();
        let (mut loaded, mut skipped) = (0, 0);
        // Damage can look like anything, so a complaint waits for the checksum's verdict.
        let mut outcome = Ok(());

        while let Some(record) = reader.next() {
            let record = record.map_err(|error| role.problem(name, error))?;
            match record {
                _ if outcome.is_err() => {}
                Record::Key { entry, .. } if skips_stale && is_stale(&entry) => skipped += 1,
                Record::Key { db, entry } => {
                    if db != group_db || group.len() == KEYS_PER_GROUP {
                        outcome = self.insert(group_db, &mut group);
                        self.report_progress(reader.offset())?;
                    }
                    group.push(entry);
                    group_db = db;
                    loaded += 1;
                }
                Record::SizeHint { db, keys } => self.expect_keys(db, keys),
                Record::Aux { name, value } if name == POSITION_FIELD && role == Role::Dump => {
                    // A stream may go on from here that refers to expired keys.
                    skips_stale = self.take_position(&value).is_none();
                }
                _ if role == Role::Keys => {}
                Record::Function(source) => {
                    code.push(vec![b"FUNCTION".to_vec(), b"LOAD".to_vec(), source])
                }
                Record::Aux { name, value } if name == SCRIPT_FIELD => {
                    code.push(vec![b"SCRIPT".to_vec(), b"LOAD".to_vec(), value]);
                }
                Record::Aux { .. } => {}
            }
        }
        (outcome.and_then(|()| self.insert(group_db, &mut group)))
            .and_then(|()| self.load_code(&code))
            .map_err(|reason| Problem::unloadable(name, reason))?;

        let mut state = self.executor.server.persistence.state.lock();
        state.loaded_keys += loaded;
        state.skipped_expired_keys += skipped;
        Ok(reader.offset())
    }

    fn take_position(&mut self, text: &[u8]) -> Option<()> {
        let [id, offset, db] = str::from_utf8(text).ok()?.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let offset = offset.parse::<i64>().ok()?.try_into().ok()?;
        self.selected_db = self.database(db.parse().ok()?)?;
        self.position = Some((History::is_id(id).then_some(id)?.into(), offset));
        Some(())
    }

    /// Loads keys that have been read already.
    pub fn load_groups(
        &mut self,
        name: &str,
        groups: Vec<(Db, Vec<Entry>)>,
    ) -> Result<(), Problem> {
        let mut sizes = BTreeMap::<Db, u64>::new();
        for (db, group) in &groups {
            *sizes.entry(*db).or_default() += group.len() as u64;
        }
        for (&db, &keys) in &sizes {
            self.expect_keys(db as u64, keys);
        }
        let count = groups.len() as u64;
        for (done, (db, mut group)) in (1..).zip(groups) {
            (self.insert(db as u64, &mut group)).map_err(|it| Problem::unloadable(name, it))?;
            self.report_progress(self.total_bytes / count * done)?;
        }
        self.executor.server.persistence.state.lock().loaded_keys += sizes.values().sum::<u64>();
        Ok(())
    }

    /// Adds scripts, and then puts these libraries in place of all others, or changes none.
    pub fn replace_code(
        &mut self,
        libraries: &[Vec<u8>],
        scripts: &[Vec<u8>],
    ) -> Result<(), String> {
        let load = |script: &Vec<u8>| vec![b"SCRIPT".to_vec(), b"LOAD".to_vec(), script.clone()];
        let libraries = payload::dump_functions(libraries.iter().map(Vec::as_slice));
        let restore = [b"FUNCTION", &b"RESTORE"[..], &libraries, b"FLUSH"].map(<[u8]>::to_vec);
        let commands: Vec<_> = scripts.iter().map(load).chain([restore.into()]).collect();
        self.load_code(&commands)
    }

    /// Runs the commands that load scripts and functions.
    fn load_code(&mut self, commands: &[Vec<Vec<u8>>]) -> Result<(), String> {
        let mut input = Vec::new();
        for command in commands {
            encode_command(&mut input, command);
        }
        Replayer::new(0, OnFailure::Stop).feed(self.executor, &input, &mut 0)
    }

    fn database(&self, db: u64) -> Option<Db> {
        let databases = self.executor.server.keyspace.databases();
        (db < databases as u64).then_some(db as Db)
    }

    fn expect_keys(&mut self, db: u64, claimed: u64) {
        let keys = claimed.min(self.hint_budget);
        self.hint_budget -= keys;
        if let Some(db) = self.database(db) {
            self.executor.begin(&[], true);
            self.executor
                .txn
                .in_db(db, |txn| txn.expect_keys(keys as usize));
            self.executor.commit();
        }
    }

    fn insert(&mut self, db: u64, group: &mut Vec<Entry>) -> Result<(), String> {
        let too_high = || format!("it has keys in database {db}; raise --databases");
        let db = self.database(db).ok_or_else(too_high)?;
        self.executor.begin(&[], true);
        let inserted = self.executor.txn.in_db(db, |txn| txn.load(group));
        self.executor.commit();
        inserted.map_err(|key| format!("key \"{}\" is there twice", key.escape_ascii()))
    }

    /// Takes note of how much of the current file is loaded, and fails if loading should stop.
    pub fn report_progress(&mut self, file_bytes: u64) -> Result<(), Problem> {
        let server = self.executor.server;
        let loaded = (self.finished_bytes + file_bytes).min(self.total_bytes);
        server.persistence.loaded_bytes.store(loaded, Relaxed);
        let now = server.keyspace.clock().now();
        if now - self.last_report >= PROGRESS_INTERVAL_MILLIS {
            self.last_report = now;
            tracing::info!("Loading: {}%", loaded * 100 / self.total_bytes.max(1));
        }
        server.keyspace.clock().advance();
        if server.is_shutting_down() {
            return Err(Problem::Interrupted);
        }
        Ok(())
    }
}

pub(super) fn describe(torn: &TornTail) -> String {
    format!(
        "a torn tail of {} bytes, never synced, from offset {} of {}",
        torn.bytes, torn.position, torn.file
    )
}
