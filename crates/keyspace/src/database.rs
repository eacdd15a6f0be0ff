//! One database's keys within one shard, and where among them something is due to expire.

use std::ops::Range;

use minium_collections::{Entry, TAG_COUNT, Table, Tag, UnixMillis, ValueType};

use crate::snapshot::Unsaved;

/// A sweep reads about this many keys to find those that are due among them.
const KEYS_PER_RANGE: usize = 16;
const NEVER: UnixMillis = UnixMillis::MAX;

#[derive(Default)]
#[repr(C)]
pub(crate) struct Database {
    pub(crate) table: Table,
    /// Where expired members may not be deleted yet, copies of their entries without them. A copy
    /// shares most pages with its entry, and lasts until that changes.
    masks: Option<Box<Table>>,
    /// For equal ranges of tags, a time before which no key or member in the range expires.
    due: Vec<UnixMillis>,
    /// The least of `due`, if there are any.
    earliest: UnixMillis,
    pub(crate) expiring_keys: usize,
    pub(crate) keys_with_expiring_members: usize,
    pub(crate) deadline_sum: i128,
    pub(crate) unsaved: Option<Unsaved>,
}

impl Database {
    #[inline]
    pub(crate) fn insert(&mut self, entry: Entry) -> usize {
        let (tag, deadline, member) = (entry.tag(), entry.deadline(), entry.next_member_deadline());
        self.recount(false, has_expiring_members(&entry));
        let slot = self.table.insert(entry);
        self.deadline_changed(tag, None, deadline);
        self.schedule(tag, member);
        slot
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: usize) -> Entry {
        self.unmask(slot);
        let entry = self.table.remove(slot);
        self.deadline_changed(entry.tag(), entry.deadline(), None);
        self.recount(has_expiring_members(&entry), false);
        entry
    }

    /// Takes what [`has_expiring_members`] said before and after a change.
    #[inline]
    pub(crate) fn recount(&mut self, before: bool, after: bool) {
        if before != after {
            self.keys_with_expiring_members += usize::from(after);
            self.keys_with_expiring_members -= usize::from(before);
        }
    }

    #[inline]
    pub(crate) fn set_deadline(&mut self, slot: usize, deadline: Option<UnixMillis>) {
        let entry = self.table.at_mut(slot);
        let (tag, old) = (entry.tag(), entry.deadline());
        entry.set_deadline(deadline);
        self.deadline_changed(tag, old, deadline);
    }

    /// The copy that readers see in place of an entry, made now if there is none.
    pub(crate) fn mask(&mut self, slot: usize) -> &mut Entry {
        let (entry, masks) = (self.table.at(slot), self.masks.get_or_insert_default());
        let found = masks.find(entry.tag(), entry.key());
        let slot = found.unwrap_or_else(|| masks.insert(entry.clone()));
        let mask = masks.at_mut(slot);
        mask.set_usage(entry.usage());
        mask
    }

    /// An entry's mask if it has one, or else the entry.
    #[inline]
    pub(crate) fn masked(&self, slot: usize) -> &Entry {
        let entry = self.table.at(slot);
        let mask = self
            .masks
            .as_ref()
            .and_then(|masks| Some(masks.at(masks.find(entry.tag(), entry.key())?)));
        mask.unwrap_or(entry)
    }

    /// Drops the mask of an entry that is about to change.
    #[inline]
    pub(crate) fn unmask(&mut self, slot: usize) {
        if let Some(masks) = &mut self.masks {
            let entry = self.table.at(slot);
            if let Some(slot) = masks.find(entry.tag(), entry.key()) {
                masks.remove(slot);
            }
            self.masks.take_if(|masks| masks.is_empty());
        }
    }

    /// Makes sure that a sweep visits `tag` once `deadline` has passed.
    #[inline]
    pub(crate) fn schedule(&mut self, tag: Tag, deadline: Option<UnixMillis>) {
        let Some(deadline) = deadline else {
            return;
        };
        if self.due.len() * KEYS_PER_RANGE * 2 <= self.table.len() || self.due.is_empty() {
            self.split_ranges();
        }
        let range = self.range_of(tag);
        self.due[range] = self.due[range].min(deadline);
        self.earliest = self.earliest.min(deadline);
    }

    /// Up to `limit` ranges of tags in which something may have expired. They are forgotten, so
    /// the caller schedules whatever in them lives on.
    pub(crate) fn take_due(&mut self, now: UnixMillis, limit: usize) -> Vec<Range<u32>> {
        let mut ranges = Vec::new();
        if self.is_due(now) {
            let width = TAG_COUNT / self.due.len() as u32;
            let due = (0..).zip(&mut self.due).filter(|(_, due)| **due < now);
            for (range, due) in due.take(limit) {
                *due = NEVER;
                ranges.push(range * width..(range + 1) * width);
            }
            self.earliest = self.due.iter().copied().min().unwrap_or(NEVER);
        }
        ranges
    }

    /// The memory of all entries, judged by the first.
    pub(crate) fn estimated_bytes(&self) -> usize {
        let first = self.table.iter_from(0).next();
        first.map_or(0, |(_, entry)| entry.memory_usage() * self.table.len())
    }

    /// False only if no key with this tag has a deadline. It reads no entry.
    #[inline]
    pub(crate) fn may_expire(&self, tag: Tag) -> bool {
        // A deadline at the end of time is scheduled like none at all.
        self.earliest == NEVER
            || self
                .due
                .get(self.range_of(tag))
                .is_some_and(|&due| due != NEVER)
    }

    #[inline]
    fn range_of(&self, tag: Tag) -> usize {
        tag.index() as usize * self.due.len() / TAG_COUNT as usize
    }

    pub(crate) fn is_due(&self, now: UnixMillis) -> bool {
        !self.due.is_empty() && self.earliest < now
    }

    #[inline]
    fn deadline_changed(&mut self, tag: Tag, old: Option<UnixMillis>, new: Option<UnixMillis>) {
        if let Some(old) = old {
            self.expiring_keys -= 1;
            self.deadline_sum -= i128::from(old);
        }
        if let Some(new) = new {
            self.expiring_keys += 1;
            self.deadline_sum += i128::from(new);
            // A visit that comes too early reschedules the key, so a later deadline costs nothing.
            if old.is_none_or(|old| new < old) {
                self.schedule(tag, Some(new));
            }
        }
    }

    #[cold]
    fn split_ranges(&mut self) {
        if self.due.is_empty() {
            (self.due, self.earliest) = (vec![NEVER], NEVER);
        }
        while self.due.len() * KEYS_PER_RANGE * 2 <= self.table.len().min(TAG_COUNT as usize) {
            self.due = self.due.iter().flat_map(|&due| [due, due]).collect();
        }
    }
}

#[inline]
pub(crate) fn has_expiring_members(entry: &Entry) -> bool {
    entry.next_member_deadline().is_some() && entry.value_type() != ValueType::List
}
