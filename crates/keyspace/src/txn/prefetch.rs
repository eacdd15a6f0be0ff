//! Loading a batch's keys into cache ahead of their commands.
//!
//! Each step needs what the one before it loaded, so a caller takes every key of a batch through
//! one step before the next, and the misses overlap. A shard in use is simply skipped.

use minium_collections::{Entry, Hint, Table};

use crate::locks::TryLock;
use crate::{Db, Key, Keyspace};

impl Keyspace {
    #[inline]
    pub fn prefetch_shard(&self, key: Key) {
        Hint::of(&self.shards[key.shard()]).prefetch(1);
    }

    /// Loads the table slots of the keys with these hashes, and then their entries.
    #[inline]
    pub fn prefetch_entries(&self, db: Db, hashes: &[u64], hints: &mut Vec<Hint>) {
        self.prefetch_step(db, hashes, hints, |table, key| Some(table.hint(key.tag())));
        self.prefetch_step(db, hashes, hints, |table, key| {
            table.candidate(key.tag()).map(Entry::hint)
        });
    }

    /// A prefetch that misses the TLB holds up the instructions behind it, so the addresses are
    /// gathered first, and many page walks then run at once.
    #[inline]
    fn prefetch_step(
        &self,
        db: Db,
        hashes: &[u64],
        hints: &mut Vec<Hint>,
        find: impl Fn(&Table, Key) -> Option<Hint>,
    ) {
        let keys = hashes.iter().map(|&hash| Key::with_hash(&[], hash));
        hints.extend(keys.filter_map(|key| self.with_table(db, key, |table| find(table, key))?));
        hints.drain(..).for_each(|hint| hint.prefetch(2));
    }

    /// Takes one step towards `member` of a large collection. True if another step helps.
    #[inline]
    pub fn prefetch_member(&self, db: Db, key: Key, member: &[u8], step: usize) -> bool {
        let step = |table: &Table| Some(table.candidate(key.tag())?.prefetch_member(member, step));
        self.with_table(db, key, step).flatten().unwrap_or(false)
    }

    #[inline(always)]
    fn with_table<R>(&self, db: Db, key: Key, look: impl FnOnce(&Table) -> R) -> Option<R> {
        let shard = self.shards[key.shard()].try_lock()?;
        Some(look(&shard.database(db)?.table))
    }
}
