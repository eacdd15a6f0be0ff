//! Hashes: packed in insertion order while small, then a paged map.

mod load;
mod packed;
#[cfg(test)]
mod tests;

use minium_allocator::Compactor;

use crate::buffer::Buffer;
use crate::paged_map::{self, PagedMap, Pair};
use crate::{Collection, Deadlines, Edit, Expiring, UnixMillis, ValueType, View};

/// Redis keeps insertion order up to this many fields...
const MAX_PACKED_FIELDS: usize = 512;
/// ...whose names and values are at most this long.
const MAX_SHORT_BYTES: usize = 64;
/// A longer name or value is still packed if the whole hash stays within this.
const MAX_MIXED_BYTES: usize = 4096;

/// A large hash, or one whose fields have deadlines.
#[derive(Clone, Default)]
pub struct Hash {
    fields: PagedMap,
    deadlines: Deadlines,
}

impl Collection for Hash {
    const TYPE: ValueType = ValueType::Hash;

    #[inline]
    fn count(view: View<'_, Self>) -> usize {
        match view {
            View::Packed(bytes) => packed::count(bytes),
            View::Large(hash) => hash.fields.len(),
        }
    }

    fn encoding(view: View<'_, Self>) -> &'static str {
        let is_small = view.len() <= MAX_PACKED_FIELDS && view.iter().all(is_short);
        match view {
            View::Packed(_) if is_small => "listpack",
            _ if is_small && view.has_member_deadlines() => "listpackex",
            _ => "hashtable",
        }
    }

    fn compact_part(&mut self, part: usize, compactor: &mut Compactor) -> bool {
        self.fields.compact_part(part, compactor)
    }

    fn memory_usage(&self) -> usize {
        self.fields.memory_usage() + self.deadlines.memory_usage()
    }

    #[inline]
    fn prefetch(&self, name: &[u8], step: usize) -> bool {
        self.fields.prefetch(name, step)
    }

    #[inline]
    fn next_deadline(&self) -> Option<UnixMillis> {
        self.deadlines.earliest()
    }
}

impl Expiring for Hash {
    const REMOVE_COMMAND: &'static str = "HDEL";

    fn has_member(view: View<'_, Self>, name: &[u8]) -> bool {
        view.get(name).is_some()
    }

    fn remove_member(edit: &mut Edit<'_, Self>, name: &[u8]) -> bool {
        edit.remove(name)
    }

    fn deadlines(&self) -> &Deadlines {
        &self.deadlines
    }

    fn deadlines_mut<'a>(edit: &'a mut Edit<'_, Self>) -> &'a mut Deadlines {
        &mut edit.enlarged().deadlines
    }
}

impl<'a> View<'a, Hash> {
    #[inline]
    pub fn get(self, name: &[u8]) -> Option<&'a [u8]> {
        match self {
            Self::Packed(bytes) => packed::find(bytes, name).map(|(_, value)| value),
            Self::Large(hash) => hash.fields.get(name),
        }
    }

    /// Names and values.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Pair<'a>> + Clone {
        match self {
            Self::Packed(bytes) => Iter::Packed(packed::Fields::new(bytes)),
            Self::Large(hash) => Iter::Large(hash.fields.iter()),
        }
    }

    /// Visits about `count` fields from `cursor` on, and returns the next cursor, or 0 at the end.
    /// A field that is there during the whole scan is visited at least once.
    pub fn scan(self, cursor: u64, count: usize, visit: impl FnMut(Pair<'a>)) -> u64 {
        match self {
            Self::Packed(_) => {
                self.iter().for_each(visit);
                0
            }
            Self::Large(hash) => hash.fields.scan(cursor, count, visit),
        }
    }

    /// A field chosen evenly.
    pub fn random(self, rng: &mut fastrand::Rng) -> Option<Pair<'a>> {
        match self {
            Self::Packed(_) => self.iter().nth(rng.usize(..self.len().max(1))),
            Self::Large(hash) => hash.fields.random(rng),
        }
    }
}

impl Edit<'_, Hash> {
    /// Sets a field and clears its deadline. True if the field is new.
    #[inline]
    pub fn insert(&mut self, name: &[u8], value: &[u8]) -> bool {
        if let Some(hash) = self.large_mut() {
            hash.deadlines.remove(name);
        }
        self.insert_keeping_deadline(name, value)
    }

    /// Sets fields and clears their deadlines. Returns how many are new.
    #[inline]
    pub fn insert_all<'f>(
        &mut self,
        fields: impl ExactSizeIterator<Item = Pair<'f>> + Clone,
    ) -> usize {
        self.view()
            .prefetch_members(fields.clone().map(|(name, _)| name));
        fields
            .filter(|(name, value)| self.insert(name, value))
            .count()
    }

    /// Sets a field. True if it is new.
    #[inline]
    pub fn insert_keeping_deadline(&mut self, name: &[u8], value: &[u8]) -> bool {
        self.mark_changed();
        if let View::Packed(bytes) = self.view()
            && (is_short((name, value))
                || bytes.len() + name.len() + value.len() <= MAX_MIXED_BYTES)
        {
            if let Some((field, _)) = packed::find(bytes, name) {
                packed::replace(self, field, name, value);
                return false;
            }
            if packed::count(bytes) < MAX_PACKED_FIELDS {
                packed::push(self, name, value);
                return true;
            }
        }
        self.enlarged().fields.insert(name, value)
    }

    /// True if the field was there.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        let removed = if let Some(hash) = self.large_mut() {
            hash.deadlines.remove(name);
            hash.fields.remove(name)
        } else if let Some((field, _)) = packed::find(self.bytes(), name) {
            packed::remove(self, field);
            true
        } else {
            false
        };
        if removed {
            self.mark_changed();
        }
        removed
    }

    fn enlarged(&mut self) -> &mut Hash {
        if let view @ View::Packed(_) = self.view() {
            let mut hash = Hash::default();
            for (name, value) in view.iter() {
                hash.fields.insert(name, value);
            }
            self.set_large(hash);
        }
        self.large_mut().expect("a large hash")
    }
}

#[inline]
fn is_short((name, value): Pair) -> bool {
    name.len().max(value.len()) <= MAX_SHORT_BYTES
}

#[derive(Clone)]
enum Iter<'a> {
    Packed(packed::Fields<'a>),
    Large(paged_map::Iter<'a>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Pair<'a>;

    #[inline]
    fn next(&mut self) -> Option<Pair<'a>> {
        match self {
            Self::Packed(fields) => fields.next(),
            Self::Large(fields) => fields.next(),
        }
    }
}
