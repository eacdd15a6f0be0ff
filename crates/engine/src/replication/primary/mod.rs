//! The side that has replicas. A replica with replicas of its own is on it too.

mod commands;
mod feed;
mod software;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU64, AtomicUsize};

use minium_collections::UnixMillis;
use minium_log::Offset;
use parking_lot::Mutex;

pub(crate) use self::commands::Introduction;
pub(crate) use self::feed::Feed;
pub(crate) use self::software::Software;
pub(crate) use self::transfer::Transfer;
use super::backlog::Retention;
use super::{ANY_SHARD, PrimaryAddress};
use crate::Server;
use crate::client::{Handle, Kind};
use crate::executor::Executor;

/// With the log on, a replica that lags more than this is fed from the log's files.
const MAX_LAG_IN_MEMORY_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// For a snapshot to begin.
    Waiting,
    Copying,
    /// It has the snapshot, and will ask for the stream with its first acknowledgement.
    Loading,
    Online,
    Gone,
}

#[derive(Clone, Copy)]
pub(crate) struct Progress {
    pub(super) stage: Stage,
    /// The next byte of the stream to send, unless it is waiting.
    position: Offset,
    pub(super) acknowledged: Offset,
    /// How much it has synced to disk, if it has a log.
    synced: Option<Offset>,
    pub(super) heard_at: UnixMillis,
    over_soft_limit_since: Option<UnixMillis>,
}

impl Progress {
    pub(super) fn holds(self, offset: Offset, on_disk: bool) -> bool {
        let held = if on_disk {
            self.synced
        } else {
            Some(self.acknowledged)
        };
        self.stage == Stage::Online && held.is_some_and(|held| held >= offset)
    }

    pub(super) fn is_loaded_or_loading(self) -> bool {
        matches!(self.stage, Stage::Loading | Stage::Online)
    }
}

/// What a replica asks to have in its snapshot.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Contents {
    #[default]
    All,
    Functions,
}

/// A connected replica, as any thread sees it.
pub(crate) struct Replica {
    handle: Arc<Handle>,
    pub(crate) software: Software,
    /// Where it takes clients.
    pub(super) address: PrimaryAddress,
    /// Whether it asked with `PSYNC`, and not with `SYNC`.
    awaits_greeting: bool,
    pub(crate) wants_stream: bool,
    pub(crate) contents: Contents,
    /// Whether it takes a snapshot whose size is not known beforehand.
    takes_end_mark: bool,
    progress: Mutex<Progress>,
    /// The answer to its request for a full sync, until its feed takes it.
    answer: Mutex<Option<Result<Arc<Transfer>, String>>>,
}

impl Replica {
    pub(super) fn progress(&self) -> Progress {
        *self.progress.lock()
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.progress().stage == Stage::Gone
    }

    /// Answers a request for a full sync with an error.
    pub(crate) fn refuse(&self, reason: &str) {
        *self.answer.lock() = Some(Err(reason.into()));
        self.progress.lock().stage = Stage::Gone;
        self.handle.wake();
    }

    pub(crate) fn disconnect(self: &Arc<Self>, server: &Server, reason: &str) {
        if !self.is_gone() {
            tracing::warn!("Dropping the replica {}: {reason}", self.address);
            server.replication.replicas.remove(server, self);
            self.handle.kill(server);
        }
    }

    /// Why the replica must be dropped, if it must.
    fn fault(&self, executor: &Executor, now: UnixMillis) -> Option<&'static str> {
        let (settings, mut progress) = (&executor.settings, self.progress.lock());
        let is_heard_from = match progress.stage {
            Stage::Waiting | Stage::Gone => return None,
            Stage::Online => self.software != Software::Tool,
            Stage::Copying | Stage::Loading => true,
        };
        if is_heard_from && now - progress.heard_at > settings.repl_timeout.0 * 1000 {
            return Some("it was silent for repl-timeout");
        }
        let lag = executor.mode.tail().saturating_sub(progress.position) as usize;
        if !self.wants_stream {
            None
        } else if executor.mode.log.is_some() {
            (lag > settings.repl_spool_size.get()).then_some("it lags by more than repl-spool-size")
        } else {
            let limit = settings.client_output_buffer_limit.of(Kind::Replica);
            // Whoever resumes within the backlog costs no memory of its own.
            let lag = lag.saturating_sub(settings.repl_backlog_size.get());
            (limit.is_exceeded(lag, now, &mut progress.over_soft_limit_since))
                .then_some("it lags by more than client-output-buffer-limit")
        }
    }
}

#[derive(Default)]
pub(crate) struct Replicas {
    all: Mutex<Vec<Arc<Replica>>>,
    count: AtomicUsize,
    /// Those that are online and were heard from within `min-replicas-max-lag`.
    good_count: AtomicUsize,
    /// A bit for each of [`Software::PEERS`] that is attached.
    peers: AtomicU8,
    /// For each of those, the offset before which the stream has something that it would misread.
    unreadable_before: [AtomicU64; Software::PEERS.len()],
    pinged_at: AtomicI64,
}

impl Replicas {
    pub(crate) fn all(&self) -> Vec<Arc<Replica>> {
        self.all.lock().clone()
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub(super) fn good_count(&self) -> usize {
        self.good_count.load(Relaxed)
    }

    /// The kinds of peer among the replicas.
    pub(super) fn peers(&self) -> impl Iterator<Item = Software> {
        let bits = self.peers.load(Relaxed);
        let attached = move |peer: &Software| bits & 1 << *peer as u8 != 0;
        Software::PEERS.into_iter().filter(attached)
    }

    pub(super) fn count_holding(&self, offset: Offset, on_disk: bool) -> usize {
        let holds = |replica: &&Arc<Replica>| {
            replica.software != Software::Tool && replica.progress().holds(offset, on_disk)
        };
        self.all.lock().iter().filter(holds).count()
    }

    /// Whether every replica that is online has acknowledged `offset`.
    pub(crate) fn all_hold(&self, offset: Offset) -> bool {
        let is_online = |replica: &&Arc<Replica>| {
            replica.software != Software::Tool && replica.progress().stage == Stage::Online
        };
        let online = self.all.lock().iter().filter(is_online).count();
        self.count_holding(offset, false) >= online
    }

    /// The replica that has waited longest for a snapshot, and all that can share it.
    pub(crate) fn waiting(&self) -> Vec<Arc<Replica>> {
        let mut waiting = self.all();
        waiting.retain(|replica| replica.progress().stage == Stage::Waiting);
        let needs = |replica: &Arc<Replica>| (replica.software, replica.contents);
        let first = waiting.first().map(needs);
        waiting.retain(|replica| Some(needs(replica)) == first);
        waiting
    }

    /// Has the replicas' workers send what is new in the stream.
    pub(crate) fn wake(&self) {
        for replica in self.all.lock().iter() {
            replica.handle.wake();
        }
    }

    /// For when the stream gets a new name, which replicas learn by connecting again.
    pub(crate) fn disconnect_all(&self, server: &Server) {
        for replica in self.all() {
            replica.disconnect(server, "the replication id has changed");
        }
    }

    /// For when the stream is replaced by another.
    pub(crate) fn forget_offsets(&self) {
        for offset in &self.unreadable_before {
            offset.store(0, Relaxed);
        }
    }

    fn add(&self, server: &Server, replica: &Arc<Replica>) {
        if self.count() == 0 {
            self.pinged_at.store(server.keyspace.clock().now(), Relaxed);
        }
        self.all.lock().push(Arc::clone(replica));
        self.take_stock(server);
    }

    fn remove(&self, server: &Server, replica: &Arc<Replica>) {
        replica.progress.lock().stage = Stage::Gone;
        self.all.lock().retain(|other| !Arc::ptr_eq(other, replica));
        self.take_stock(server);
    }

    /// Brings up to date all that follows from the replicas' progress.
    pub(crate) fn take_stock(&self, server: &Server) {
        let (settings, mode) = (server.settings.current(), server.persistence.mode());
        let (all, now) = (self.all.lock(), server.keyspace.clock().now());
        let (mut good, mut peers) = (0, 0);
        for replica in all.iter() {
            let progress = replica.progress();
            let lag_seconds = (now - progress.heard_at) / 1000;
            good += usize::from(
                progress.stage == Stage::Online
                    && replica.software != Software::Tool
                    && lag_seconds <= settings.min_replicas_max_lag.0,
            );
            // One that is yet to be refused must not have commands refused for its sake.
            if replica.software.is_peer() && !matches!(progress.stage, Stage::Waiting | Stage::Gone)
            {
                peers |= 1 << replica.software as u8;
            }
        }
        self.count.store(all.len(), Relaxed);
        self.good_count.store(good, Relaxed);
        if self.peers.swap(peers, Relaxed) != peers {
            server.settings.announce_change();
        }

        if let Some(backlog) = &mode.backlog {
            let min_bytes = settings.repl_backlog_size.get() as u64;
            let limit = settings.client_output_buffer_limit.of(Kind::Replica);
            backlog.retain(Retention {
                min_bytes,
                needed_from: needed_from(&all),
                max_bytes: match mode.log {
                    Some(_) => MAX_LAG_IN_MEMORY_BYTES,
                    None => limit.max_bytes().saturating_add(min_bytes),
                },
            });
        }
    }

    /// The first offset that replicas may want of a log that ends at `end`.
    pub(crate) fn keep_log_from(&self, server: &Server, end: Offset) -> Offset {
        if server.persistence.mode().backlog.is_none() {
            return end;
        }
        let settings = server.settings.current();
        let retention = Retention {
            min_bytes: settings.repl_backlog_size.get() as u64,
            needed_from: needed_from(&self.all.lock()),
            max_bytes: settings.repl_spool_size.get() as u64,
        };
        retention.start(end)
    }
}

fn needed_from(replicas: &[Arc<Replica>]) -> Offset {
    let streaming = replicas.iter().filter(|replica| replica.wants_stream);
    let begun = (streaming.map(|replica| replica.progress()))
        .filter(|progress| !matches!(progress.stage, Stage::Waiting | Stage::Gone));
    begun.map(|it| it.position).min().unwrap_or(Offset::MAX)
}

/// Drops the replicas that have failed, and keeps the links of the others alive.
pub(super) fn maintain(executor: &mut Executor) {
    let server = executor.server;
    let (replicas, now) = (&server.replication.replicas, server.keyspace.clock().now());
    for replica in replicas.all() {
        if let Some(fault) = replica.fault(executor, now) {
            replica.disconnect(server, fault);
        }
    }
    replicas.take_stock(server);

    let period_millis = executor.settings.repl_ping_replica_period.0 * 1000;
    if replicas.count() > 0
        && now - replicas.pinged_at.load(Relaxed) >= period_millis
        && executor.try_begin(ANY_SHARD, false)
    {
        // During a pause the offset stands still, so that replicas can reach it.
        if !executor.mode.is_replica() && server.pause().is_none() {
            executor.ping_replicas();
        }
        replicas.pinged_at.store(now, Relaxed);
        executor.commit();
    }
    executor.mode.flush(server);
    replicas.wake();
}
