//! `maxmemory`: evicting keys before a command takes its locks, or else refusing it.
//!
//! Adding up all threads' memory would pull their cache lines in. So each thread takes a small
//! allowance, watches only its own balance, and looks at the total when that has moved by as much.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use minium_allocator::{settle, settled_bytes, thread_balance};
use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_keyspace::{EvictionPool, Expiry, NoVictim};

use crate::client::Client;
use crate::executor::Executor;
use crate::settings::Settings;
use crate::table::Command;

pub(crate) const OUT_OF_MEMORY: Error =
    Error::Fixed("OOM command not allowed when used memory > 'maxmemory'.");

/// Eviction goes below the limit by this share of it, to earn the next allowance.
const MARGIN_ONE_IN: usize = 1024;
const MAX_ALLOWANCE_BYTES: usize = 64 * 1024;
/// A thread that has made room for its own writes evicts no longer than this at a time.
const EVICTION_SLICE: Duration = Duration::from_millis(1);
const BACKGROUND_SLICES: usize = 10;
const VICTIMS_PER_CLOCK_READING: usize = 32;
/// Victims that are locked, or have been used since they were sampled, are passed over.
const MAX_MISSES_IN_A_ROW: usize = 64;

/// One thread's view of the limit.
#[derive(Default)]
pub(crate) struct Budget {
    /// 0 if there is none, or while keys may not be deleted.
    limit_bytes: usize,
    /// The thread's balance when it last looked at the total, and how far that may move.
    balance: isize,
    allowance_bytes: usize,
    pool: Option<EvictionPool>,
    /// Evicted since this thread last looked for fragmentation.
    pub(super) unsurveyed_bytes: usize,
    /// As of the start of the running command. It holds for all of a script.
    pub(crate) is_exceeded: bool,
}

impl Budget {
    pub(crate) fn new(settings: &Settings, expiry: Expiry) -> Self {
        // Whoever may not delete expired keys may not evict: a replica, or a paused or loading server.
        if expiry != Expiry::Delete {
            return Self::default();
        }
        Self {
            limit_bytes: settings.maxmemory.get(),
            balance: thread_balance(),
            pool: settings.eviction().map(EvictionPool::new),
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn is_limited(&self) -> bool {
        self.limit_bytes != 0
    }
}

impl Executor<'_> {
    /// Evicts if need be, and notes whether the limit is passed all the same. No lock may be held.
    pub(crate) fn make_room(&mut self, command: Option<&Command>) {
        let is_full = &self.server.memory.is_full;
        let moved_bytes = thread_balance().abs_diff(self.budget.balance);
        let may_grow = || command.is_some_and(|command| !command.has(Flags::READONLY));
        if moved_bytes >= self.budget.allowance_bytes || (is_full.load(Relaxed) && may_grow()) {
            self.keep_to_limit();
        }
        self.budget.is_exceeded = self.budget.is_limited() && is_full.load(Relaxed);
    }

    /// Refuses what could take more memory. It is for when the limit is passed.
    #[cold]
    pub(crate) fn admit_over_limit(&self, client: &Client, command: &Command) -> Result {
        let grows = client.flags_of(command).contains(Flags::DENYOOM);
        // A script that has begun to write is not cut in half.
        let is_excused =
            (self.script).is_some_and(|script| script.has_written || script.allows_oom);
        if grows && !is_excused {
            return Err(OUT_OF_MEMORY);
        }
        Ok(())
    }

    /// Follows a lowered limit when no command does. True if there is more to evict.
    pub(super) fn evict_in_background(&mut self) -> bool {
        (0..BACKGROUND_SLICES).all(|_| self.budget.is_limited() && self.keep_to_limit())
    }

    /// True if there is more to evict.
    #[cold]
    fn keep_to_limit(&mut self) -> bool {
        let (memory, limit) = (&self.server.memory, self.budget.limit_bytes);
        settle();
        let mut used = settled_bytes();
        let mut outcome = Ok(());
        if used > limit {
            let margin = (limit / MARGIN_ONE_IN).min(MAX_ALLOWANCE_BYTES);
            outcome = self.evict(used - limit + margin);
            used = settled_bytes();
        }

        let is_full = match outcome {
            _ if used <= limit => false,
            Ok(()) => false,
            Err(NoVictim::NoneQualifies) => true,
            Err(NoVictim::Locked) => memory.is_full.load(Relaxed),
        };
        if memory.is_full.load(Relaxed) != is_full {
            memory.is_full.store(is_full, Relaxed);
        }
        // When full, commands that may grow look at the total anyway, and reads need not.
        let room = if is_full {
            usize::MAX
        } else {
            limit.saturating_sub(used)
        };
        self.budget.allowance_bytes = (room / self.settings.threads.get()).min(MAX_ALLOWANCE_BYTES);
        self.budget.balance = thread_balance();
        used > limit && outcome.is_ok()
    }

    /// Evicts about `bytes`, or fewer if that takes long. Each key is a transaction of its own.
    fn evict(&mut self, bytes: usize) -> Result<(), NoVictim> {
        // However long it takes, a thread frees as much as it has added, so it cannot outrun this.
        let owed_bytes = (thread_balance() - self.budget.balance).max(0) as usize;
        let started = Instant::now();
        let (mut freed_bytes, mut keys, mut misses) = (0, 0usize, 0);
        while freed_bytes < bytes {
            let Some(freed) = self.evict_one()? else {
                misses += 1;
                if misses == MAX_MISSES_IN_A_ROW {
                    return Err(NoVictim::Locked);
                }
                continue;
            };
            (freed_bytes, keys, misses) = (freed_bytes + freed, keys + 1, 0);
            if keys.is_multiple_of(VICTIMS_PER_CLOCK_READING)
                && freed_bytes >= owed_bytes
                && started.elapsed() >= EVICTION_SLICE
            {
                break;
            }
        }
        self.offset_evictions(keys, freed_bytes);
        Ok(())
    }

    /// The bytes freed, or `None` if the victim got away.
    fn evict_one(&mut self) -> Result<Option<usize>, NoVictim> {
        let pool = self.budget.pool.as_mut().ok_or(NoVictim::NoneQualifies)?;
        let victim = self.txn.choose_victim(pool)?;
        let generation = self.generation;
        if !self.try_begin(&[victim.shard], false) {
            // The limit may be another by now.
            let has_changed = self.generation != generation;
            return if has_changed {
                Err(NoVictim::Locked)
            } else {
                Ok(None)
            };
        }
        let freed = (self.budget.pool.as_ref()).and_then(|pool| self.txn.evict(pool, victim));
        self.commit();
        Ok(freed)
    }
}
