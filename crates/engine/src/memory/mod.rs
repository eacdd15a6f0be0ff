//! Memory: the limit on it, the eviction that keeps to that, and defragmentation.

mod clients;
mod defragment;
mod huge_pages;
mod limit;
mod report;
mod settings;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use minium_collections::UnixMillis;
use minium_keyspace::{AGEING_MILLIS, SHARD_COUNT};

use self::defragment::Defragmenter;
pub(crate) use self::limit::{Budget, OUT_OF_MEMORY};
pub(crate) use self::report::{report_memory, report_stats};
pub use self::settings::{ClientMemory, EvictionPolicy, ReplicasNeverEvict};
use crate::executor::Executor;

/// Half the kernel's usual pause between two bouts of making huge pages.
const IDLE_SURVEY_MILLIS: i64 = 5000;

/// What all threads share.
#[derive(Default)]
pub(crate) struct MemoryState {
    /// Whether `maxmemory` is passed with nothing to evict. It is written only when it changes.
    is_full: AtomicBool,
    startup_bytes: AtomicUsize,
    peak_bytes: AtomicUsize,
    defragmenter: Defragmenter,
}

impl MemoryState {
    /// Notes what the server takes without any data.
    pub(crate) fn note_startup(&self) {
        self.startup_bytes.store(self.used_bytes(), Relaxed);
    }

    /// Notes the peak too.
    fn used_bytes(&self) -> usize {
        let used = minium_allocator::used_bytes();
        if used > self.peak_bytes.load(Relaxed) {
            self.peak_bytes.fetch_max(used, Relaxed);
        }
        used
    }
}

/// The maintenance thread's part.
pub(crate) struct Upkeep {
    next_aged_shard: usize,
    next_ageing: UnixMillis,
    /// The memory in use and the generation of the settings, when gaps were last looked for.
    surveyed_bytes: usize,
    surveyed_generation: u64,
    next_survey: UnixMillis,
    clients: clients::Watch,
}

impl Upkeep {
    pub(crate) fn new(now: UnixMillis) -> Self {
        Self {
            next_aged_shard: 0,
            next_ageing: now,
            surveyed_bytes: 0,
            surveyed_generation: 0,
            next_survey: now,
            clients: clients::Watch::default(),
        }
    }

    /// True if work is left.
    pub(crate) fn run(&mut self, executor: &mut Executor) -> bool {
        let is_ageing = self.age_a_shard(executor);
        let is_evicting = executor.evict_in_background();

        // Asking the allocator takes a while, so an idle server seldom does.
        let used = executor.server.memory.used_bytes();
        let now = executor.server.keyspace.clock().now();
        if now >= self.next_survey
            || used.abs_diff(self.surveyed_bytes) >= defragment::MIN_SURVEY_BYTES
            || executor.generation != self.surveyed_generation
            || executor.server.memory.defragmenter.take_stirred()
        {
            (self.surveyed_bytes, self.surveyed_generation) = (used, executor.generation);
            self.next_survey = now + IDLE_SURVEY_MILLIS;
            executor.survey_fragmentation();
        }
        executor.defragment_in_background() || is_evicting || is_ageing
    }

    pub(crate) fn limit_clients(&mut self, executor: &Executor) {
        self.clients.enforce_limit(executor);
    }

    /// True if more are due, as after a long script or a leap of the clock.
    fn age_a_shard(&mut self, executor: &mut Executor) -> bool {
        let (now, shard) = (executor.server.keyspace.clock().now(), self.next_aged_shard);
        if now >= self.next_ageing && executor.try_begin(&[shard as u16], false) {
            executor.txn.age(shard);
            executor.commit();
            self.next_aged_shard = (shard + 1) % SHARD_COUNT;
            self.next_ageing =
                self.next_ageing.max(now - AGEING_MILLIS) + AGEING_MILLIS / SHARD_COUNT as i64;
        }
        now >= self.next_ageing
    }
}
