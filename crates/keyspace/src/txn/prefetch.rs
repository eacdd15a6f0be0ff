//! Loading a batch's keys into cache ahead of their commands.
//!
//! Each step needs what the one before it loaded, so a caller takes every key of a batch through
//! one step before the next, and the misses overlap. A shard in use is simply skipped.

use minium_collections::Table;

use crate::locks::TryLock;
use crate::{Db, Key, Keyspace};

impl Keyspace {
    #[inline]
    pub fn prefetch_slots(&self, db: Db, key: Key) {
        self.with_table(db, key, |table| table.prefetch_slots(key.tag()));
    }

    #[inline]
    pub fn prefetch_entry(&self, db: Db, key: Key) {
        self.with_table(db, key, |table| {
            table.candidate(key.tag()).map(|entry| entry.prefetch())
        });
    }

    /// Takes one step towards `member` of a large collection. True if another step helps.
    #[inline]
    pub fn prefetch_member(&self, db: Db, key: Key, member: &[u8], step: usize) -> bool {
        let step = |table: &Table| Some(table.candidate(key.tag())?.prefetch_member(member, step));
        self.with_table(db, key, step).flatten().unwrap_or(false)
    }

    #[inline]
    fn with_table<R>(&self, db: Db, key: Key, look: impl FnOnce(&Table) -> R) -> Option<R> {
        let shard = self.shards[key.shard()].try_lock()?;
        Some(look(&shard.database(db)?.table))
    }
}
