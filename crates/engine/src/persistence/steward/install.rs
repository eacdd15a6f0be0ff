//! Replacing all data with a primary's.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use minium_log::{FileReader, Leftovers, NewFile};

use super::Steward;
use crate::executor::Host;
use crate::persistence::error::Problem;
use crate::persistence::incoming::Incoming;
use crate::persistence::load::{Loader, Role};
use crate::persistence::manifest::{Base, Fingerprint};
use crate::replication::Failure;

const SOURCE: &str = "the primary's snapshot";

impl Steward<'_> {
    /// An error means that the old data is gone from memory and the new is not whole, so the
    /// server has to stop. Its files still have one or the other.
    pub(super) fn install_incoming(&mut self, host: &mut dyn Host) -> Result<(), Problem> {
        let Some((incoming, outcome)) = self.state().installation.take() else {
            return Ok(());
        };
        if let Err(failure) = self.prepare(&incoming) {
            self.finish_loading();
            let _ = outcome.send(Err(failure));
            return Ok(());
        }
        self.replace_data(incoming, host)?;
        self.finish_loading();
        let _ = outcome.send(Ok(()));
        Ok(())
    }

    /// Does what may still fail without harm, and turns clients away.
    fn prepare(&mut self, incoming: &Incoming) -> Result<(), Failure> {
        let server = self.server;
        if let Some(file) = &incoming.file {
            file.file().sync()?;
        }
        if !self.executor.begin_on_link(incoming.link, &[], true) {
            return Err(Failure::Broken("it was closed on this side".into()));
        }
        self.executor.txn.hold_everything();
        let (now, mut state) = (self.now(), self.state());
        (state.load_started, state.load_bytes) = (now, incoming.bytes);
        (state.loaded_keys, state.skipped_expired_keys) = (0, 0);
        drop(state);
        server.persistence.loaded_bytes.store(0, Relaxed);
        server.change_mode(|mode| mode.loading = true);
        self.executor.commit();

        let mut loader = Loader::new(&mut self.executor, incoming.bytes);
        (loader.replace_code(&incoming.libraries, &incoming.scripts))
            .map_err(|reason| Failure::Unusable(Problem::unloadable(SOURCE, reason).to_string()))
    }

    fn replace_data(&mut self, mut incoming: Incoming, host: &mut dyn Host) -> Result<(), Problem> {
        let (server, started) = (self.server, self.now());
        self.executor.begin(&[], true);
        server.replication.replicas.disconnect_all(server);
        server.replication.replicas.forget_offsets();
        server.unblock_all();
        // Keys that are read again from the file need the room of the old ones.
        let in_background = incoming.keys.is_some();
        (self.executor.txn).flush(0..server.keyspace.databases(), in_background);
        self.executor.commit();

        let mut loader = Loader::new(&mut self.executor, incoming.bytes);
        match (incoming.keys.take(), &incoming.file) {
            (Some(groups), _) => loader.load_groups(SOURCE, groups)?,
            (None, Some(file)) => {
                let file = FileReader::new(Arc::clone(file.file()));
                loader.load_rdb(SOURCE, file, Role::Keys)?;
            }
            (None, None) => unreachable!("the keys are kept unless there is a file"),
        }

        let had_log = server.persistence.log().is_some();
        self.close_log();
        let backlog = server.persistence.mode().backlog;
        backlog
            .expect("a replica has a backlog")
            .restart(incoming.offset);
        server.change_mode(|mode| mode.log = None);
        server.forget_selection(&server.persistence.mode());
        server.persistence.resting_db.store(incoming.db, Relaxed);
        *server.persistence.history.lock() = incoming.history.clone();

        match incoming.file.take() {
            Some(file) if had_log => self.follow_snapshot(file, &incoming)?,
            None if had_log => self.start_log(host)?,
            _ if !server.settings.current().save.is_empty() => {
                self.state().save.get_or_insert_default();
            }
            _ => {}
        }
        let (keys, millis) = (self.state().loaded_keys, self.now() - started);
        tracing::info!("Loaded {keys} keys from {SOURCE} in {millis} ms");
        Ok(())
    }

    /// Starts a new log whose snapshot is the primary's, as it came.
    fn follow_snapshot(&mut self, file: NewFile, incoming: &Incoming) -> Result<(), Problem> {
        let log = self.create_log(incoming.offset)?;
        let checkpoint = log.checkpoint(incoming.offset)?;
        let fingerprint = Fingerprint::of(&**file.file())?;
        let snapshot = self.store.adopt_snapshot(file)?;
        self.commit_base(Base {
            snapshot,
            fingerprint,
            checkpoint,
            db: incoming.db,
            history: incoming.history.clone(),
        })?;
        // Damage to a file with no checksum would go unnoticed, so it is soon replaced.
        self.state().compaction_requested |= !fingerprint.has_checksum();
        let log = self.install_log(log)?;
        Ok(log.drop_before(&checkpoint, incoming.offset, Leftovers::Remove)?)
    }
}
