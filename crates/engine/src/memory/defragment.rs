//! Deciding when to defragment, and sharing out the work.
//!
//! The maintenance thread walks the data in short slices. Eviction can open gaps faster than that
//! closes them, so near the limit the threads that evict take steps of the same walk.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use minium_allocator::Compactor;
use minium_keyspace::CompactionCursor;
use parking_lot::Mutex;

use super::huge_pages;
use crate::executor::{Background, Executor, Host};

/// Less change in memory than this is no reason to look for gaps.
pub(super) const MIN_SURVEY_BYTES: usize = 256 * 1024;
/// Gaps are looked for each time this share of `maxmemory` has been evicted.
const SURVEY_ONE_IN: usize = 64;
/// A walk starts when gaps reach this share of the memory in use, and this size.
const TOLERATED_ONE_IN: usize = 12;
const MIN_TOLERATED_BYTES: usize = 2 << 20;
/// Free pages go back at once when they pass this share of `maxmemory`.
const PURGE_ONE_IN: usize = 32;
const BACKGROUND_SLICE: Duration = Duration::from_millis(4);
/// At this pace a walk ends before a twelfth of the keys has been evicted.
const BLOCKS_PER_EVICTED_KEY: u64 = 12;

#[derive(Default)]
pub(super) struct Defragmenter {
    /// Whether `state` has a walk.
    is_running: AtomicBool,
    /// Whether gaps should be looked for, though the memory in use may not have changed.
    stirred: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    walk: Option<Walk>,
    /// The gaps that the last walk could not close.
    lasting_bytes: usize,
    totals: Totals,
}

struct Walk {
    cursor: CompactionCursor,
    moved_bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) hits: u64,
    pub(super) misses: u64,
    pub(super) time: Duration,
}

impl Defragmenter {
    pub(super) fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    pub(super) fn take_stirred(&self) -> bool {
        self.stirred.swap(false, Relaxed)
    }

    pub(super) fn totals(&self) -> Totals {
        self.state.lock().totals
    }
}

fn tolerated_bytes(allocated_bytes: usize) -> usize {
    (allocated_bytes / TOLERATED_ONE_IN).max(MIN_TOLERATED_BYTES)
}

impl Executor<'_> {
    /// Starts a walk if one is worthwhile.
    pub(super) fn survey_fragmentation(&mut self) {
        let (usage, limit) = (minium_allocator::usage(), self.settings.maxmemory.get());
        let is_near_limit = limit != 0 && usage.resident > limit;
        if is_near_limit && usage.purgeable() > (limit / PURGE_ONE_IN).max(MIN_TOLERATED_BYTES) {
            minium_allocator::purge();
        }

        huge_pages::regulate(usage, self.settings.threads.get());

        let defragmenter = &self.server.memory.defragmenter;
        let Some(mut state) = defragmenter.state.try_lock() else {
            return;
        };
        state.lasting_bytes = state.lasting_bytes.min(usage.fragmented());
        if self.settings.activedefrag
            && state.walk.is_none()
            && usage.fragmented() > state.lasting_bytes + tolerated_bytes(usage.allocated)
        {
            state.walk = Some(Walk {
                cursor: CompactionCursor::default(),
                moved_bytes: 0,
            });
            defragmenter.is_running.store(true, Relaxed);
        }
    }

    /// True if the walk goes on.
    pub(super) fn defragment_in_background(&mut self) -> bool {
        let (started, mut host) = (Instant::now(), Background::new());
        self.defragment(|_| {
            host.serve_others();
            started.elapsed() >= BACKGROUND_SLICE
        });
        self.server.memory.defragmenter.is_running()
    }

    /// Does the share of defragmentation that some evictions call for.
    pub(super) fn offset_evictions(&mut self, keys: usize, bytes: usize) {
        self.budget.unsurveyed_bytes += bytes;
        let interval_bytes = self.settings.maxmemory.get() / SURVEY_ONE_IN;
        if self.budget.unsurveyed_bytes >= interval_bytes.max(MIN_SURVEY_BYTES) {
            self.budget.unsurveyed_bytes = 0;
            self.survey_fragmentation();
        }
        let blocks = keys as u64 * BLOCKS_PER_EVICTED_KEY;
        self.defragment(|compactor| compactor.hits + compactor.misses >= blocks);
    }

    /// Takes steps of the walk, if there is one and no other thread is at it.
    fn defragment(&mut self, mut has_done_enough: impl FnMut(&Compactor) -> bool) {
        let defragmenter = &self.server.memory.defragmenter;
        if defragmenter.is_running()
            && let Some(mut state) = defragmenter.state.try_lock()
            && let Some(mut walk) = state.walk.take()
            && let Some(mut compactor) = Compactor::begin()
        {
            let started = Instant::now();
            while let Some(shard) = walk.cursor.shard()
                && !has_done_enough(&compactor)
            {
                if !self.try_begin(&[shard], false) {
                    walk.cursor.skip_shard();
                    break;
                }
                self.txn.compact(&mut walk.cursor, &mut compactor);
                self.commit();
            }
            walk.moved_bytes += compactor.moved_bytes;
            state.totals.hits += compactor.hits;
            state.totals.misses += compactor.misses;
            state.totals.time += started.elapsed();

            if walk.cursor.shard().is_some() && self.settings.activedefrag {
                state.walk = Some(walk);
                return;
            }
            // After a walk that moved much, gaps may be new. After one that did not, they will stay.
            let usage = minium_allocator::usage();
            if walk.moved_bytes < tolerated_bytes(usage.allocated) / 2 {
                state.lasting_bytes = usage.fragmented();
            }
            defragmenter.is_running.store(false, Relaxed);
            defragmenter.stirred.store(true, Relaxed);
        }
    }
}
