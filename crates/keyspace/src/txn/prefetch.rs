//! Loading a batch's keys into cache ahead of their commands.
//!
//! Each step needs what the one before it loaded: the shard, the table's slots, the entry, and
//! perhaps a member. So several keys take one step together, and their misses overlap. A shard in
//! use is simply skipped.

use std::ops::Range;

use minium_collections::{Entry, Hint, Table};

use crate::locks::TryLock;
use crate::{Db, Key, Keyspace};

/// A prefetch that misses the TLB holds up the instructions behind it, so single keys would take
/// turns. A whole batch at once would leave nothing to do while memory works.
const GROUP_KEYS: usize = 6;
/// More than this would evict one another from the cache.
const MAX_KEYS: usize = 256;

/// Takes the keys of a batch as they are parsed, and loads their entries meanwhile.
#[derive(Default)]
pub struct Prefetcher {
    hashes: Vec<u64>,
    /// The keys whose slots have been asked for, but not yet their entries.
    halfway: Range<usize>,
    hints: Vec<Hint>,
}

impl Prefetcher {
    #[inline]
    pub fn key_count(&self) -> usize {
        self.hashes.len()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.hashes.clear();
        self.halfway = 0..0;
    }

    #[inline(always)]
    pub fn add(&mut self, key: Key, (keyspace, db): (&Keyspace, Db)) {
        if self.hashes.last() == Some(&key.hash()) || self.hashes.len() == MAX_KEYS {
            return;
        }
        Hint::of(&keyspace.shards[key.shard()]).prefetch(1);
        self.hashes.push(key.hash());
        if self.hashes.len() == self.halfway.end + GROUP_KEYS {
            self.advance(keyspace, db);
        }
    }

    /// Asks for the entries of the last keys.
    #[inline]
    pub fn finish(&mut self, (keyspace, db): (&Keyspace, Db)) {
        // A lone key has no other miss to overlap with.
        while self.hashes.len() > 1 && self.halfway.start < self.hashes.len() {
            self.advance(keyspace, db);
        }
    }

    #[inline(never)]
    fn advance(&mut self, keyspace: &Keyspace, db: Db) {
        let fresh = self.halfway.end..self.hashes.len();
        let older = std::mem::replace(&mut self.halfway, fresh.clone());
        let keys = |range: Range<usize>| {
            let hashes = self.hashes[range].iter();
            hashes.map(|&hash| Key::with_hash(&[], hash))
        };
        for key in keys(fresh) {
            let slots = keyspace.with_table(db, key, |table| table.hint(key.tag()));
            self.hints.extend(slots);
        }
        self.hints.drain(..).for_each(|hint| hint.prefetch(2));
        for key in keys(older) {
            let entry = |table: &Table| table.candidate(key.tag()).map(Entry::hint);
            self.hints
                .extend(keyspace.with_table(db, key, entry).flatten());
        }
        self.hints.drain(..).for_each(|hint| hint.prefetch(2));
    }
}

impl Keyspace {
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
