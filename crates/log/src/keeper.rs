//! The thread that syncs a log and looks after it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::{Fsync, Log};

const SECOND: Duration = Duration::from_secs(1);
/// How soon a failed write is tried again, and room that has come free is noticed.
const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(100);
/// The share of a sync's duration for which the next one waits for more writers to join it.
const GATHERING_DIVISOR: u32 = 4;
const MAX_GATHERING: Duration = Duration::from_millis(2);

/// Hears from the keeper's thread.
pub trait Observer: Send + 'static {
    /// [`Log::written`] or [`Log::synced`] has moved.
    fn progressed(&self);
    /// Nothing more will be synced, and what was not may be lost.
    fn sync_failed(&self, error: io::Error);
}

/// Stops its thread when dropped.
pub struct Keeper {
    log: Arc<Log>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
pub(crate) struct Bell {
    rung: Mutex<bool>,
    waiter: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.waiter.notify_one();
    }

    fn wait_until(&self, deadline: Instant) {
        let mut rung = self.rung.lock();
        self.waiter
            .wait_while_until(&mut rung, |rung| !*rung, deadline);
        *rung = false;
    }
}

impl Keeper {
    pub fn spawn(log: Arc<Log>, observer: impl Observer) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let thread = thread::Builder::new().name("log".into()).spawn({
            let (log, stop) = (Arc::clone(&log), Arc::clone(&stop));
            move || {
                if let Err(error) = keep(&log, &stop, &observer) {
                    observer.sync_failed(error);
                }
            }
        })?;
        Ok(Self {
            log,
            stop,
            thread: Some(thread),
        })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.stop.store(true, Release);
        self.log.bell.ring();
        if let Some(thread) = self.thread.take() {
            // A panic on that thread has already been reported.
            let _ = thread.join();
        }
    }
}

fn keep(log: &Log, stop: &AtomicBool, observer: &impl Observer) -> io::Result<()> {
    let mut next_second = Instant::now() + SECOND;
    let mut next_maintenance = Instant::now();
    let mut reported = log.synced();

    while !stop.load(Acquire) {
        log.bell.wait_until(next_maintenance.min(next_second));
        let now = Instant::now();
        let second_passed = now >= next_second;

        // Errors other than a failed sync show in `Log::trouble`, and are retried here.
        if second_passed {
            next_second = now + SECOND;
            let _ = log.age();
        }
        let has_finished_segments = !log.writer.lock().unsynced.is_empty();
        if now >= next_maintenance || has_finished_segments {
            next_maintenance = now + MAINTENANCE_INTERVAL;
            let _ = log.maintain();
        }
        let requested = log.sync_requested.swap(false, AcqRel);
        if requested {
            let _ = log.flush();
        }

        let due = match log.fsync() {
            Fsync::Always => true,
            Fsync::EverySecond => second_passed,
            Fsync::Never => false,
        };
        let started = Instant::now();
        if has_finished_segments || ((due || requested) && log.synced() < log.written()) {
            log.sync()?;
        } else if (second_passed || requested) && log.is_poisoned() {
            // Another thread's sync has failed, and this repeats its error.
            log.sync()?;
        }
        // Any thread may have been the one whose retry succeeded.
        let has_recovered = std::mem::take(&mut log.writer.lock().has_recovered);
        if has_recovered || reported != log.synced() {
            reported = log.synced();
            observer.progressed();
        }

        // Those who wrote during this sync wait a moment for those whom it has just released.
        // Otherwise the two groups would take turns, and each sync would serve only half.
        if log.fsync() == Fsync::Always && log.synced() < log.written() {
            thread::sleep((started.elapsed() / GATHERING_DIVISOR).min(MAX_GATHERING));
        }
    }
    Ok(())
}
