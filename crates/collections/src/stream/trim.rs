//! Deleting entries, singly and from the old end.

use std::ops::{Bound, Range};

use triomphe::Arc;

use super::{Stream, StreamId};

/// What deleting an entry does about the groups that still refer to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// It stays pending in them.
    #[default]
    Keep,
    /// It stops being pending.
    Delete,
    /// It is deleted only if every group has read and acknowledged it.
    Respect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    MaxLen(usize),
    MinId(StreamId),
}

/// Which old entries to remove.
#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub threshold: Threshold,
    /// Leave a block alone unless all of it is past the threshold. As in Redis, this holds only
    /// with [`References::Keep`]: the other ways visit each entry anyway.
    pub approximate: bool,
    /// Stop before a block that could bring the number removed above this.
    pub limit: usize,
    pub references: References,
}

impl Stream {
    /// Deletes one entry, whatever refers to it. False if there is none.
    pub fn delete(&mut self, id: StreamId) -> bool {
        let found = self.blocks.last_up_to(Bound::Included(&id));
        let Some((key, index)) = found.and_then(|(&key, block)| Some((key, block.find(id)?)))
        else {
            return false;
        };
        self.remove_entries(key, index..index + 1);
        self.max_deleted_id = self.max_deleted_id.max(id);
        true
    }

    /// Whether some group has yet to read or to acknowledge `id`.
    pub fn is_referenced(&self, id: StreamId) -> bool {
        self.groups()
            .any(|(_, group)| group.last_id < id || group.pending(id).is_some())
    }

    /// Makes `id` pending in no group. False if it was in none.
    pub fn forget_references(&mut self, id: StreamId) -> bool {
        let holders: Vec<_> = self
            .groups
            .iter()
            .filter(|(_, group)| group.pending(id).is_some())
            .map(|(name, _)| name.clone())
            .collect();
        for name in &holders {
            if let Some(group) = self.groups.get_mut(name) {
                group.acknowledge(id);
            }
        }
        !holders.is_empty()
    }

    /// Returns the number of entries removed.
    #[inline]
    pub fn trim(&mut self, trim: Trim) -> usize {
        let old_len = self.len;
        let approximate = trim.approximate && trim.references == References::Keep;
        let mut next = self.blocks.first();
        while let Some((&key, block)) = next {
            let (due, is_whole) = match trim.threshold {
                Threshold::MaxLen(len) => {
                    let excess = self.len.saturating_sub(len);
                    (excess, excess >= block.len())
                }
                Threshold::MinId(id) if block.last_id() < id => (block.len(), true),
                Threshold::MinId(_) if approximate => break,
                Threshold::MinId(id) => (block.rank(id), false),
            };
            let over_limit = old_len - self.len + block.len() > trim.limit;
            if due == 0 || over_limit || (approximate && !is_whole) {
                break;
            }

            if trim.references == References::Keep || self.groups.len() == 0 {
                self.remove_entries(key, 0..due.min(block.len()));
            } else {
                let candidates = match trim.threshold {
                    Threshold::MaxLen(_) => block.len(),
                    Threshold::MinId(_) => due,
                };
                if !self.trim_referenced(key, candidates, due, trim.references) {
                    break;
                }
            }
            next = key.next().and_then(|id| self.blocks.iter_from(&id).next());
        }
        old_len - self.len
    }

    /// Removes up to `wanted` of the first `candidates` entries of a block. False if it is clear
    /// that no later entry can go.
    fn trim_referenced(
        &mut self,
        key: StreamId,
        candidates: usize,
        wanted: usize,
        references: References,
    ) -> bool {
        let read_by_all = self.groups().map(|(_, group)| group.last_id).min();
        let (mut index, mut removed) = (0, 0);
        while index + removed < candidates && removed < wanted {
            let id = self.blocks.get(&key).expect("a live block").id(index);
            match references {
                References::Respect if Some(id) > read_by_all => return false,
                References::Respect if self.is_referenced(id) => {
                    index += 1;
                    continue;
                }
                References::Delete => _ = self.forget_references(id),
                _ => {}
            }
            self.remove_entries(key, index..index + 1);
            removed += 1;
        }
        true
    }

    fn remove_entries(&mut self, key: StreamId, indexes: Range<usize>) {
        self.len -= indexes.len();
        let block = self.blocks.get_mut(&key).expect("a live block");
        if indexes.len() == block.len() {
            self.blocks.remove(&key);
        } else {
            Arc::make_mut(block).remove(indexes);
        }
    }
}
