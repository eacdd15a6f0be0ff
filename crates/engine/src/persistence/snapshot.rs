//! Writing all data, as it was at one moment, while clients go on changing it.

use std::io::Write;

use minium_keyspace::{Census, Db, Walk};
use minium_rdb::{Dialect, Losses, Writer};

use super::error::Problem;
use crate::executor::{Executor, Host};
use crate::scripting::SavedCode;
use crate::{MINIUM_VERSION, REDIS_VERSION};

/// The snapshot's moment, in Unix seconds.
pub(super) const TIME_FIELD: &[u8] = b"ctime";
/// Where Redis kept scripts before version 7. Later peers skip it.
pub(super) const SCRIPT_FIELD: &[u8] = b"lua";
/// The database that a primary's stream is in after the snapshot.
pub(super) const SELECTED_DB_FIELD: &[u8] = b"repl-stream-db";
/// A dump's replication id, offset and selected database. A peer, which may miss a part of the
/// data, must not resume from there, so this is not under the peers' names.
pub(super) const POSITION_FIELD: &[u8] = b"minium-position";

/// A snapshot whose moment is fixed. It must be written before the next one begins.
#[must_use]
pub(super) struct Capture<'s> {
    walk: Walk<'s>,
    sizes: Vec<(Db, Census)>,
    code: SavedCode,
    notes: Vec<(&'static [u8], String)>,
    has_keys: bool,
}

impl<'s> Capture<'s> {
    /// Needs the token, and leaves everything held.
    pub fn begin(executor: &mut Executor<'s>) -> Self {
        let (server, txn) = (executor.server, &mut executor.txn);
        let walk = txn.begin_snapshot();
        let sizes = (0..txn.used_databases()).map(|db| (db, txn.census(db)));
        Self {
            walk,
            sizes: sizes.filter(|(_, census)| census.keys > 0).collect(),
            code: server.scripting.saved_code(),
            notes: Vec::new(),
            has_keys: true,
        }
    }

    /// Adds a fact about the snapshot, which comes before its keys.
    pub fn note(&mut self, name: &'static [u8], value: String) {
        self.notes.push((name, value));
    }

    /// Leaves out everything but the function libraries.
    pub fn keep_only_functions(&mut self) {
        self.has_keys = false;
        self.sizes.clear();
        self.code.scripts.clear();
    }

    /// Returns what a peer will miss of the file. The executor holds everything, or nothing.
    pub fn write(
        mut self,
        executor: &mut Executor,
        host: &mut dyn Host,
        sink: impl Write,
        dialect: Dialect,
    ) -> Result<Losses, Problem> {
        let written = self.write_records(executor, host, Writer::new(sink, dialect));
        // Even a failed snapshot must move every entry to the new epoch.
        let mut unwanted = Vec::new();
        while self.walk.step(&mut executor.txn, &mut unwanted) {
            if executor.server.is_stopping() {
                break;
            }
        }
        written
    }

    fn write_records(
        &mut self,
        executor: &mut Executor,
        host: &mut dyn Host,
        mut writer: Writer<impl Write>,
    ) -> Result<Losses, Problem> {
        let server = executor.server;
        let seconds = server.keyspace.clock().now() / 1000;
        writer.aux(b"redis-ver", REDIS_VERSION.as_bytes())?;
        writer.aux(b"minium-ver", MINIUM_VERSION.as_bytes())?;
        writer.aux(TIME_FIELD, seconds.to_string().as_bytes())?;
        for (name, value) in &self.notes {
            writer.aux(name, value.as_bytes())?;
        }
        for script in &self.code.scripts {
            writer.aux(SCRIPT_FIELD, script)?;
        }
        for library in &self.code.libraries {
            writer.function(library)?;
        }
        for (db, census) in &self.sizes {
            writer.size_hint(*db as u64, census.keys as u64, census.expiring_keys as u64)?;
        }

        let mut saved = Vec::new();
        while self.walk.step(&mut executor.txn, &mut saved) {
            for (db, entry) in saved.drain(..).filter(|_| self.has_keys) {
                writer.entry(db as u64, &entry)?;
            }
            if server.is_shutting_down() {
                return Err(Problem::Interrupted);
            }
            host.serve_others();
        }
        let losses = writer.losses();
        writer.finish()?;
        Ok(losses)
    }
}
