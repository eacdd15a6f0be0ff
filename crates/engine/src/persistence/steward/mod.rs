//! The thread that loads the data, and then saves, compacts, switches the log and shuts down.

mod dump;
mod log;

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{mem, thread};

use minium_log::Keeper;

use super::error::Problem;
use super::load::{self, Loader};
use super::store::{Source, Store};
use super::{JobRecord, State, info};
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
    /// The bytes in use when the last compaction of this run began.
    memory_at_compaction: u64,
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
        server.keyspace.reset_stats();
        self.state().changes_at_last_save = server.changes();

        let settings = server.settings.current();
        match (source, recovery) {
            (Source::Log(mut base), Some(recovery)) if settings.appendonly => {
                if !recovery.was_closed() {
                    base.history = base.history.branched_at(recovery.offset());
                }
                // Resuming frees the room that was reserved, which a full disk needs for the rest.
                let log = recovery.resume(self.log_options())?;
                self.commit_base(base)?;
                self.install_log(log)?;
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
        minium_allocator::settle();
        while self.work(&mut ()) {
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
