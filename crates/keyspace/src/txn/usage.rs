//! Recording and reporting how keys are used.

use minium_collections::Entry;

use super::read::Intent;
use crate::usage::{idle_bits, idle_seconds};
use crate::{Key, Txn, Usage};

impl Txn<'_> {
    /// The seconds since a key was last used. It means nothing under [`Usage::Frequency`].
    pub fn idle_seconds(&mut self, key: Key) -> Option<u64> {
        let now = self.now;
        Some(idle_seconds(self.inspect(key)?.usage(), now))
    }

    /// A key's logarithmic count of uses, which is 0 unless those are being counted.
    pub fn frequency(&mut self, key: Key) -> Option<u8> {
        let bits = self.inspect(key)?.usage();
        Some(match self.policy.usage {
            Usage::Frequency(frequency) => frequency.count(bits, self.now),
            _ => 0,
        })
    }

    /// Sets a key's record of use from whichever of the two is being kept, if that is given.
    pub fn restore_usage(&mut self, key: Key, idle_seconds: Option<u64>, count: Option<u8>) {
        let bits = match self.policy.usage {
            Usage::Frequency(frequency) => count.map(|count| frequency.bits(count, self.now)),
            _ => idle_seconds.map(|seconds| idle_bits(seconds, self.now)),
        };
        if let Some(bits) = bits
            && let Some(slot) = self.locate(key, Intent::Read)
        {
            let table = &mut self.database(key.shard()).table;
            table.at_mut(slot).set_usage(bits);
        }
    }

    /// Keeps the records of use in a held shard from wrapping; see [`crate::AGEING_MILLIS`].
    pub fn age(&mut self, shard: usize) {
        let (usage, now) = (self.policy.usage, self.now);
        let data = self.locks.get_mut(shard);
        for db in 0..data.used_databases() {
            for entry in data.database_mut(db).table.iter_mut_from(0) {
                entry.set_usage(usage.aged(entry.usage(), now));
            }
        }
    }

    #[inline(always)]
    pub(super) fn use_entry(&mut self, key: Key, slot: usize) -> &mut Entry {
        let database = self.locks.get_mut(key.shard()).database_mut(self.db);
        let entry = database.table.at_mut(slot);
        let bits = (self.policy.usage).used(entry.usage(), self.now, &mut self.rng);
        // Writing only on a change keeps a hot key's cache line clean.
        if entry.usage() != bits {
            entry.set_usage(bits);
        }
        entry
    }
}
