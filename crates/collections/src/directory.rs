//! A growable array in shared chunks: a clone copies one pointer for every few hundred items.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;
use triomphe::Arc;

use crate::prefetch::{CACHE_LINE_BYTES, prefetch_lines};

const CHUNK_ITEMS: usize = 256;
/// How many items [`Directory::memory_usage`] looks at.
const SAMPLE_ITEMS: usize = 64;

#[derive(Clone)]
pub(crate) struct Directory<T> {
    /// Only the last chunk has vacant slots, and it grows by doubling.
    chunks: SmallVec<Arc<[Option<T>]>, 1>,
    len: usize,
}

impl<T: Clone> Directory<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        let chunk = self.chunks.get(index / CHUNK_ITEMS)?;
        chunk.get(index % CHUNK_ITEMS)?.as_ref()
    }

    pub(crate) fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        (index < self.len).then(|| &mut self[index])
    }

    pub(crate) fn push(&mut self, item: T) {
        let (chunk, slot) = (self.len / CHUNK_ITEMS, self.len % CHUNK_ITEMS);
        if slot == 0 {
            self.chunks.push(Arc::from(vec![None]));
        } else if slot == self.chunks[chunk].len() {
            let mut items = Vec::with_capacity(slot * 2);
            items.extend(self.chunk_mut(chunk).iter_mut().map(Option::take));
            items.resize(slot * 2, None);
            self.chunks[chunk] = Arc::from(items);
        }
        self.chunk_mut(chunk)[slot] = Some(item);
        self.len += 1;
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        let (chunk, slot) = (self.len / CHUNK_ITEMS, self.len % CHUNK_ITEMS);
        let item = self.chunk_mut(chunk)[slot].take();
        if slot == 0 {
            self.chunks.pop();
        }
        item
    }

    /// Starts loading the slot of an item.
    #[inline]
    pub(crate) fn prefetch(&self, index: usize) {
        if let Some(chunk) = self.chunks.get(index / CHUNK_ITEMS) {
            let slots = chunk.as_ptr().cast::<Option<T>>();
            let span = size_of::<Option<T>>() + CACHE_LINE_BYTES - align_of::<Option<T>>();
            let slot = slots.wrapping_add(index % CHUNK_ITEMS);
            prefetch_lines(slot, span.div_ceil(CACHE_LINE_BYTES));
        }
    }

    /// An estimate of the bytes held, given those that one item holds.
    pub(crate) fn memory_usage(&self, item_usage: impl Fn(&T) -> usize) -> usize {
        let sample = (0..self.len).step_by(self.len.div_ceil(SAMPLE_ITEMS).max(1));
        let sampled = sample.len().max(1);
        let bytes: usize = sample.map(|index| item_usage(&self[index])).sum();
        bytes * self.len / sampled + self.len * size_of::<T>() + size_of_val(&*self.chunks)
    }

    #[inline]
    fn chunk_mut(&mut self, index: usize) -> &mut [Option<T>] {
        let chunk = &mut self.chunks[index];
        if !chunk.is_unique() {
            *chunk = Arc::from(chunk.to_vec());
        }
        Arc::get_mut(chunk).expect("an unshared chunk")
    }
}

impl<T> Default for Directory<T> {
    fn default() -> Self {
        Self {
            chunks: SmallVec::new(),
            len: 0,
        }
    }
}

impl<T: Clone> Index<usize> for Directory<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.get(index).expect("an index within the directory")
    }
}

impl<T: Clone> IndexMut<usize> for Directory<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        let slot = &mut self.chunk_mut(index / CHUNK_ITEMS)[index % CHUNK_ITEMS];
        slot.as_mut().expect("an index within the directory")
    }
}
