//! Reading a range of entries.

use std::ops::{Bound, Range, RangeInclusive};

use triomphe::Arc;

use super::block::Block;
use super::{Stream, StreamEntry, StreamId};
use crate::shared_map::SharedMap;

/// Blocks under the id of the first entry that each was given.
pub(super) type Blocks = SharedMap<StreamId, Arc<Block>>;

/// A block, its key, and the indexes in it that are still to be read.
type Cursor<'a> = (StreamId, &'a Block, Range<usize>);

/// The entries in a range of ids.
pub struct Entries<'a> {
    blocks: &'a Blocks,
    cursor: Option<Cursor<'a>>,
    ids: RangeInclusive<StreamId>,
    reverse: bool,
}

impl Stream {
    /// All entries, oldest first.
    pub fn iter(&self) -> Entries<'_> {
        self.range(StreamId::MIN..=StreamId::MAX)
    }

    /// Oldest first.
    #[inline]
    pub fn range(&self, ids: RangeInclusive<StreamId>) -> Entries<'_> {
        let start = *ids.start();
        let found = self.blocks.last_up_to(Bound::Included(&start));
        let cursor = found.or_else(|| self.blocks.first());
        Entries {
            blocks: &self.blocks,
            cursor: cursor.map(|(&key, block)| (key, &**block, block.rank(start)..block.len())),
            ids,
            reverse: false,
        }
    }

    /// Newest first.
    pub fn reverse_range(&self, ids: RangeInclusive<StreamId>) -> Entries<'_> {
        let past_end = ids.end().next();
        let found = self.blocks.last_up_to(Bound::Included(ids.end()));
        let cursor = found.map(|(&key, block)| {
            let end = past_end.map_or(block.len(), |id| block.rank(id));
            (key, &**block, 0..end)
        });
        Entries {
            blocks: &self.blocks,
            cursor,
            ids,
            reverse: true,
        }
    }

    /// The entries with greater ids than `id`, oldest first.
    #[inline]
    pub fn after(&self, id: StreamId) -> Entries<'_> {
        match id.next() {
            Some(next) => self.range(next..=StreamId::MAX),
            None => self.range(StreamId::MAX..=StreamId::MIN),
        }
    }

    pub fn get(&self, id: StreamId) -> Option<StreamEntry<'_>> {
        let (_, block) = self.blocks.last_up_to(Bound::Included(&id))?;
        Some(block.entry(block.find(id)?))
    }

    pub fn first(&self) -> Option<StreamEntry<'_>> {
        self.blocks.first().map(|(_, block)| block.entry(0))
    }

    pub fn last(&self) -> Option<StreamEntry<'_>> {
        let (_, block) = self.blocks.last()?;
        Some(block.entry(block.len() - 1))
    }
}

impl<'a> Entries<'a> {
    fn neighbour(&self, key: StreamId) -> Option<Cursor<'a>> {
        let (&key, block) = if self.reverse {
            self.blocks.last_up_to(Bound::Excluded(&key))
        } else {
            self.blocks.iter_from(&key.next()?).next()
        }?;
        Some((key, block, 0..block.len()))
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = StreamEntry<'a>;

    #[inline]
    fn next(&mut self) -> Option<StreamEntry<'a>> {
        if let Some((key, _, indexes)) = &self.cursor
            && indexes.is_empty()
        {
            self.cursor = self.neighbour(*key);
        }
        let (_, block, indexes) = self.cursor.as_mut()?;
        let index = if self.reverse {
            indexes.next_back()
        } else {
            indexes.next()
        };
        Some(block.entry(index?)).filter(|entry| self.ids.contains(&entry.id))
    }
}
