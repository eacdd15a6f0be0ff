//! Finding and reading keys.

use minium_collections::{Bytes, Collection, Entry, View};

use super::expire_members::has_due_members;
use crate::{Error, Event, EventClass, Expiry, Key, Result, Txn, Usage};

/// Why a key is looked up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    Read,
    Write,
}

impl Txn<'_> {
    /// Reads a key of any type. This counts as a hit or a miss, and as a use of the key.
    #[inline]
    pub fn get(&mut self, key: Key) -> Option<&Entry> {
        let slot = self.locate_counted(key)?;
        if self.counts_uses && !matches!(self.policy.usage, Usage::LastChange) {
            self.use_entry(key, slot);
        }
        Some(self.visible(key, slot))
    }

    /// Reads a key's type or deadline. This counts as a hit or a miss, but not as a use.
    #[inline]
    pub fn inspect(&mut self, key: Key) -> Option<&Entry> {
        let slot = self.locate_counted(key)?;
        Some(self.visible(key, slot))
    }

    /// Looks at a key on the way to a write, counting nothing.
    #[inline]
    pub fn peek(&mut self, key: Key) -> Option<&Entry> {
        let slot = self.locate(key, Intent::Read)?;
        Some(self.visible(key, slot))
    }

    /// Looks at a collection on the way to a write, counting nothing.
    #[inline]
    pub fn peek_as<T: Collection>(&mut self, key: Key) -> Result<Option<View<'_, T>>> {
        self.peek(key)
            .map(|entry| entry.view().ok_or(Error::WRONG_TYPE))
            .transpose()
    }

    /// Reads a string.
    #[inline]
    pub fn text(&mut self, key: Key) -> Result<Option<Bytes<'_>>> {
        self.get(key)
            .map(|entry| entry.text().ok_or(Error::WRONG_TYPE))
            .transpose()
    }

    /// Reads a collection. `unwrap_or_default` makes a missing one empty.
    #[inline]
    pub fn read<T: Collection>(&mut self, key: Key) -> Result<Option<View<'_, T>>> {
        self.get(key)
            .map(|entry| entry.view().ok_or(Error::WRONG_TYPE))
            .transpose()
    }

    /// Reads several keys at once.
    pub fn get_all(&mut self, keys: &[Key]) -> Vec<Option<&Entry>> {
        let found: Vec<bool> = keys.iter().map(|&key| self.get(key).is_some()).collect();
        // A later key's expiry may have moved an earlier one, so look again.
        let entry = |key: &Key| {
            let table = &self.locks.get(key.shard()).database(self.db)?.table;
            Some(self.visible(*key, table.find(key.tag(), key)?))
        };
        keys.iter()
            .zip(found)
            .map(|(key, found)| entry(key).filter(|_| found))
            .collect()
    }

    /// Reads several collections at once.
    pub fn read_all<T: Collection>(&mut self, keys: &[Key]) -> Result<Vec<Option<View<'_, T>>>> {
        let entries = self.get_all(keys).into_iter();
        entries
            .map(|entry| {
                entry
                    .map(|entry| entry.view().ok_or(Error::WRONG_TYPE))
                    .transpose()
            })
            .collect()
    }

    /// The slot of a live key. Every access starts here, so nothing expired is ever seen.
    #[inline]
    pub(super) fn locate(&mut self, key: Key, intent: Intent) -> Option<usize> {
        let now = self.now;
        let table = &self.locks.get_mut(key.shard()).database(self.db)?.table;
        let slot = table.find(key.tag(), &key)?;
        let entry = table.at(slot);
        if entry.deadline().is_some_and(|deadline| deadline < now) {
            return self.meet_expired(key, slot, intent);
        }
        if has_due_members(entry, now) {
            return self.meet_due_members(key, slot, intent);
        }
        Some(slot)
    }

    /// A located entry as readers see it.
    #[inline]
    fn visible(&self, key: Key, slot: usize) -> &Entry {
        let database = self.locks.get(key.shard()).database(self.db);
        let database = database.expect("a located key's database");
        if self.policy.expiry == Expiry::Hide {
            database.masked(slot)
        } else {
            database.table.at(slot)
        }
    }

    #[inline]
    fn locate_counted(&mut self, key: Key) -> Option<usize> {
        let slot = self.locate(key, Intent::Read);
        if slot.is_some() {
            self.stats.hits.add(1);
        } else {
            self.stats.misses.add(1);
            self.notify(key, Event::new(EventClass::MISS, "keymiss"));
        }
        slot
    }
}
