//! Lists: one packed run of elements while small, then a deque of chunks.

mod chunk;
mod large;
mod leases;
mod run;
mod small;
#[cfg(test)]
mod tests;

use std::collections::vec_deque;
use std::ops::Range;

use minium_allocator::Compactor;
use smallvec::SmallVec;

use self::chunk::Chunk;
pub use self::large::List;
use self::leases::History;
pub use self::leases::{Held, Lease, Ledger, Receipt, Stage, Terms};
use self::run::{LengthCode, Run};
use crate::buffer::Buffer;
use crate::{Batch, Collection, Edit, UnixMillis, ValueType, View};

/// The most elements that a list holds, leased ones included.
pub const MAX_LEN: usize = u32::MAX as usize;
/// A large list is packed again at this size, well below the one at which it grew large.
const REPACK_BYTES: usize = small::MAX_BYTES / 8;
/// The size up to which Redis keeps a list in one `listpack`.
const LISTPACK_BYTES: usize = 8 * 1024;

/// The head or the tail of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Left,
    Right,
}

impl End {
    pub fn opposite(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }

    /// How commands spell this end.
    pub fn name(self) -> &'static str {
        if self == Self::Left { "LEFT" } else { "RIGHT" }
    }

    /// The name of the command that adds here, and of its event.
    #[inline]
    pub fn push_command(self) -> &'static str {
        if self == Self::Left { "lpush" } else { "rpush" }
    }

    /// The index of the element at `distance` from this end of `len` elements.
    #[inline]
    pub fn index(self, distance: usize, len: usize) -> usize {
        match self {
            Self::Left => distance,
            Self::Right => len - 1 - distance,
        }
    }
}

impl Collection for List {
    const TYPE: ValueType = ValueType::List;

    #[inline]
    fn count(view: View<'_, Self>) -> usize {
        match view {
            View::Packed(packed) => small::run(packed).count,
            View::Large(list) => list.len(),
        }
    }

    #[inline]
    fn is_vacant(view: View<'_, Self>) -> bool {
        view.is_empty() && view.held_count() == 0
    }

    fn encoding(view: View<'_, Self>) -> &'static str {
        match view {
            View::Large(list) if list.size() > LISTPACK_BYTES => "quicklist",
            _ => "listpack",
        }
    }

    fn compact_part(&mut self, part: usize, compactor: &mut Compactor) -> bool {
        self.compact_chunk(part, compactor)
    }

    fn memory_usage(&self) -> usize {
        self.heap_bytes() + self.ledger.as_deref().map_or(0, Ledger::memory_usage)
    }

    #[inline]
    fn next_deadline(&self) -> Option<UnixMillis> {
        self.ledger.as_ref()?.next_deadline()
    }
}

/// Elements of a list, from one end towards the other.
#[derive(Clone)]
pub struct Elements<'a> {
    run: Run<'a>,
    chunks: vec_deque::Iter<'a, Chunk>,
    from: End,
    remaining: usize,
}

impl<'a> Iterator for Elements<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.remaining = self.remaining.checked_sub(1)?;
        if self.run.count == 0 {
            let chunk = match self.from {
                End::Left => self.chunks.next(),
                End::Right => self.chunks.next_back(),
            };
            self.run = chunk?.run();
        }
        self.run.pop(self.from)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Elements<'_> {}

impl<'a> View<'a, List> {
    /// All elements, left to right.
    #[inline]
    pub fn iter(self) -> Elements<'a> {
        self.iter_from(End::Left)
    }

    /// All elements, starting at `from`.
    #[inline]
    pub fn iter_from(self, from: End) -> Elements<'a> {
        let (run, chunks) = match self {
            Self::Packed(packed) => (small::run(packed), Default::default()),
            Self::Large(list) => (Run::default(), list.chunks()),
        };
        Elements {
            run,
            chunks,
            from,
            remaining: self.len(),
        }
    }

    /// The elements whose indexes are in `range`, left to right.
    #[inline]
    pub fn range(self, range: Range<usize>) -> Elements<'a> {
        let remaining = range.end.min(self.len()).saturating_sub(range.start);
        let (run, chunks) = match self {
            _ if remaining == 0 => Default::default(),
            Self::Packed(packed) => {
                let (_, run) = small::run(packed).split_at(range.start);
                (run, Default::default())
            }
            Self::Large(list) => list.tail(range.start),
        };
        Elements {
            run,
            chunks,
            from: End::Left,
            remaining,
        }
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<&'a [u8]> {
        self.range(index..usize::MAX).next()
    }

    /// The element at `end`.
    #[inline]
    pub fn peek(self, end: End) -> Option<&'a [u8]> {
        match self {
            Self::Packed(packed) => small::run(packed).pop(end),
            Self::Large(list) => list.outer(end)?.run().pop(end),
        }
    }
}

impl Edit<'_, List> {
    /// Adds an element at `end`, and returns the new length. Callers keep that within [`MAX_LEN`].
    #[inline]
    pub fn push(&mut self, end: End, element: &[u8]) -> usize {
        self.mark_changed();
        let code = LengthCode::of(element);
        let run = code.run(element);
        if let Some(list) = self.large_mut() {
            list.push(end, run);
            if let Some(ledger) = &mut list.ledger {
                ledger.history.pushed(end);
            }
            return list.len();
        }
        let len = self.view().len();
        let index = if end == End::Left { 0 } else { len };
        if !small::replace(self, index..index, run) {
            self.enlarge().push(end, run);
        }
        len + 1
    }

    /// Adds a batch at the right end.
    pub fn extend(&mut self, batch: &Batch) {
        // As much as the small form holds goes in with one edit.
        let (mut lengths, mut data_len) = (SmallVec::<u8, 256>::new(), 0);
        if matches!(self.view(), View::Packed([])) {
            for element in batch.iter().take(u8::MAX.into()) {
                let size = data_len + lengths.len() + element.len();
                match LengthCode::of(element).run(element).lengths {
                    &[length] if size < small::MAX_BYTES => lengths.push(length),
                    _ => break,
                }
                data_len += element.len();
            }
            lengths.reverse();
            let run = Run {
                data: &batch.bytes()[..data_len],
                lengths: &lengths,
                count: lengths.len(),
            };
            assert!(small::replace(self, 0..0, run), "chosen to fit");
            self.mark_changed();
        }
        for element in batch.iter().skip(lengths.len()) {
            self.push(End::Right, element);
        }
    }

    /// Removes up to `count` elements at `end`. Read them through the view first.
    #[inline]
    pub fn discard(&mut self, end: End, count: usize) {
        if count == 0 {
            return;
        }
        if self.large_mut().is_some() {
            self.discard_unpacked(end, count);
            self.repack_if_small();
        } else {
            let len = self.view().len();
            let range = match end {
                _ if len == 0 => return,
                End::Left => 0..count.min(len),
                End::Right => len.saturating_sub(count)..len,
            };
            small::replace(self, range, Run::default());
        }
        self.mark_changed();
    }

    /// Keeps only the elements in `range`. As in Redis, that counts as a change in any case.
    #[inline]
    pub fn trim(&mut self, range: Range<usize>) {
        self.discard(End::Right, self.view().len().saturating_sub(range.end));
        self.discard(End::Left, range.start);
        self.mark_changed();
    }

    /// Replaces the element at `index`, which must exist.
    pub fn set(&mut self, index: usize, element: &[u8]) {
        self.replace(index..index + 1, element);
        if let Some(history) = self.history() {
            history.overwritten(index);
        }
    }

    /// Adds an element that will have `index`, which is at most the length.
    pub fn insert(&mut self, index: usize, element: &[u8]) {
        if index == self.view().len() {
            self.push(End::Right, element);
        } else {
            self.replace(index..index, element);
            if let Some(history) = self.history() {
                history.inserted(index);
            }
        }
    }

    /// Removes the `limit` copies of `element` that are nearest to `from`, and counts them.
    pub fn remove(&mut self, element: &[u8], from: End, limit: usize) -> usize {
        self.forget_deliveries(element, from, limit);
        let removed = if let Some(list) = self.large_mut() {
            let removed = list.remove(element, from, limit);
            self.repack_if_small();
            removed
        } else if let Some(kept) = small::run(self.bytes()).without(element, from, limit) {
            let (removed, packed) = (kept.len() - 1, small::pack(&kept));
            self.set_packed(&packed);
            removed
        } else {
            0
        };
        if removed > 0 {
            self.mark_changed();
        }
        removed
    }

    /// Discards from the large form, and leaves it large.
    #[inline]
    fn discard_unpacked(&mut self, end: End, count: usize) {
        self.mark_changed();
        let list = self.large_mut().expect("a large list");
        let len = list.len();
        list.discard(end, count);
        if let Some(ledger) = &mut list.ledger {
            ledger.history.discarded(end, count.min(len), len);
        }
    }

    /// Tells the history what [`Self::remove`] is about to remove.
    fn forget_deliveries(&mut self, element: &[u8], from: End, limit: usize) {
        let (view, len) = (self.view(), self.view().len());
        if view
            .ledger()
            .is_none_or(|ledger| ledger.returned().next().is_none())
        {
            return;
        }
        let copies = view
            .iter_from(from)
            .enumerate()
            .filter(|&(_, found)| found == element);
        let indexes = copies.map(|(distance, _)| from.index(distance, len));
        let mut indexes: Vec<_> = indexes.take(limit).collect();
        indexes.sort_unstable();
        if let Some(history) = self.history() {
            history.removed(&indexes, from, len);
        }
    }

    fn history(&mut self) -> Option<&mut History> {
        Some(&mut self.large_mut()?.ledger.as_mut()?.history)
    }

    fn replace(&mut self, range: Range<usize>, element: &[u8]) {
        self.mark_changed();
        let code = LengthCode::of(element);
        let run = code.run(element);
        if let Some(list) = self.large_mut() {
            list.replace(range, run);
        } else if !small::replace(self, range.clone(), run) {
            self.enlarge().replace(range, run);
        }
    }

    #[cold]
    fn enlarge(&mut self) -> &mut List {
        self.set_large(List::from_run(small::run(self.bytes())))
    }

    #[inline]
    fn repack_if_small(&mut self) {
        if let View::Large(list) = self.view()
            && list.size() <= REPACK_BYTES
            && list.ledger.as_deref().is_none_or(Ledger::is_blank)
        {
            let runs: Vec<_> = list.chunks().map(Chunk::run).collect();
            self.set_packed(&small::pack(&runs));
        }
    }
}
