//! How often the elements that came back to a list had been delivered.

use std::ops::Range;

use crate::list::End;
use crate::shared_map::SharedMap;

/// Counts of deliveries, by index. They follow their elements as the list changes.
#[derive(Clone, Default)]
pub(in crate::list) struct History {
    /// Keyed by index plus `head`, so that a change at either end renumbers nothing.
    counts: SharedMap<i64, u32>,
    head: i64,
}

impl History {
    pub(super) fn is_empty(&self) -> bool {
        self.counts.len() == 0
    }

    pub(super) fn memory_usage(&self) -> usize {
        self.counts.memory_usage()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, u32)> {
        let counts = self.counts.iter();
        counts.map(|(position, &count)| ((position - self.head) as usize, count))
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> u32 {
        self.counts.get(&self.position(index)).map_or(0, |&n| n)
    }

    pub(super) fn set(&mut self, index: usize, count: u32) {
        self.counts.insert(self.position(index), count);
    }

    #[inline]
    pub(in crate::list) fn pushed(&mut self, end: End) {
        self.head -= i64::from(end == End::Left);
    }

    /// `count` of the list's `len` elements went at `end`.
    #[inline]
    pub(in crate::list) fn discarded(&mut self, end: End, count: usize, len: usize) {
        if end == End::Left {
            self.extract(0..count);
            self.head += count as i64;
        } else {
            self.extract(len - count..len);
        }
    }

    pub(in crate::list) fn overwritten(&mut self, index: usize) {
        self.extract(index..index + 1);
    }

    pub(in crate::list) fn inserted(&mut self, index: usize) {
        let before = self.extract(0..index);
        self.head -= 1;
        for (index, count) in before {
            self.set(index, count);
        }
    }

    /// The elements at the rising `indexes` went. Only those between them and `from` are
    /// renumbered, which the search for them has passed anyway.
    pub(in crate::list) fn removed(&mut self, indexes: &[usize], from: End, len: usize) {
        let (Some(&first), Some(&last)) = (indexes.first(), indexes.last()) else {
            return;
        };
        let passed = match from {
            End::Left => self.extract(0..last + 1),
            End::Right => self.extract(first..len),
        };
        if from == End::Left {
            self.head += indexes.len() as i64;
        }
        for (index, count) in passed {
            if let Err(gone_before) = indexes.binary_search(&index) {
                self.set(index - gone_before, count);
            }
        }
    }

    /// Removes and returns the counts of a range of indexes.
    #[inline]
    fn extract(&mut self, range: Range<usize>) -> Vec<(usize, u32)> {
        if self.is_empty() {
            return Vec::new();
        }
        let found: Vec<_> = self
            .counts
            .iter_from(&self.position(range.start))
            .map(|(position, &count)| ((position - self.head) as usize, count))
            .take_while(|&(index, _)| index < range.end)
            .collect();
        for &(index, _) in &found {
            self.counts.remove(&self.position(index));
        }
        found
    }

    #[inline]
    fn position(&self, index: usize) -> i64 {
        self.head + index as i64
    }
}
