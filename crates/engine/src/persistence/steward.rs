//! The thread that loads the data, and then saves, compacts, switches the log and shuts down.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, mem, thread};

use minium_log::{Keeper, Leftovers, Log, Observer, Options};
use minium_rdb::Dialect;

use super::error::Problem;
use super::load::{self, Loader};
use super::manifest::{Base, Fingerprint, History};
use super::snapshot::Capture;
use super::store::{Source, Store};
use super::{JobRecord, SaveRequest, Shutdown, State, commands, info};
use crate::executor::{Executor, Host};
use crate::{Server, StartError};

const TICK: Duration = Duration::from_millis(100);
/// Less data than this is loaded before clients are served, so that they see no `-LOADING`.
const QUICK_LOAD_BYTES: u64 = 4 << 20;
/// A failed job is retried after a second, and then ever later, up to this many doublings.
const MAX_RETRY_DOUBLINGS: u32 = 5;

/// Starts the steward. Clients may be served once this returns.
pub(crate) fn start(server: &Arc<Server>, store: Store) -> Result<(), StartError> {
    let dir = server.settings.current().dir.clone();
    let bytes = load::size(&store).map_err(|problem| problem.in_folder(&dir))?;
    server.change_mode(|mode| mode.loading = true);

    let (loading, loaded) = mpsc::channel::<()>();
    let shared = Arc::clone(server);
    server.spawn("steward", move |server| {
        let mut steward = Steward::new(server, store, Some(shared));
        match steward.load(bytes) {
            Ok(()) => {
                drop(loading);
                steward.run();
            }
            Err(Problem::Interrupted) => {}
            Err(problem) => server.persistence.state.lock().failure = Some(problem.in_folder(&dir)),
        }
        server.stop();
        // Whatever it holds stays held: after the last save, nothing may change.
        mem::forget(steward);
    })?;
    if bytes < QUICK_LOAD_BYTES {
        // Nothing is ever sent. The channel closes.
        let _ = loaded.recv();
    }
    Ok(())
}

pub(super) struct Steward<'s> {
    server: &'s Server,
    executor: Executor<'s>,
    store: Store,
    /// `None` in a simulation, where the log gets no thread.
    shared: Option<Arc<Server>>,
    keeper: Option<Keeper>,
    /// Where the last log ended. Offsets never go back while the process lives.
    closed_at: u64,
    reported_trouble: bool,
}

impl<'s> Steward<'s> {
    pub fn new(server: &'s Server, store: Store, shared: Option<Arc<Server>>) -> Self {
        Self {
            server,
            executor: Executor::new(server),
            store,
            shared,
            keeper: None,
            closed_at: 0,
            reported_trouble: false,
        }
    }

    /// Loads `bytes` of data, sets up what the settings ask for, and lets clients in.
    pub fn load(&mut self, bytes: u64) -> Result<(), Problem> {
        let (server, started) = (self.server, self.now());
        let mut state = self.state();
        (state.load_started, state.last_save, state.load_bytes) = (started, started, bytes);
        drop(state);

        let source = self.store.source.clone();
        let recovery = Loader::new(&mut self.executor, bytes).load(&self.store)?;
        let (name, millis) = (info::name_source(&self.store)?, self.now() - started);
        if let Some(name) = name {
            self.hold_token()?;
            let txn = &mut self.executor.txn;
            let keys: usize = (0..txn.used_databases())
                .map(|db| txn.census(db).keys)
                .sum();
            self.executor.commit();
            tracing::info!("Loaded {keys} keys from {name} in {millis} ms");
        }
        self.executor.stats.reset();
        server.keyspace.reset_stats();
        self.state().changes_at_last_save = server.changes();

        let settings = server.settings.current();
        match (source, recovery) {
            (Source::Log(mut base), Some(recovery)) if settings.appendonly => {
                if !recovery.was_closed() {
                    base.history = base.history.branched_at(recovery.offset());
                }
                self.commit_base(base)?;
                self.install_log(recovery.resume(self.log_options())?)?;
            }
            _ if settings.appendonly => self.start_log(&mut ())?,
            (Source::Log(_) | Source::Aof, _) if !settings.save.is_empty() => {
                self.state().save.get_or_insert_default();
            }
            _ => {}
        }
        server.change_mode(|mode| mode.loading = false);
        info::announce_promise(server);
        Ok(())
    }

    fn run(&mut self) {
        let persistence = &self.server.persistence;
        while self.work(&mut ()) {
            let mut state = persistence.state.lock();
            if !state.has_requests() {
                persistence.bell.wait_for(&mut state, TICK);
            }
        }
    }

    /// Does what is due. `host` gets turns while a snapshot is written. False once it is time to stop.
    pub fn work(&mut self, host: &mut dyn Host) -> bool {
        let shutdown = self.state().shutdown.take();
        if let Some(shutdown) = shutdown {
            return !self.shut_down(shutdown);
        }
        if self.server.is_stopping() {
            self.close_log();
            return false;
        }

        self.follow_appendonly(host);
        self.report_trouble();
        if let Some(request) = self.take_due_save() {
            let _ = self.save(&request, host, false);
        }
        if let Some(leftovers) = self.take_due_compaction() {
            let result = self.compact(leftovers, host);
            self.finish_job(|state| &mut state.compactions, "compact the log", &result);
        }
        true
    }

    fn follow_appendonly(&mut self, host: &mut dyn Host) {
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

    /// Starts a new log. It counts once a snapshot for it to follow is on disk.
    fn start_log(&mut self, host: &mut dyn Host) -> Result<(), Problem> {
        self.store.announce_log()?;
        let log = self.create_log()?;
        self.hold_token()?;
        self.executor.txn.hold_everything();
        let installed = self.install_log(log);
        self.executor.commit();
        self.write_base(&*installed?, Leftovers::Remove, host)
    }

    fn create_log(&mut self) -> Result<Log, Problem> {
        self.state().history = History::default();
        let disk = Arc::clone(&self.store.disk);
        Ok(Log::create(disk, self.closed_at, self.log_options())?)
    }

    fn log_options(&self) -> Options {
        Options {
            seed: fastrand::u64(..),
            ..self.store.log_options
        }
    }

    fn install_log(&mut self, log: Log) -> Result<Arc<Log>, Problem> {
        let log = Arc::new(log);
        log.set_fsync(self.server.settings.current().appendfsync);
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
        self.close_log();
        self.server.change_mode(|mode| mode.log = None);
        self.state().history = History::default();
        self.executor.commit();
        self.server.wake_workers();
        commands::answer_sync_waiters(self.server);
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

    fn close_log(&mut self) {
        self.keeper = None;
        if let Some(log) = self.server.persistence.log() {
            if let Err(error) = log.close() {
                tracing::error!("Cannot close the log: {error}");
            }
            self.closed_at = log.tail();
        }
    }

    fn report_trouble(&mut self) {
        let trouble = self.server.persistence.log().and_then(|log| log.trouble());
        match (&trouble, self.reported_trouble) {
            (Some(error), false) => tracing::error!("The log is refusing writes: {error}"),
            (None, true) => tracing::info!("The log takes writes again"),
            _ => {}
        }
        self.reported_trouble = trouble.is_some();
    }

    fn take_due_compaction(&self) -> Option<Leftovers> {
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

        let leftovers = if mem::take(&mut state.compaction_requested) {
            Leftovers::Remove
        } else if is_automatic && (is_large || self.reported_trouble) {
            Leftovers::Reuse
        } else {
            return None;
        };
        state.compactions.running_since = Some(now);
        Some(leftovers)
    }

    fn compact(&mut self, leftovers: Leftovers, host: &mut dyn Host) -> Result<(), Problem> {
        let Some(log) = self.server.persistence.log() else {
            // As in Redis, the data is then written in the log's form once, and no more follows.
            self.store.announce_log()?;
            let log = self.create_log()?;
            self.write_base(&log, leftovers, host)?;
            return Ok(log.close()?);
        };
        let _loan = log.trouble().map(|_| log.lend_room()).transpose()?;
        // If this fails, the active segment merely outlives the snapshot.
        let _ = log.start_segment();
        self.write_base(&log, leftovers, host)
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
        let (offset, db) = {
            let mut appender = log.appender();
            (log.tail(), appender.database().unwrap_or(0))
        };
        self.executor.commit();
        capture.write(&mut self.executor, host, &mut file, Dialect::Redis)?;

        let fingerprint = Fingerprint::of(&**file.file())?;
        let checkpoint = log.checkpoint(offset).inspect_err(|_| log.request_sync())?;
        file.commit()?;
        let history = self.state().history.clone();
        self.commit_base(Base {
            snapshot,
            fingerprint,
            checkpoint,
            db,
            history,
        })?;
        Ok(log.drop_before(&checkpoint, offset, leftovers)?)
    }

    fn commit_base(&mut self, base: Base) -> Result<(), Problem> {
        self.store.commit_base(base.clone())?;
        let mut state = self.state();
        state.base_bytes = base.fingerprint.size;
        state.base_offset = base.checkpoint.offset;
        state.history = base.history;
        Ok(())
    }

    fn take_due_save(&self) -> Option<SaveRequest> {
        let (settings, changes) = (self.server.settings.current(), self.server.changes());
        let (now, mut state) = (self.now(), self.state());
        let seconds = (now - state.last_save) as u64 / 1000;
        let changes = changes.saturating_sub(state.changes_at_last_save);
        // Refused writes make no changes, so a failed save is retried whatever the rules say.
        let is_due = settings.save.are_met(seconds, changes)
            || (state.saves.failures > 0 && !settings.save.is_empty());
        let by_rule = (is_due && state.saves.may_retry(now)).then(SaveRequest::default);
        let request = state.save.take().or(by_rule)?;
        state.saves.running_since = Some(now);
        Some(request)
    }

    /// Saves a dump. The `last` one leaves everything held if it succeeds.
    fn save(
        &mut self,
        request: &SaveRequest,
        host: &mut dyn Host,
        last: bool,
    ) -> Result<(), Problem> {
        let result = self.write_dump(request, host, last);
        self.finish_job(|state| &mut state.saves, "save a dump", &result);
        let failed = self.state().saves.failures > 0;
        if failed != self.server.persistence.mode().save_failed {
            self.server.change_mode(|mode| mode.save_failed = failed);
        }
        commands::answer_save(self.server, request, &result);
        result
    }

    fn write_dump(
        &mut self,
        request: &SaveRequest,
        host: &mut dyn Host,
        last: bool,
    ) -> Result<(), Problem> {
        self.store.claim_late()?;
        let name = self.store.dump_name.clone();
        if !request.by_client && self.store.is_stranger(self.store.dump_fingerprint()?) {
            return Err(Problem::Stranger(name));
        }
        let mut file = minium_log::NewFile::create(&self.store.disk, &name)?;
        self.hold_token()?;
        let (capture, changes) = (Capture::begin(&mut self.executor), self.server.changes());
        if !last {
            self.executor.commit();
        }
        commands::answer_save_start(self.server, request);

        let losses = capture.write(&mut self.executor, host, &mut file, Dialect::Portable)?;
        self.store
            .commit_dump(file, self.server.persistence.log().is_some())?;
        let (now, mut state) = (self.now(), self.state());
        (state.last_save, state.changes_at_last_save) = (now, changes);
        tracing::info!("Saved {name}");
        if !losses.is_empty() {
            tracing::warn!("Minium reads all of {name}, but Redis and Valkey will miss: {losses}");
        }
        Ok(())
    }

    /// False if the server has to go on, because stopping would lose data.
    fn shut_down(&mut self, shutdown: Shutdown) -> bool {
        let server = self.server;
        if shutdown
            .save
            .unwrap_or(!server.settings.current().save.is_empty())
        {
            let by_client = shutdown.save.is_some();
            let request = SaveRequest {
                by_client,
                ..SaveRequest::default()
            };
            self.state().saves.running_since = Some(self.now());
            let is_needed = by_client || server.persistence.log().is_none();
            if self.save(&request, &mut (), true).is_err() && is_needed && !shutdown.force {
                self.executor.commit();
                tracing::error!("Not shutting down. SHUTDOWN NOSAVE would, and lose unsaved data");
                commands::answer_refused_shutdown(server, shutdown.client);
                return false;
            }
        }
        self.close_log();
        true
    }

    fn finish_job(
        &self,
        job: fn(&mut State) -> &mut JobRecord,
        what: &str,
        result: &Result<(), Problem>,
    ) {
        let (now, mut state) = (self.now(), self.state());
        let job = job(&mut state);
        job.last_millis = job.running_since.take().map(|started| now - started);
        match result {
            Ok(()) => (job.count, job.failures) = (job.count + 1, 0),
            Err(Problem::Interrupted) => {}
            Err(problem) => {
                (job.failures, job.failed_at) = (job.failures.saturating_add(1), now);
                tracing::error!("Cannot {what}: {problem}");
            }
        }
    }

    /// Waits for the token, which a script may hold for long.
    fn hold_token(&mut self) -> Result<(), Problem> {
        while !self.executor.try_begin(&[], true) {
            if self.server.is_shutting_down() {
                return Err(Problem::Interrupted);
            }
            thread::sleep(Duration::from_micros(100));
        }
        Ok(())
    }

    fn now(&self) -> i64 {
        self.server.keyspace.clock().advance()
    }

    fn state(&self) -> parking_lot::MutexGuard<'s, State> {
        self.server.persistence.state.lock()
    }
}

impl State {
    fn has_requests(&self) -> bool {
        self.shutdown.is_some()
            || self.save.is_some()
            || self.compaction_requested
            || !self.switch_waiters.is_empty()
    }
}

impl JobRecord {
    fn may_retry(&self, now: i64) -> bool {
        let Some(doublings) = self.failures.checked_sub(1) else {
            return true;
        };
        now - self.failed_at >= 1000 << doublings.min(MAX_RETRY_DOUBLINGS)
    }
}

/// Passes the log's news on to the server.
struct Herald(Arc<Server>);

impl Observer for Herald {
    fn progressed(&self) {
        self.0.wake_workers();
        commands::answer_sync_waiters(&self.0);
    }

    fn sync_failed(&self, error: io::Error) {
        tracing::error!(
            "Cannot sync the log: {error}. A retry could not be trusted, so Minium exits"
        );
        std::process::exit(1);
    }
}
