//! The key table of one shard: entries in the order of their tags, with gaps.
//!
//! An entry sits at or just after its home slot, which rises with its tag. The tag is part of the
//! slot's word, so probing and resizing never touch an entry, and a position in tag order means
//! the same at any table size, which makes it a `SCAN` cursor.

use std::ops::Range;

use crate::packed::same_bytes;
use crate::{Entry, Hint};

pub(crate) const TAG_BITS: u32 = 19;
/// The number of distinct tags.
pub const TAG_COUNT: u32 = 1 << TAG_BITS;

/// The top bits of a key's hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag(u32);

impl Tag {
    #[inline]
    pub fn of(hash: u64) -> Self {
        Self((hash >> (u64::BITS - TAG_BITS)) as u32)
    }

    #[inline]
    pub(crate) fn from_index(index: u32) -> Self {
        Self(index)
    }

    /// Below [`TAG_COUNT`].
    #[inline]
    pub fn index(self) -> u32 {
        self.0
    }
}

#[derive(Default)]
pub struct Table {
    slots: Box<[Option<Entry>]>,
    /// The slots that can be a home. The rest take the overflow of the last run.
    homes: u32,
    len: u32,
}

impl Table {
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn memory_usage(&self) -> usize {
        size_of_val(&*self.slots)
    }

    /// The slot that holds `key`. It stays valid until the next insertion or removal.
    #[inline]
    pub fn find(&self, tag: Tag, key: &[u8]) -> Option<usize> {
        let mut slot = self.first_at_or_after(tag);
        loop {
            let entry = self.slots.get(slot)?.as_ref()?;
            if entry.tag() != tag {
                return None;
            }
            if same_bytes(entry.key(), key) {
                return Some(slot);
            }
            slot += 1;
        }
    }

    #[inline]
    pub fn at(&self, slot: usize) -> &Entry {
        self.slots[slot].as_ref().expect("an occupied slot")
    }

    /// The caller keeps the entry's key as it is.
    #[inline]
    pub fn at_mut(&mut self, slot: usize) -> &mut Entry {
        self.slots[slot].as_mut().expect("an occupied slot")
    }

    /// Adds an entry whose key is not in the table, and returns its slot.
    pub fn insert(&mut self, entry: Entry) -> usize {
        if self.len() * 6 >= self.homes as usize * 5 {
            // That is the next size class, so a key never pays for much over one and a half slots.
            self.resize(self.len() * 4 / 3 + 1);
        }
        loop {
            let slot = self.first_at_or_after(entry.tag());
            if let Some(run) = self.slots[slot..].iter().position(Option::is_none) {
                self.slots[slot + run] = Some(entry);
                self.slots[slot..=slot + run].rotate_right(1);
                self.len += 1;
                return slot;
            }
            self.rebuild(self.homes as usize, next_size_class(self.slots.len() + 1));
        }
    }

    pub fn remove(&mut self, slot: usize) -> Entry {
        let entry = self.slots[slot].take().expect("an occupied slot");
        let mut gap = slot;
        while let Some(Some(next)) = self.slots.get(gap + 1)
            && self.home(next.tag()) <= gap
        {
            self.slots.swap(gap, gap + 1);
            gap += 1;
        }
        self.len -= 1;
        if self.homes > 16 && self.len < self.homes / 2 {
            self.resize(self.len() * 3 / 2);
        }
        entry
    }

    /// Makes room for `len` entries in all.
    pub fn reserve(&mut self, len: usize) {
        if len * 6 / 5 > self.homes as usize {
            self.resize(len * 5 / 4);
        }
    }

    /// The entries whose tag index is at least `start`, in tag order, with their slots.
    pub fn iter_from(&self, start: u32) -> impl Iterator<Item = (usize, &Entry)> {
        let first = self.first_at_or_after(Tag(start));
        let slots = self.slots.iter().enumerate().skip(first);
        slots.filter_map(|(slot, entry)| Some((slot, entry.as_ref()?)))
    }

    /// Like [`Self::iter_from`]. The caller keeps each entry's key as it is.
    pub fn iter_mut_from(&mut self, start: u32) -> impl Iterator<Item = &mut Entry> {
        let first = self.first_at_or_after(Tag(start));
        self.slots.iter_mut().skip(first).flatten()
    }

    /// The entries whose tag index is in `tags`, with their slots.
    pub fn range(&self, tags: Range<u32>) -> impl Iterator<Item = (usize, &Entry)> {
        self.iter_from(tags.start)
            .take_while(move |(_, entry)| entry.tag().0 < tags.end)
    }

    /// An entry chosen evenly. The table is never sparse, so few draws miss.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<&Entry> {
        if self.is_empty() {
            return None;
        }
        std::iter::repeat_with(|| rng.usize(..self.slots.len()))
            .find_map(|slot| self.slots[slot].as_ref())
    }

    /// The slots that a lookup reads.
    #[inline]
    pub fn hint(&self, tag: Tag) -> Hint {
        Hint::of(self.slots.as_ptr().wrapping_add(self.home(tag)))
    }

    /// The entry that a lookup would most likely find, judged by its tag alone.
    #[inline]
    pub fn candidate(&self, tag: Tag) -> Option<&Entry> {
        let entry = self.slots.get(self.first_at_or_after(tag))?.as_ref()?;
        (entry.tag() == tag).then_some(entry)
    }

    #[inline]
    fn home(&self, tag: Tag) -> usize {
        ((u64::from(tag.0) * u64::from(self.homes)) >> TAG_BITS) as usize
    }

    #[inline(always)]
    fn first_at_or_after(&self, tag: Tag) -> usize {
        const WINDOW: usize = 8;
        // Entries with smaller tags follow the home slot without a gap, so counting them finds the
        // place, and with no branch that could be mispredicted.
        let precedes = |slot: &&Option<Entry>| Entry::precedes(slot, tag);
        let mut slot = self.home(tag);
        while let Some(window) = self.slots[slot..].first_chunk::<WINDOW>() {
            let smaller = window.iter().filter(precedes).count();
            slot += smaller;
            if smaller < WINDOW {
                return slot;
            }
        }
        slot + self.slots[slot..].iter().filter(precedes).count()
    }

    fn resize(&mut self, min_slots: usize) {
        let slots = next_size_class(min_slots.max(4));
        self.rebuild(slots - (slots / 16).min(32), slots);
    }

    fn rebuild(&mut self, homes: usize, slot_count: usize) {
        self.homes = u32::try_from(homes).expect("under 2^32 keys in a shard");
        let mut slots = Vec::with_capacity(slot_count);
        for entry in std::mem::take(&mut self.slots).into_iter().flatten() {
            slots.resize_with(slots.len().max(self.home(entry.tag())), || None);
            slots.push(Some(entry));
        }
        slots.resize_with(slots.len().max(slot_count), || None);
        self.slots = slots.into_boxed_slice();
    }
}

impl IntoIterator for Table {
    type Item = Entry;
    type IntoIter = std::iter::Flatten<std::vec::IntoIter<Option<Entry>>>;

    fn into_iter(self) -> Self::IntoIter {
        self.slots.into_vec().into_iter().flatten()
    }
}

/// Allocators round sizes up to one of four steps per doubling; asking for less wastes the rest.
pub(crate) fn next_size_class(count: usize) -> usize {
    count.next_multiple_of((count.next_power_of_two() / 8).max(1))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::{Edit, Text};

    #[test]
    fn a_table_of_strings_agrees_with_a_map() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut table, mut model) = (Table::default(), BTreeMap::new());
            for step in 0..4000 {
                let id = rng.u32(..600);
                let key = format!("{id:0width$}", width = id as usize % 40).into_bytes();
                // Odd seeds crowd the last tags, to make runs overflow the table's end.
                let spread = id.wrapping_mul(2_654_435_761) % TAG_COUNT;
                let tag = Tag(if seed % 2 == 1 {
                    TAG_COUNT - 1 - id % 9
                } else {
                    spread
                });
                let mut text = match rng.u8(..20) {
                    0 => vec![b'x'; 17_000],
                    1..8 => (rng.i64(..) >> rng.u8(..64)).to_string().into_bytes(),
                    _ => vec![rng.u8(..); rng.usize(..140)],
                };
                let deadline = rng.bool().then(|| rng.i64(..));

                match table.find(tag, &key) {
                    Some(slot) if step > 3000 || rng.u8(..4) == 0 => {
                        assert_eq!(table.remove(slot).clone().key(), key);
                        assert!(model.remove(&key).is_some());
                    }
                    Some(slot) => {
                        let entry = table.at_mut(slot);
                        entry.set_text(&text);
                        entry.set_deadline(deadline);
                        text.resize(text.len() + rng.usize(..3), 0);
                        Edit::<Text>::new(entry).unwrap().padded_mut(text.len());
                        assert!(model.insert(key, (text, deadline)).is_some());
                    }
                    None if step > 3000 => {}
                    None => {
                        table.insert(Entry::new_text(tag, &key, &text, deadline));
                        assert!(model.insert(key, (text, deadline)).is_none());
                    }
                }
            }
            let found: BTreeMap<_, _> = table
                .iter_from(0)
                .map(|(_, e)| (e.key().to_vec(), (e.text().unwrap().to_vec(), e.deadline())))
                .collect();
            assert_eq!(found, model);
            assert_eq!(table.len(), model.len());
            assert!(
                table
                    .iter_from(0)
                    .is_sorted_by_key(|(_, entry)| entry.tag())
            );
        }
    }
}
