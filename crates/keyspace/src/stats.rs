//! Counters that one thread writes and any thread reads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A count with a single writer, so adding needs no atomic instruction.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    pub fn reset(&self) {
        self.set(0);
    }
}

#[derive(Debug, Default)]
#[repr(align(64))]
pub struct Stats {
    pub hits: Counter,
    pub misses: Counter,
    pub expired_keys: Counter,
    pub expired_members: Counter,
    pub evicted_keys: Counter,
    /// Never reset, because the save rules count from it.
    pub changes: Counter,
}

impl Stats {
    pub(crate) fn reset(&self) {
        for counter in [
            &self.hits,
            &self.misses,
            &self.expired_keys,
            &self.expired_members,
            &self.evicted_keys,
        ] {
            counter.reset();
        }
    }
}
