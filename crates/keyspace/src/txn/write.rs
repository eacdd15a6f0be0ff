//! Changing keys.
//!
//! Every change passes [`Txn::entry_to_change`], [`Txn::attach`] or [`Txn::detach`], and then
//! [`Txn::announce`]. Those do all that handlers must never have to remember.

use minium_collections::{Collection, Edit, Entry, UnixMillis};

use super::read::Intent;
use crate::database::has_expiring_members;
use crate::snapshot::Fate;
use crate::{Error, Event, EventClass, Key, Notice, OwnedKey, Result, Txn};

/// What a new value does to the key's deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Forever,
    Until(UnixMillis),
    Unchanged,
}

impl Txn<'_> {
    /// Changes a value, starting from an empty one if the key is missing.
    ///
    /// `event` is announced only if something changed, and a key left empty is deleted.
    #[inline]
    pub fn update<T: Collection, R>(
        &mut self,
        key: Key,
        event: Event,
        change: impl FnOnce(&mut Edit<T>) -> Result<R>,
    ) -> Result<R> {
        if let Some(slot) = self.locate(key, Intent::Write) {
            return self.update_slot(key, slot, event, change);
        }
        let mut entry = Entry::new(key.tag(), &key, T::TYPE);
        let mut edit = Edit::of_new(&mut entry);
        let result = change(&mut edit);
        if edit.changed() && !T::is_vacant(edit.view()) {
            self.create(key, entry);
            self.changed(key, event);
        }
        result
    }

    /// Like [`Self::update`], but a missing key gives `None`.
    #[inline]
    pub fn update_existing<T: Collection, R>(
        &mut self,
        key: Key,
        event: Event,
        change: impl FnOnce(&mut Edit<T>) -> Result<R>,
    ) -> Result<Option<R>> {
        let slot = self.locate(key, Intent::Write);
        slot.map(|slot| self.update_slot(key, slot, event, change))
            .transpose()
    }

    /// Replaces whatever the key holds with a collection built from empty, or deletes the key if
    /// that stays empty.
    pub fn store<T: Collection, R>(
        &mut self,
        key: Key,
        event: Event,
        build: impl FnOnce(&mut Edit<T>) -> R,
    ) -> R {
        let mut entry = Entry::new(key.tag(), &key, T::TYPE);
        let mut edit = Edit::of_new(&mut entry);
        let result = build(&mut edit);
        if T::is_vacant(edit.view()) {
            self.delete(key);
        } else {
            self.put(key, entry, event);
        }
        result
    }

    /// Replaces whatever the key holds with `entry`, which was made for this key.
    pub fn put(&mut self, key: Key, entry: Entry, event: Event) {
        debug_assert!(entry.key() == key.bytes() && entry.tag() == key.tag());
        if let Some(slot) = self.locate(key, Intent::Write) {
            self.replace(key, slot, entry);
        } else {
            self.create(key, entry);
        }
        self.changed(key, event);
    }

    /// Replaces whatever the key holds with a string.
    #[inline]
    pub fn set_text(&mut self, key: Key, text: &[u8], lifetime: Lifetime) {
        let slot = self.locate(key, Intent::Write);
        let old = slot.map(|slot| self.database(key.shard()).table.at(slot));
        let deadline = match lifetime {
            Lifetime::Forever => None,
            Lifetime::Until(deadline) => Some(deadline),
            Lifetime::Unchanged => old.and_then(Entry::deadline),
        };
        match (slot, old.is_some_and(Entry::is_large)) {
            (None, _) => self.create(key, Entry::new_text(key.tag(), &key, text, deadline)),
            (Some(slot), true) => {
                self.replace(key, slot, Entry::new_text(key.tag(), &key, text, deadline));
            }
            (Some(slot), false) => {
                self.entry_to_change(key, slot).set_text(text);
                self.database(key.shard()).set_deadline(slot, deadline);
            }
        }
        self.changed(key, Event::string("set"));
    }

    /// Sets or clears the deadline of a key, if it exists.
    #[inline]
    pub fn set_deadline(&mut self, key: Key, deadline: Option<UnixMillis>) {
        if let Some(slot) = self.locate(key, Intent::Write) {
            self.entry_to_change(key, slot);
            self.database(key.shard()).set_deadline(slot, deadline);
            self.changed(
                key,
                Event::generic(if deadline.is_some() {
                    "expire"
                } else {
                    "persist"
                }),
            );
        }
    }

    /// Whether the key existed.
    #[inline]
    pub fn delete(&mut self, key: Key) -> bool {
        self.take(key, Event::DEL)
            .map(|entry| self.keyspace.reclaimer.discard(entry))
            .is_some()
    }

    /// Removes a key and hands over its entry.
    #[inline]
    pub fn take(&mut self, key: Key, event: Event) -> Option<Entry> {
        let slot = self.locate(key, Intent::Write)?;
        let entry = self.detach(key, slot);
        self.changed(key, event);
        Some(entry)
    }

    /// Reports a further event, for a command that has more than one.
    #[inline]
    pub fn notify(&mut self, key: Key, event: Event) {
        if self.policy.events.intersects(event.class) {
            self.notices
                .push(Notice::Event(event, OwnedKey::new(self.db, key)));
        }
    }

    #[inline]
    pub(super) fn update_slot<T: Collection, R>(
        &mut self,
        key: Key,
        slot: usize,
        event: Event,
        change: impl FnOnce(&mut Edit<T>) -> Result<R>,
    ) -> Result<R> {
        let entry = self.entry_to_change(key, slot);
        let had_expiring_members = has_expiring_members(entry);
        let mut edit = Edit::new(entry).ok_or(Error::WRONG_TYPE)?;
        let result = change(&mut edit);
        if !edit.changed() {
            return result;
        }

        let vacant = entry.view().is_some_and(T::is_vacant);
        let member_deadline = entry.next_member_deadline();
        if had_expiring_members || member_deadline.is_some() {
            let has = has_expiring_members(entry);
            self.database(key.shard())
                .recount(had_expiring_members, has);
        }
        self.changed(key, event);
        if vacant {
            self.discard(key, slot);
            self.notify(key, Event::DEL);
        } else if member_deadline.is_some() {
            self.database(key.shard())
                .schedule(key.tag(), member_deadline);
        }
        result
    }

    /// The way to an entry that is about to change in place.
    #[inline]
    pub(super) fn entry_to_change(&mut self, key: Key, slot: usize) -> &mut Entry {
        self.preserve(key, slot, Fate::Changes);
        self.database(key.shard()).unmask(slot);
        self.use_entry(key, slot)
    }

    /// The way into a table. Returns the entry's slot.
    #[inline]
    pub(super) fn attach(&mut self, key: Key, mut entry: Entry) -> usize {
        entry.set_usage(self.policy.usage.fresh(self.now));
        entry.set_epoch(self.keyspace.epochs.current());
        self.database(key.shard()).insert(entry)
    }

    /// Gives a key another value. Its record of use carries over.
    fn replace(&mut self, key: Key, slot: usize, entry: Entry) {
        let usage = self.use_entry(key, slot).usage();
        self.discard(key, slot);
        let slot = self.attach(key, entry);
        self.database(key.shard())
            .table
            .at_mut(slot)
            .set_usage(usage);
    }

    /// The way out of a table.
    #[inline]
    fn detach(&mut self, key: Key, slot: usize) -> Entry {
        self.preserve(key, slot, Fate::Goes);
        self.database(key.shard()).remove(slot)
    }

    #[inline]
    fn create(&mut self, key: Key, entry: Entry) {
        self.attach(key, entry);
        self.notify(key, Event::new(EventClass::NEW, "new"));
    }

    #[inline]
    pub(super) fn discard(&mut self, key: Key, slot: usize) {
        let entry = self.detach(key, slot);
        self.keyspace.reclaimer.discard(entry);
    }

    /// The running command has changed `key`.
    #[inline]
    fn changed(&mut self, key: Key, event: Event) {
        if event.counts {
            self.mark_changed();
        }
        self.announce(key, event);
    }

    /// Tells watchers, waiters, client caches and subscribers.
    #[inline]
    pub(super) fn announce(&mut self, key: Key, event: Event) {
        if event.signals {
            self.keyspace.shards[key.shard()].signal(self.db, key, &mut self.ready);
            if self.policy.reports_changes {
                self.notices
                    .push(Notice::Changed(event, OwnedKey::new(self.db, key)));
            }
        }
        self.notify(key, event);
    }
}
