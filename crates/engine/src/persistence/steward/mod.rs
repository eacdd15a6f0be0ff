//! The thread that loads the data, and then saves, compacts, switches the log and shuts down.

mod dump;
mod install;
mod log;
mod replicas;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{mem, thread};

use minium_log::Keeper;

use super::error::Problem;
use super::load::{self, Loader};
use super::store::{Source, Store};
use super::{History, JobRecord, State, info};
use crate::executor::{Background, Executor, Host};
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
    reported_trouble: bool,
    /// The bytes in use when the last compaction of this run began.
    memory_at_compaction: u64,
}

impl<'s> Steward<'s> {
    pub fn new(server: &'s Server, store: Store, shared: Option<Arc<Server>>) -> Self {
        (server.persistence.manifest).get_or_init(|| Arc::clone(&store.manifest_file));
        Self {
            server,
            executor: Executor::new(server),
            store,
            shared,
            keeper: None,
            reported_trouble: false,
            memory_at_compaction: u64::MAX,
        }
    }

    /// Loads `bytes` of data, sets up what the settings ask for, and lets clients in.
    pub fn load(&mut self, bytes: u64) -> Result<(), Problem> {
        let (server, started) = (self.server, self.now());
        let mut state = self.state();
        (state.load_started, state.last_save, state.load_bytes) = (started, started, bytes);
        drop(state);

        let source = self.store.source.clone();
        let is_replica = server.settings.current().replicaof.is_some();
        server.change_mode(|mode| mode.link = is_replica.then_some(0));
        let mut loader = Loader::new(&mut self.executor, bytes);
        let recovery = loader.load(&self.store)?;
        (server.persistence.resting_db).store(loader.selected_db, Relaxed);
        if let Some((id, offset)) = loader.position {
            let history = History::of_primary(&id);
            let history = if is_replica {
                history
            } else {
                history.branched_at(offset)
            };
            *server.persistence.history.lock() = history;
            server.start_backlog(offset);
        }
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
        server.keyspace.reset_stats();
        self.state().changes_at_last_save = server.changes();

        let settings = server.settings.current();
        match (source, recovery) {
            (Source::Log(base), Some(recovery)) if settings.appendonly => {
                self.resume_log(base, recovery, is_replica)?;
            }
            _ if settings.appendonly => self.start_log(&mut ())?,
            (Source::Log(_) | Source::Aof, _) if !settings.save.is_empty() => {
                self.state().save.get_or_insert_default();
            }
            _ => {}
        }
        if is_replica && server.persistence.mode().backlog.is_none() {
            server.start_backlog(0);
        }
        self.finish_loading();
        info::announce_promise(server);
        Ok(())
    }

    fn finish_loading(&self) {
        self.server.change_mode(|mode| mode.loading = false);
        self.server.replication.upstream.wake();
    }

    fn run(&mut self) {
        let persistence = &self.server.persistence;
        minium_allocator::settle();
        while self.work(&mut Background::new()) {
            minium_allocator::settle();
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

        if let Err(problem) = self.install_incoming(host) {
            if !matches!(problem, Problem::Interrupted) {
                self.state().failure = Some(problem.in_folder(&self.server.settings.current().dir));
            }
            self.close_log();
            return false;
        }
        self.follow_appendonly(host);
        self.serve_full_sync(host);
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
        self.hold_token_unless(|_| false)
    }

    fn hold_token_unless(&mut self, gives_up: impl Fn(&Server) -> bool) -> Result<(), Problem> {
        while !self.executor.try_begin(&[], true) {
            if self.server.is_shutting_down() || gives_up(self.server) {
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
            || self.full_sync_requested
            || self.installation.is_some()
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
