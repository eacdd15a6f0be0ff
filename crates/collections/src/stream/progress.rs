//! How far a group has read, counted in entries. Deletions can make that unknowable.

use std::cmp::Ordering;

use super::{Group, Stream, StreamId};

impl Stream {
    /// Moves `group` on to `id`, the next entry after its last.
    #[inline]
    pub fn advance(&self, group: &mut Group, id: StreamId) {
        group.entries_read = match group.entries_read {
            Some(read) if group.last_id >= self.first_id() && !self.has_gaps(group.last_id) => {
                Some(read.saturating_add(1))
            }
            _ => self.entries_up_to(id),
        };
        group.last_id = id;
    }

    /// How many entries `group` has yet to read, if that can be told.
    pub fn lag(&self, group: &Group) -> Option<i64> {
        let first_id = self.first_id();
        if self.entries_added == 0 || self.is_empty() {
            return Some(0);
        }
        if group.last_id < first_id && self.max_deleted_id < first_id {
            return Some(self.len as i64);
        }
        let read = group
            .entries_read
            .filter(|_| !self.has_gaps(group.last_id))
            .or_else(|| self.entries_up_to(group.last_id))?;
        Some(self.entries_added.wrapping_sub(read) as i64)
    }

    /// How many entries were ever added with ids up to `id`, if that can be told.
    pub fn entries_up_to(&self, id: StreamId) -> Option<u64> {
        if self.entries_added == 0 || (self.is_empty() && id <= self.last_id) {
            return Some(self.entries_added);
        }
        if id != StreamId::MIN && id < self.max_deleted_id {
            return None;
        }
        if id >= self.last_id {
            return (id == self.last_id).then_some(self.entries_added);
        }
        let first_id = self.first_id();
        if self.max_deleted_id != StreamId::MIN && self.max_deleted_id >= first_id {
            return None;
        }
        let trimmed = self.entries_added.saturating_sub(self.len as u64);
        match id.cmp(&first_id) {
            Ordering::Less => Some(trimmed),
            Ordering::Equal => Some(trimmed + 1),
            Ordering::Greater => None,
        }
    }

    /// Whether an entry from `start` on may have been deleted.
    #[inline]
    fn has_gaps(&self, start: StreamId) -> bool {
        !self.is_empty() && self.max_deleted_id != StreamId::MIN && start <= self.max_deleted_id
    }
}
