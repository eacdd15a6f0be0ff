//! The large form: a deque of chunks that know their positions.

use std::collections::{VecDeque, vec_deque};
use std::ops::Range;

use minium_allocator::Compactor;

use super::End;
use super::chunk::Chunk;
use super::leases::Ledger;
use super::run::{Joined, Run};
use crate::buffer::Buffer;
use crate::page::Page;

/// Small chunks waste headers, and large ones waste room at the ends. The sum is least when a
/// chunk's size is about the geometric mean of this and the list's size.
const BALANCE_BYTES: usize = 256;
const MIN_CHUNK_BYTES: usize = 512;
const MAX_CHUNK_BYTES: usize = 32 * 1024;
/// A page for fewer elements than this is cut to hold a whole number of them.
const FEW_ELEMENTS: usize = 16;
/// How many chunks `memory_usage` looks at.
const SAMPLED_CHUNKS: usize = 64;

/// A list that is too long to pack beside its key.
#[derive(Clone, Default)]
pub struct List {
    chunks: VecDeque<Chunk>,
    len: usize,
    /// The sum of the chunks' sizes.
    size: usize,
    /// The page that was emptied last, so that a queue runs without the allocator.
    spare: Option<Page>,
    /// Only a list that has leased an element has one.
    pub(super) ledger: Option<Box<Ledger>>,
}

impl List {
    pub(super) fn from_run(run: Run<'_>) -> Self {
        let mut list = Self::default();
        list.attach(End::Right, Chunk::joining(&[run]));
        list
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub(super) fn chunks(&self) -> vec_deque::Iter<'_, Chunk> {
        self.chunks.iter()
    }

    /// The elements from `index` to the end of their chunk, and the chunks after that.
    #[inline]
    pub(super) fn tail(&self, index: usize) -> (Run<'_>, vec_deque::Iter<'_, Chunk>) {
        let (at, offset) = self.locate(index);
        let run = self.chunks[at].run().split_at(offset).1;
        (run, self.chunks.range(at + 1..))
    }

    #[inline]
    pub(super) fn outer(&self, end: End) -> Option<&Chunk> {
        match end {
            End::Left => self.chunks.front(),
            End::Right => self.chunks.back(),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, end: End, run: Run<'_>) {
        match self.outer_mut(end) {
            Some(chunk) if chunk.has_room(end, run) => {
                chunk.push(end, run);
                self.len += run.count;
                self.size += run.size();
            }
            _ => self.push_in_new_chunk(end, run),
        }
    }

    /// Removes up to `count` elements at `end`.
    #[inline]
    pub(super) fn discard(&mut self, end: End, mut count: usize) {
        while count > 0
            && let Some(chunk) = self.outer_mut(end)
        {
            if count < chunk.count() {
                self.size -= chunk.discard(end, count);
                self.len -= count;
                return;
            }
            count -= chunk.count();
            self.spare = self
                .detach(end)
                .map(Chunk::into_page)
                .filter(|page| page.bytes().len() <= self.chunk_bytes());
        }
    }

    /// Puts `run` in the place of `range`, which starts at an element and spans at most that one.
    pub(super) fn replace(&mut self, range: Range<usize>, run: Run<'_>) {
        let (at, offset) = self.locate(range.start);
        if range.len() == 1 && self.chunks[at].overwrite(offset, run.data) {
            return;
        }

        let (end, distance) = match self.chunks.len() - 1 - at {
            after if after < at => (End::Right, after),
            _ => (End::Left, at),
        };
        let limit = self.chunk_bytes();
        let mut detached: Vec<_> = (0..distance).filter_map(|_| self.detach(end)).collect();
        let old = self.detach(end).expect("the located chunk");
        let (before, after) = old.run().around(offset..offset + range.len());
        let mut parts = [before, run, after];
        if Joined::of(&parts).size() <= limit {
            detached.push(Chunk::joining(&parts));
        } else {
            if end == End::Right {
                parts.reverse();
            }
            detached.extend(parts.map(|part| Chunk::joining(&[part])));
        }
        self.reattach(end, detached, limit);
    }

    /// Removes the `limit` copies of `element` that are nearest to `from`, and counts them.
    pub(super) fn remove(&mut self, element: &[u8], from: End, limit: usize) -> usize {
        let (old_len, chunk_bytes) = (self.len, self.chunk_bytes());
        let mut detached = Vec::new();
        let mut wanted = limit;
        while wanted > 0
            && let Some(mut chunk) = self.detach(from)
        {
            if let Some(kept) = chunk.run().without(element, from, wanted) {
                wanted -= kept.len() - 1;
                chunk = Chunk::joining(&kept);
            }
            detached.push(chunk);
        }
        self.reattach(from, detached, chunk_bytes);
        old_len - self.len
    }

    pub(super) fn compact_chunk(&mut self, index: usize, compactor: &mut Compactor) -> bool {
        let chunk = self.chunks.get_mut(index);
        chunk.map(|chunk| chunk.compact(compactor)).is_some()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let sample = self
            .chunks()
            .step_by(self.chunks.len() / SAMPLED_CHUNKS + 1);
        let sampled = sample.len().max(1);
        let pages: usize = sample.map(|chunk| chunk.page().memory_usage()).sum();
        pages * self.chunks.len() / sampled
            + self.chunks.capacity() * size_of::<Chunk>()
            + self.spare.as_ref().map_or(0, Page::memory_usage)
    }

    /// The chunk that holds the element at `index`, and the element's index in it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let first = &self.chunks[0];
        if index < first.count() {
            return (0, index);
        }
        let start = |chunk: &Chunk| chunk.position.wrapping_sub(first.position) as usize;
        let at = self.chunks.partition_point(|chunk| start(chunk) <= index) - 1;
        (at, index - start(&self.chunks[at]))
    }

    /// The most that a chunk should hold, at the list's present size.
    fn chunk_bytes(&self) -> usize {
        let best = (self.size * BALANCE_BYTES)
            .isqrt()
            .clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        (1 << best.ilog2()) - Page::HEADER_BYTES
    }

    #[cold]
    fn push_in_new_chunk(&mut self, end: End, run: Run<'_>) {
        let capacity = match self.chunk_bytes() / run.size() {
            few @ ..FEW_ELEMENTS => few.max(1) * run.size(),
            _ => self.chunk_bytes(),
        };
        let page = self
            .spare
            .take()
            .filter(|page| page.bytes().len() == capacity)
            .unwrap_or_else(|| Page::zeroed(capacity));

        // A large element can leave most of the chunk before it unused.
        if let Some(full) = self.outer_mut(end)
            && full.size() < full.page().bytes().len() / 2
        {
            let position = full.position;
            *full = Chunk::joining(&[full.run()]);
            full.position = position;
        }
        self.attach(end, Chunk::growing(end, page, run));
    }

    #[inline]
    fn outer_mut(&mut self, end: End) -> Option<&mut Chunk> {
        match end {
            End::Left => self.chunks.front_mut(),
            End::Right => self.chunks.back_mut(),
        }
    }

    fn attach(&mut self, end: End, mut chunk: Chunk) {
        if chunk.count() == 0 {
            return;
        }
        self.len += chunk.count();
        self.size += chunk.size();
        let (position, count) = self
            .outer(end)
            .map_or((0, 0), |outer| (outer.position, outer.count()));
        match end {
            End::Left => {
                chunk.position = position.wrapping_sub(chunk.count() as u32);
                self.chunks.push_front(chunk);
            }
            End::Right => {
                chunk.position = position.wrapping_add(count as u32);
                self.chunks.push_back(chunk);
            }
        }
    }

    fn detach(&mut self, end: End) -> Option<Chunk> {
        let chunk = match end {
            End::Left => self.chunks.pop_front(),
            End::Right => self.chunks.pop_back(),
        }?;
        self.len -= chunk.count();
        self.size -= chunk.size();
        Some(chunk)
    }

    /// Puts back chunks that were taken from `end`, outermost first, and merges small neighbours.
    fn reattach(&mut self, end: End, detached: Vec<Chunk>, chunk_bytes: usize) {
        for mut chunk in detached.into_iter().rev() {
            let small = |inner: &Chunk| inner.size() + chunk.size() <= chunk_bytes * 3 / 4;
            if self.outer(end).is_some_and(small)
                && let Some(inner) = self.detach(end)
            {
                chunk = Chunk::joining(&match end {
                    End::Left => [chunk.run(), inner.run()],
                    End::Right => [inner.run(), chunk.run()],
                });
            }
            self.attach(end, chunk);
        }
    }
}
