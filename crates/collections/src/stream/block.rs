//! Consecutive entries, packed together.
//!
//! ```text
//! entry:  ms - base ms | seq | names | values
//! names:  0, for those of the block's first entry, or:  count | size | each name
//! ```
//!
//! Numbers are varints, and a name or a value is its length and its bytes. An index holds the
//! offset of each live entry, so entries are found by binary search and read in either direction.

use std::ops::Range;

use super::StreamId;
use crate::packed::{
    item_len, read_item, read_varint, same_bytes, varint_len, write_item, write_varint,
};
use crate::prefetch::prefetch;

const _: () = assert!(usize::BITS == u64::BITS, "ids are stored as usize varints");

const SHARED_NAMES: usize = 0;
const SEARCH_STRIDE: usize = 8;

/// When a block is full. Approximate trimming removes whole blocks, so this is its grain.
#[derive(Clone, Copy, Debug)]
pub struct BlockLimits {
    /// Deleted entries count too. Zero means no limit.
    pub entries: usize,
    /// Zero means as many as a block can address.
    pub bytes: usize,
}

impl Default for BlockLimits {
    fn default() -> Self {
        Self {
            entries: 100,
            bytes: 4096,
        }
    }
}

/// An entry's id and content.
#[derive(Clone)]
pub struct StreamEntry<'a> {
    pub id: StreamId,
    pub fields: Fields<'a>,
}

/// The names and values of an entry, in the order in which they were given.
#[derive(Clone)]
pub struct Fields<'a> {
    names: &'a [u8],
    values: &'a [u8],
    remaining: usize,
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        let (name, value);
        (name, self.names) = read_item(self.names)?;
        (value, self.values) = read_item(self.values)?;
        Some((name, value))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Fields<'_> {}

/// Holds at least one live entry while it is in a stream.
#[derive(Clone, Default)]
pub(super) struct Block {
    bytes: Vec<u8>,
    /// Where each live entry starts.
    starts: Vec<u16>,
    base_ms: u64,
    /// The newest entry that was ever appended, and how many were.
    last_id: StreamId,
    appended: usize,
    /// The first entry's names, and their number.
    names: Range<usize>,
    name_count: usize,
}

impl Block {
    /// An empty block. If there is a `previous` one, this is likely to grow as large.
    pub(super) fn after(previous: Option<&Self>) -> Self {
        let Some(previous) = previous.filter(|block| block.appended > 1) else {
            return Self::default();
        };
        Self {
            bytes: Vec::with_capacity(previous.bytes.len() + previous.bytes.len() / 8),
            starts: Vec::with_capacity(previous.appended),
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline]
    pub(super) fn last_id(&self) -> StreamId {
        self.last_id
    }

    pub(super) fn memory_usage(&self) -> usize {
        size_of::<Self>() + self.bytes.capacity() + self.starts.capacity() * size_of::<u16>()
    }

    /// Adds an entry, unless the block is full. An empty block takes any entry.
    #[inline]
    pub(super) fn append<'f>(
        &mut self,
        id: StreamId,
        fields: impl Iterator<Item = (&'f [u8], &'f [u8])> + Clone,
        limits: BlockLimits,
    ) -> bool {
        let is_first = self.appended == 0;
        if is_first {
            self.base_ms = id.ms;
        }

        let (mut count, mut names_size, mut values_size) = (0, 0, 0);
        let mut unmatched = Some(&self.bytes[self.names.clone()]);
        for (name, value) in fields.clone() {
            count += 1;
            names_size += item_len(name);
            values_size += item_len(value);
            unmatched = unmatched
                .and_then(read_item)
                .and_then(|(shared, rest)| same_bytes(shared, name).then_some(rest));
        }
        assert!(count > 0, "an entry has a field");
        let shares_names = unmatched.is_some_and(<[u8]>::is_empty);

        let id_parts = [(id.ms - self.base_ms) as usize, id.seq as usize];
        let names_part = if shares_names {
            varint_len(SHARED_NAMES)
        } else {
            varint_len(count) + varint_len(names_size) + names_size
        };
        let start = self.bytes.len();
        let values_at = start + varint_len(id_parts[0]) + varint_len(id_parts[1]) + names_part;
        let end = values_at + values_size;
        if !is_first && !self.has_room(end, limits) {
            return false;
        }

        self.bytes.resize(end, 0);
        let mut out = id_parts
            .into_iter()
            .fold(&mut self.bytes[start..], write_varint);
        if shares_names {
            out = write_varint(out, SHARED_NAMES);
        } else {
            out = write_varint(write_varint(out, count), names_size);
            out = fields.clone().map(|(name, _)| name).fold(out, write_item);
        }
        fields.map(|(_, value)| value).fold(out, write_item);

        if is_first {
            (self.names, self.name_count) = (values_at - names_size..values_at, count);
        }
        self.starts.push(start as u16);
        self.appended += 1;
        self.last_id = id;
        true
    }

    /// Gives back the room that no entry will use.
    pub(super) fn seal(&mut self) {
        self.bytes.shrink_to_fit();
        self.starts.shrink_to_fit();
    }

    /// The number of live entries whose ids are lower than `id`.
    #[inline]
    pub(super) fn rank(&self, id: StreamId) -> usize {
        // A plain binary search would take its cache misses one at a time. This loads the last
        // entry of each stride at once, and then all of one stride.
        let is_lower = |&start: &u16| self.read_id(start).0 < id;
        let load = |&start: &u16| prefetch(&self.bytes[usize::from(start)]);
        let (strides, _) = self.starts.as_chunks::<SEARCH_STRIDE>();
        strides.iter().for_each(|[.., last]| load(last));
        let skipped = strides.partition_point(|[.., last]| is_lower(last)) * SEARCH_STRIDE;
        let stride = &self.starts[skipped..self.len().min(skipped + SEARCH_STRIDE)];
        stride.iter().for_each(load);
        skipped + stride.partition_point(is_lower)
    }

    /// The index of the live entry with this id.
    pub(super) fn find(&self, id: StreamId) -> Option<usize> {
        let index = self.rank(id);
        (index < self.len() && self.id(index) == id).then_some(index)
    }

    #[inline]
    pub(super) fn id(&self, index: usize) -> StreamId {
        self.read_id(self.starts[index]).0
    }

    #[inline]
    pub(super) fn entry(&self, index: usize) -> StreamEntry<'_> {
        let (id, rest) = self.read_id(self.starts[index]);
        let (remaining, names, values) = match number(rest) {
            (SHARED_NAMES, values) => (self.name_count, &self.bytes[self.names.clone()], values),
            (count, rest) => {
                let (names, values) = read_item(rest).expect("a whole entry");
                (count, names, values)
            }
        };
        let fields = Fields {
            names,
            values,
            remaining,
        };
        StreamEntry { id, fields }
    }

    /// The bytes stay until the whole block goes.
    #[inline]
    pub(super) fn remove(&mut self, indexes: Range<usize>) {
        self.starts.drain(indexes);
    }

    #[inline]
    fn has_room(&self, end: usize, limits: BlockLimits) -> bool {
        end <= usize::from(u16::MAX)
            && (limits.bytes == 0 || end <= limits.bytes)
            && (limits.entries == 0 || self.appended < limits.entries)
    }

    #[inline]
    fn read_id(&self, start: u16) -> (StreamId, &[u8]) {
        let (ms, rest) = number(&self.bytes[usize::from(start)..]);
        let (seq, rest) = number(rest);
        (StreamId::new(self.base_ms + ms as u64, seq as u64), rest)
    }
}

#[inline]
fn number(bytes: &[u8]) -> (usize, &[u8]) {
    read_varint(bytes).expect("a whole entry")
}
