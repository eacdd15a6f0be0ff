//! Starting, compacting and stopping the log.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;
use std::{io, mem};

use minium_log::{Keeper, Leftovers, Log, Observer, Offset, Options, Recovery};
use minium_rdb::Dialect;

use super::Steward;
use crate::Server;
use crate::executor::Host;
use crate::persistence::error::Problem;
use crate::persistence::manifest::{Base, Fingerprint};
use crate::persistence::snapshot::Capture;
use crate::persistence::{History, commands, info};
use crate::replication::answer_waits;

/// The log is compacted, however little it has grown, once the data has shrunk by this factor.
const SHRINKAGE_TO_COMPACT: u64 = 4;

impl Steward<'_> {
    pub(super) fn follow_appendonly(&mut self, host: &mut dyn Host) {
        let server = self.server;
        let is_settled = server.settings.current().appendonly == server.persistence.log().is_some();
        if (is_settled && self.state().switch_waiters.is_empty()) || self.hold_token().is_err() {
            return;
        }
        // Under the token, these are all who have asked for this setting.
        let waiters = mem::take(&mut self.state().switch_waiters);
        let settings = server.settings.current();
        self.executor.commit();

        let result = match (settings.appendonly, server.persistence.log()) {
            (true, None) => {
                self.state().compactions.running_since = Some(self.now());
                let result = self.start_log(host);
                self.finish_job(|state| &mut state.compactions, "start the log", &result);
                Some(result.inspect_err(|_| self.give_up_log()))
            }
            (false, Some(_)) => Some(self.stop_log().map(|()| {
                if !settings.save.is_empty() {
                    self.state().save.get_or_insert_default();
                }
            })),
            _ => None,
        };
        if result.is_some() {
            info::announce_promise(server);
        }
        commands::answer_switch(server, waiters, &result.unwrap_or(Ok(())));
    }

    /// Goes on with a recovered log, under a new id unless it still follows a primary. Others may
    /// have more under the old id: a crash may have cut the log, or it may be a restored copy.
    pub(super) fn resume_log(
        &mut self,
        found: Base,
        recovery: Recovery,
        is_replica: bool,
    ) -> Result<(), Problem> {
        let is_whole = recovery.was_closed() && !found.history.is_borrowed;
        let mut base = found.clone();
        if !(is_replica && found.history.is_borrowed) {
            base.history = found.history.branched_at(recovery.offset());
        }
        // Resuming frees the room that was reserved, which a full disk needs for the rest.
        let log = recovery.resume(self.log_options())?;
        match self.commit_base(base.clone()) {
            // A closed log has no such room. Serving its data is worth more than the precaution.
            Err(Problem::Io(error)) if is_whole && error.kind() == io::ErrorKind::StorageFull => {
                base = found;
                self.commit_base(base.clone())?;
            }
            other => other?,
        }
        *self.server.persistence.history.lock() = base.history;
        self.install_log(log).map(drop)
    }

    /// Starts a new log. It counts once a snapshot for it to follow is on disk.
    pub(super) fn start_log(&mut self, host: &mut dyn Host) -> Result<(), Problem> {
        self.store.announce_log()?;
        self.hold_token()?;
        self.executor.txn.hold_everything();
        // The log takes the stream over where the backlog has it, so nothing may be added meanwhile.
        let mode = self.server.persistence.mode();
        self.server.forget_selection(&mode);
        if mode.backlog.is_none() {
            *self.server.persistence.history.lock() = History::default();
        }
        let lacks_base = &self.server.persistence.log_lacks_base;
        lacks_base.store(true, Release);
        let installed = (self.create_log(mode.tail())).and_then(|log| self.install_log(log));
        self.executor.commit();
        self.write_base(&*installed?, Leftovers::Remove, host)?;
        lacks_base.store(false, Release);
        answer_waits(self.server);
        Ok(())
    }

    pub(super) fn create_log(&mut self, offset: Offset) -> Result<Log, Problem> {
        let disk = Arc::clone(&self.store.disk);
        Ok(Log::create(disk, offset, self.log_options())?)
    }

    pub(super) fn log_options(&self) -> Options {
        Options {
            seed: fastrand::u64(..),
            ..self.store.log_options
        }
    }

    pub(super) fn install_log(&mut self, log: Log) -> Result<Arc<Log>, Problem> {
        let log = Arc::new(log);
        log.set_fsync(self.server.settings.current().appendfsync);
        if let Some(backlog) = self.server.persistence.mode().backlog {
            log.set_tap(backlog);
        }
        if let Some(server) = &self.shared {
            self.keeper = Some(Keeper::spawn(Arc::clone(&log), Herald(Arc::clone(server)))?);
        }
        self.server
            .change_mode(|mode| mode.log = Some(Arc::clone(&log)));
        Ok(log)
    }

    /// Leaves a closed log, which the next start loads unless a dump has taken over by then.
    fn stop_log(&mut self) -> Result<(), Problem> {
        self.hold_token()?;
        self.executor.txn.hold_everything();
        let (server, mode) = (self.server, self.server.persistence.mode());
        self.close_log();
        server.forget_selection(&mode);
        server.replication.replicas.disconnect_all(server);
        server.change_mode(|mode| mode.log = None);

        // The closed log keeps its id, and a later start may go on from there.
        let mut history = server.persistence.history.lock();
        match &mode.backlog {
            Some(backlog) => {
                if backlog.end() != mode.tail() {
                    backlog.restart(mode.tail());
                }
                if !history.is_borrowed {
                    *history = history.branched_at(mode.tail());
                }
            }
            None => *history = History::default(),
        }
        drop(history);
        self.executor.commit();
        server.wake_workers();
        answer_waits(server);
        Ok(())
    }

    /// Makes the setting tell the truth after the log could not be started.
    fn give_up_log(&mut self) {
        if self.stop_log().and_then(|()| self.hold_token()).is_ok() {
            let mut settings = (*self.server.settings.current()).clone();
            settings.appendonly = false;
            self.server.settings.replace(settings);
            self.executor.commit();
        }
    }

    pub(super) fn close_log(&mut self) {
        self.keeper = None;
        if let Some(log) = self.server.persistence.log()
            && let Err(error) = log.close()
        {
            tracing::error!("Cannot close the log: {error}");
        }
    }

    pub(super) fn report_trouble(&mut self) {
        let trouble = self.server.persistence.log().and_then(|log| log.trouble());
        match (&trouble, self.reported_trouble) {
            (Some(error), false) => tracing::error!("The log is refusing writes: {error}"),
            (None, true) => tracing::info!("The log takes writes again"),
            _ => {}
        }
        self.reported_trouble = trouble.is_some();
    }

    pub(super) fn take_due_compaction(&self) -> Option<Leftovers> {
        let (settings, log) = (
            self.server.settings.current(),
            self.server.persistence.log(),
        );
        let (now, mut state) = (self.now(), self.state());
        let growth = log.map_or(0, |log| log.tail() - state.base_offset);
        let percentage = settings.auto_aof_rewrite_percentage.get() as u64;
        let is_large = growth >= settings.auto_aof_rewrite_min_size.get() as u64
            && growth.saturating_mul(100) >= state.base_bytes.saturating_mul(percentage);
        let is_automatic = percentage > 0 && growth > 0 && state.compactions.may_retry(now);

        let is_oversized = is_automatic
            && state.base_bytes >= settings.auto_aof_rewrite_min_size.get() as u64
            && self.has_data_shrunk_from(state.base_bytes);

        let leftovers = if mem::take(&mut state.compaction_requested) || is_oversized {
            Leftovers::Remove
        } else if is_automatic && (is_large || self.reported_trouble) {
            Leftovers::Reuse
        } else {
            return None;
        };
        state.compactions.running_since = Some(now);
        Some(leftovers)
    }

    /// Whether most of what a snapshot of this size holds is gone.
    fn has_data_shrunk_from(&self, snapshot_bytes: u64) -> bool {
        // Copies of a value share their memory, so even a fresh snapshot can be far larger.
        let former_bytes = snapshot_bytes.min(self.memory_at_compaction);
        used_memory() < former_bytes / SHRINKAGE_TO_COMPACT
    }

    pub(super) fn compact(
        &mut self,
        leftovers: Leftovers,
        host: &mut dyn Host,
    ) -> Result<(), Problem> {
        let Some(log) = self.server.persistence.log() else {
            // As in Redis, the data is then written in the log's form once, and no more follows.
            self.store.announce_log()?;
            let log = self.create_log(0)?;
            self.write_base(&log, leftovers, host)?;
            return Ok(log.close()?);
        };
        let _loan = log.trouble().map(|_| log.lend_room()).transpose()?;
        // If this fails, the active segment merely outlives the snapshot.
        let _ = log.start_segment();
        let memory = used_memory();
        self.write_base(&log, leftovers, host)?;
        self.memory_at_compaction = memory;
        Ok(())
    }

    /// Writes a snapshot for the log to follow, and drops what that replaces.
    fn write_base(
        &mut self,
        log: &Log,
        leftovers: Leftovers,
        host: &mut dyn Host,
    ) -> Result<(), Problem> {
        let (mut file, snapshot) = self.store.new_snapshot()?;
        self.hold_token()?;
        let capture = Capture::begin(&mut self.executor);
        let (server, mode) = (self.server, &self.executor.mode);
        let ((offset, db), history) = match mode.log {
            Some(_) => (server.stream_position(mode), server.persistence.history()),
            None => ((log.tail(), 0), History::default()),
        };
        self.executor.commit();
        capture.write(&mut self.executor, host, &mut file, Dialect::Redis)?;

        let fingerprint = Fingerprint::of(&**file.file())?;
        let checkpoint = log.checkpoint(offset).inspect_err(|_| log.request_sync())?;
        file.commit()?;
        self.commit_base(Base {
            snapshot,
            fingerprint,
            checkpoint,
            db,
            history,
        })?;
        // A full disk needs the room more than a replica does.
        let keep_from = match log.trouble() {
            Some(_) => offset,
            None => server
                .replication
                .replicas
                .keep_log_from(server, log.tail()),
        };
        Ok(log.drop_before(&checkpoint, keep_from, leftovers)?)
    }

    pub(super) fn commit_base(&mut self, base: Base) -> Result<(), Problem> {
        self.store.commit_base(base.clone())?;
        let mut state = self.state();
        state.base_bytes = base.fingerprint.size;
        state.base_offset = base.checkpoint.offset;
        Ok(())
    }
}

fn used_memory() -> u64 {
    minium_allocator::usage().allocated as u64
}

/// Passes the log's news on to the server.
struct Herald(Arc<Server>);

impl Observer for Herald {
    fn progressed(&self) {
        self.0.wake_workers();
        answer_waits(&self.0);
    }

    fn sync_failed(&self, error: io::Error) {
        tracing::error!(
            "Cannot sync the log: {error}. A retry could not be trusted, so Minium exits"
        );
        std::process::exit(1);
    }
}
