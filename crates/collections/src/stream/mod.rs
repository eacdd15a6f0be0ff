//! Streams: packed blocks of entries in id order, with their consumer groups.
//!
//! A stream has no small form. To rebuild one, [`append`](Stream::append) its entries, then set its
//! public counters and [add its groups](Stream::create_group).

mod block;
mod entries;
mod group;
mod id;
mod idempotence;
mod progress;
#[cfg(test)]
mod tests;
mod trim;

use triomphe::Arc;

use self::block::Block;
pub use self::block::{BlockLimits, Fields, StreamEntry};
use self::entries::Blocks;
pub use self::entries::Entries;
pub use self::group::{Consumer, Group, Pending};
pub use self::id::{IdText, StreamId};
pub use self::idempotence::{Idempotence, Retention};
pub use self::trim::{References, Threshold, Trim};
use crate::shared_map::SharedMap;
use crate::{Collection, Edit, ValueType, View};

/// How many blocks `memory_usage` looks at.
const SAMPLED_BLOCKS: usize = 16;

/// The name of a group, a consumer or a producer.
type Name = Arc<[u8]>;

/// An append-only log of entries. It is cloned in constant time.
#[derive(Clone)]
pub struct Stream {
    blocks: Blocks,
    len: usize,
    /// The greatest id given out. No entry may have a greater one.
    pub last_id: StreamId,
    /// The greatest id that was deleted other than by trimming.
    pub max_deleted_id: StreamId,
    /// How many entries were ever added.
    pub entries_added: u64,
    groups: SharedMap<Name, Group>,
    /// `None` until a producer or a setting asks for it.
    pub idempotence: Option<Box<Idempotence>>,
}

impl Collection for Stream {
    const TYPE: ValueType = ValueType::Stream;

    #[inline]
    fn count(view: View<'_, Self>) -> usize {
        view.stream().len
    }

    /// A stream outlives its entries, so only one that was never written is vacant.
    fn is_vacant(view: View<'_, Self>) -> bool {
        matches!(view, View::Packed(_))
    }

    fn encoding(_: View<'_, Self>) -> &'static str {
        "stream"
    }

    fn memory_usage(&self) -> usize {
        let sampled = self.blocks.len().clamp(1, SAMPLED_BLOCKS);
        let sample = self.blocks.iter().take(sampled);
        let blocks: usize = sample.map(|(_, block)| block.memory_usage()).sum();
        let groups = self
            .groups()
            .map(|(name, group)| name.len() + group.memory_usage());
        blocks * self.blocks.len() / sampled
            + self.blocks.memory_usage()
            + self.groups.memory_usage()
            + groups.sum::<usize>()
            + self
                .idempotence
                .as_deref()
                .map_or(0, Idempotence::memory_usage)
    }
}

impl<'a> View<'a, Stream> {
    #[inline]
    pub fn stream(self) -> &'a Stream {
        static FRESH: Stream = Stream::new();
        match self {
            Self::Packed(_) => &FRESH,
            Self::Large(stream) => stream,
        }
    }
}

impl Edit<'_, Stream> {
    /// The stream, which exists from now on. Unlike other types, a stream leaves
    /// [`mark_changed`](Self::mark_changed) to the caller: some changes are mere bookkeeping.
    #[inline]
    pub fn stream_mut(&mut self) -> &mut Stream {
        if !self.entry.is_large() {
            return self.set_large(Stream::new());
        }
        self.large_mut().expect("a large value")
    }
}

impl Stream {
    pub const fn new() -> Self {
        Self {
            blocks: SharedMap::new(),
            len: 0,
            last_id: StreamId::MIN,
            max_deleted_id: StreamId::MIN,
            entries_added: 0,
            groups: SharedMap::new(),
            idempotence: None,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The id of the oldest entry, or [`StreamId::MIN`] if there is none.
    #[inline]
    pub fn first_id(&self) -> StreamId {
        let first = self.blocks.first();
        first.map_or(StreamId::MIN, |(_, block)| block.id(0))
    }

    /// Adds an entry. `id` must be greater than [`last_id`](Self::last_id), and there must be at
    /// least one field.
    #[inline]
    pub fn append<'f>(
        &mut self,
        id: StreamId,
        fields: impl Iterator<Item = (&'f [u8], &'f [u8])> + Clone,
        limits: BlockLimits,
    ) {
        assert!(id > self.last_id, "ids increase");
        self.len += 1;
        self.last_id = id;
        self.entries_added = self.entries_added.saturating_add(1);

        let mut last = self.blocks.last_mut().map(Arc::make_mut);
        if let Some(last) = &mut last {
            if last.append(id, fields.clone(), limits) {
                return;
            }
            last.seal();
        }
        let mut block = Block::after(last.as_deref());
        block.append(id, fields, limits);
        self.blocks.insert(id, Arc::new(block));
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// In the order of their names.
    pub fn groups(&self) -> impl Iterator<Item = (&[u8], &Group)> {
        self.groups.iter().map(|(name, group)| (&**name, group))
    }

    #[inline]
    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.groups.get(name)
    }

    #[inline]
    pub fn group_mut(&mut self, name: &[u8]) -> Option<&mut Group> {
        self.groups.get_mut(name)
    }

    /// False if the name is taken.
    pub fn create_group(&mut self, name: &[u8], group: Group) -> bool {
        self.group(name).is_none() && self.groups.insert(name.into(), group).is_none()
    }

    /// False if there is no such group.
    pub fn destroy_group(&mut self, name: &[u8]) -> bool {
        self.groups.remove(name).is_some()
    }

    /// Runs `change` on a group, beside a stream that has the entries and counters but no groups.
    #[inline]
    pub fn with_group<R>(
        &mut self,
        name: &[u8],
        change: impl FnOnce(&Self, &mut Group) -> R,
    ) -> Option<R> {
        let mut groups = std::mem::take(&mut self.groups);
        let result = groups.get_mut(name).map(|group| change(self, group));
        self.groups = groups;
        result
    }
}

impl Default for Stream {
    fn default() -> Self {
        Self::new()
    }
}
