//! Snapshots without a fork.
//!
//! A snapshot begins by flipping the epoch while all shards are held, so every entry is then of
//! the old epoch. Whoever first meets such an entry, a writer or the [`Walk`], passes on a clone
//! and moves the entry to the new epoch. New entries start there.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use minium_allocator::Exemption;
use minium_collections::Entry;
use parking_lot::Mutex;

use crate::database::Database;
use crate::{Db, Keyspace, SHARD_COUNT, Txn};

/// Bounds the time for which one step holds its shard.
const ENTRIES_PER_STEP: usize = 128;

#[derive(Default)]
pub(crate) struct Epochs {
    /// Changes only while all shards are held.
    current: AtomicBool,
    handover: Box<Mutex<Handover>>,
}

/// What writers have saved for the walk.
#[derive(Default)]
struct Handover {
    entries: Vec<(Db, Entry)>,
    /// Evicting a key would not free these, but hand over one more.
    entries_exemption: Exemption,
    flushed: Vec<Database>,
    flushed_exemption: Exemption,
}

/// What a writer is about to do to an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Changes,
    Goes,
}

/// Marks a database that may have entries of the old epoch. It follows them through `SWAPDB`.
#[derive(Clone, Copy)]
pub(crate) struct Unsaved {
    /// The database's number when the snapshot began.
    pub(crate) db: Db,
    /// The walk has passed all lower tags.
    pub(crate) next_tag: u32,
}

impl Epochs {
    #[inline]
    pub(crate) fn current(&self) -> bool {
        self.current.load(Relaxed)
    }

    pub(crate) fn flip(&self) {
        self.current.fetch_not(Relaxed);
    }

    /// Saves an entry of the old epoch.
    #[cold]
    pub(crate) fn hand_over(&self, database: &mut Database, slot: usize, fate: Fate) {
        let unsaved = database
            .unsaved
            .expect("old entries are in unsaved databases");
        let clone = self.advance(database.table.at_mut(slot));
        let mut handover = self.handover.lock();
        // A large value that stays shares its pages with the clone.
        if fate == Fate::Goes || !clone.is_large() {
            handover.entries_exemption.add(clone.memory_usage());
        }
        handover.entries.push((unsaved.db, clone));
    }

    /// Takes those of the flushed databases that the walk still needs.
    pub(crate) fn take_over_unsaved(&self, flushed: &mut Vec<Database>) {
        let unsaved = flushed.extract_if(.., |database| database.unsaved.is_some());
        let mut handover = self.handover.lock();
        for database in unsaved {
            handover.flushed_exemption.add(database.estimated_bytes());
            handover.flushed.push(database);
        }
    }

    /// Saves a bounded share of the database's old entries.
    pub(crate) fn walk(&self, database: &mut Database, saved: &mut Vec<(Db, Entry)>) {
        let Some(Unsaved { db, next_tag }) = database.unsaved.take() else {
            return;
        };
        let (mut slots, mut previous) = (Vec::with_capacity(ENTRIES_PER_STEP), None);
        for (slot, entry) in database.table.iter_from(next_tag) {
            // A cursor cannot point between two keys with one tag.
            if slots.len() >= ENTRIES_PER_STEP && previous != Some(entry.tag()) {
                let next_tag = entry.tag().index();
                database.unsaved = Some(Unsaved { db, next_tag });
                break;
            }
            entry.prefetch();
            slots.push(slot);
            previous = Some(entry.tag());
        }
        for slot in slots {
            let entry = database.table.at_mut(slot);
            if entry.epoch() != self.current() {
                saved.push((db, self.advance(entry)));
            }
        }
    }

    fn advance(&self, entry: &mut Entry) -> Entry {
        entry.set_epoch(self.current());
        entry.clone()
    }
}

/// Yields each entry that existed at [`Txn::begin_snapshot`] once, as it was then.
///
/// It must be taken to its end before the next snapshot begins.
#[must_use]
pub struct Walk<'k> {
    keyspace: &'k Keyspace,
    shard: usize,
    /// For what writers handed over among the entries of the last step.
    exemption: Exemption,
}

impl<'k> Walk<'k> {
    pub(crate) fn new(keyspace: &'k Keyspace) -> Self {
        Self {
            keyspace,
            shard: 0,
            exemption: Exemption::default(),
        }
    }

    /// Fills `saved` with some entries, perhaps none. False at the end.
    ///
    /// `txn` holds everything, or nothing: then a shard is locked for a moment, if it is free.
    pub fn step(&mut self, txn: &mut Txn, saved: &mut Vec<(Db, Entry)>) -> bool {
        let epochs = &self.keyspace.epochs;
        saved.clear();
        // What writers have handed over takes memory, so it goes first.
        let flushed = {
            let mut handover = epochs.handover.lock();
            std::mem::swap(&mut handover.entries, saved);
            self.exemption = std::mem::take(&mut handover.entries_exemption);
            handover.flushed.pop().inspect(|database| {
                let bytes = database.estimated_bytes();
                handover.flushed_exemption.remove(bytes);
                self.exemption.add(bytes);
            })
        };
        if let Some(Database {
            table,
            unsaved: Some(Unsaved { db, .. }),
            ..
        }) = flushed
        {
            let old = table
                .into_iter()
                .filter(|entry| entry.epoch() != epochs.current());
            saved.extend(old.map(|entry| (db, entry)));
        } else if self.shard < SHARD_COUNT {
            self.shard += usize::from(txn.walk_shard(self.shard, saved));
        } else if saved.is_empty() {
            *epochs.handover.lock() = Handover::default();
            return false;
        }
        true
    }
}
