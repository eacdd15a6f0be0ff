//! The data that all workers share, and the transactions that read and change it.

#![forbid(unsafe_code)]

mod clock;
mod database;
mod effects;
mod error;
mod event;
mod interest;
mod key;
mod locks;
mod reclaim;
mod shard;
mod snapshot;
mod stats;
mod txn;
mod usage;

use std::sync::Arc;

use parking_lot::Mutex;

pub use clock::Clock;
pub use effects::Effects;
pub use error::{EmptyReply, Error, Result, Wait};
pub use event::{Event, EventClass, Notice};
pub use interest::{Ticket, Waiter, Watcher};
pub use key::{Db, Key, OwnedKey, SHARD_COUNT};
pub use snapshot::Walk;
pub use stats::{Counter, Stats};
pub use txn::{
    Census, CompactionCursor, Eviction, EvictionPool, Expiry, KeyPermit, LEASE_EFFECT, Lifetime,
    NoVictim, Policy, Prefetcher, Ranking, Txn, Victim,
};
pub use usage::{AGEING_MILLIS, Frequency, Usage};

use crate::locks::Token;
use crate::reclaim::Reclaimer;
use crate::shard::Shard;
use crate::snapshot::Epochs;

pub struct Keyspace {
    shards: Box<[Shard]>,
    token: Token,
    databases: usize,
    clock: Clock,
    reclaimer: Reclaimer,
    epochs: Epochs,
    /// One for each [`Txn`] ever made, so that no two threads count on one cache line.
    stats: Mutex<Vec<Arc<Stats>>>,
}

impl Keyspace {
    pub fn new(databases: usize, clock: Clock) -> Self {
        Self {
            shards: (0..SHARD_COUNT).map(|_| Shard::default()).collect(),
            token: Token::default(),
            databases,
            clock,
            reclaimer: Reclaimer::default(),
            epochs: Epochs::default(),
            stats: Mutex::default(),
        }
    }

    pub fn databases(&self) -> usize {
        self.databases
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// The sum of one counter over all threads.
    pub fn total(&self, counter: impl Fn(&Stats) -> &Counter) -> u64 {
        self.stats
            .lock()
            .iter()
            .map(|stats| counter(stats).get())
            .sum()
    }

    pub fn reset_stats(&self) {
        self.stats.lock().iter().for_each(|stats| stats.reset());
    }

    /// Values handed to the background thread that it has not freed yet, and those that it has.
    pub fn reclaimed(&self) -> (u64, u64) {
        self.reclaimer.progress()
    }
}
