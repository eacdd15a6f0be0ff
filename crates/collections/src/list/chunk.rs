//! A page that holds one run, with room to grow.
//!
//! ```text
//! filled from the right:  | data ->     <- lengths |
//! filled from the left:   | lengths ->     <- data |
//! ```
//!
//! The bounds live outside the page, so a pop never writes to it, even while a clone shares it.

use minium_allocator::Compactor;

use super::End;
use super::run::{Joined, Run, join_into};
use crate::buffer::Buffer;
use crate::page::Page;

/// Never empty while it is in a list.
#[derive(Clone)]
pub(super) struct Chunk {
    page: Page,
    data_start: u32,
    data_end: u32,
    lengths_start: u32,
    lengths_end: u32,
    count: u32,
    /// Of the first element. Positions wrap; only their differences mean anything.
    pub(super) position: u32,
}

impl Chunk {
    /// Holds `run`, and keeps the rest of `page` for pushes at `end`.
    pub(super) fn growing(end: End, page: Page, run: Run<'_>) -> Self {
        let capacity = page.bytes().len() as u32;
        let (data, lengths) = match end {
            End::Left => (capacity, 0),
            End::Right => (0, capacity),
        };
        let mut chunk = Self {
            page,
            data_start: data,
            data_end: data,
            lengths_start: lengths,
            lengths_end: lengths,
            count: 0,
            position: 0,
        };
        chunk.push(end, run);
        chunk
    }

    /// Holds `runs` with no room to spare.
    pub(super) fn joining(runs: &[Run<'_>]) -> Self {
        let joined = Joined::of(runs);
        let mut page = Page::zeroed(joined.size());
        join_into(runs, page.bytes_mut());
        Self {
            page,
            data_start: 0,
            data_end: joined.data as u32,
            lengths_start: joined.data as u32,
            lengths_end: joined.size() as u32,
            count: joined.count as u32,
            position: 0,
        }
    }

    #[inline]
    pub(super) fn run(&self) -> Run<'_> {
        let bytes = self.page.bytes();
        Run {
            data: &bytes[self.data_start as usize..self.data_end as usize],
            lengths: &bytes[self.lengths_start as usize..self.lengths_end as usize],
            count: self.count(),
        }
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count as usize
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        (self.data_end - self.data_start + (self.lengths_end - self.lengths_start)) as usize
    }

    #[inline]
    pub(super) fn has_room(&self, end: End, run: Run<'_>) -> bool {
        let capacity = self.page.bytes().len() as u32;
        let fits = |data_room: u32, lengths_room: u32| {
            run.data.len() <= data_room as usize && run.lengths.len() <= lengths_room as usize
        };
        match (end, self.data_end <= self.lengths_start) {
            (End::Right, true) => run.size() <= (self.lengths_start - self.data_end) as usize,
            (End::Left, false) => run.size() <= (self.data_start - self.lengths_end) as usize,
            (End::Left, true) => fits(self.data_start, capacity - self.lengths_end),
            (End::Right, false) => fits(capacity - self.data_end, self.lengths_start),
        }
    }

    /// There must be room.
    #[inline]
    pub(super) fn push(&mut self, end: End, run: Run<'_>) {
        let (data_len, lengths_len) = (run.data.len() as u32, run.lengths.len() as u32);
        let (data_at, lengths_at) = match end {
            End::Left => {
                self.position = self.position.wrapping_sub(run.count as u32);
                self.data_start -= data_len;
                self.lengths_end += lengths_len;
                (self.data_start, self.lengths_end - lengths_len)
            }
            End::Right => {
                self.data_end += data_len;
                self.lengths_start -= lengths_len;
                (self.data_end - data_len, self.lengths_start)
            }
        };
        self.count += run.count as u32;

        let bytes = self.page.bytes_mut();
        bytes[data_at as usize..][..run.data.len()].copy_from_slice(run.data);
        match run.lengths {
            [short] => bytes[lengths_at as usize] = *short,
            codes => bytes[lengths_at as usize..][..codes.len()].copy_from_slice(codes),
        }
    }

    /// Forgets `count` elements at `end`, and returns their size.
    #[inline]
    pub(super) fn discard(&mut self, end: End, count: usize) -> usize {
        let (data, lengths) = self.run().measure(end, count);
        match end {
            End::Left => {
                self.position = self.position.wrapping_add(count as u32);
                self.data_start += data as u32;
                self.lengths_end -= lengths as u32;
            }
            End::Right => {
                self.data_end -= data as u32;
                self.lengths_start += lengths as u32;
            }
        }
        self.count -= count as u32;
        data + lengths
    }

    /// Overwrites the element at `index`, if `element` is just as long.
    pub(super) fn overwrite(&mut self, index: usize, element: &[u8]) -> bool {
        let (before, mut rest) = self.run().split_at(index);
        let start = self.data_start as usize + before.data.len();
        let fits = rest.pop(End::Left).map(<[u8]>::len) == Some(element.len());
        if fits {
            self.page.bytes_mut()[start..][..element.len()].copy_from_slice(element);
        }
        fits
    }

    pub(super) fn compact(&mut self, compactor: &mut Compactor) {
        self.page.compact(compactor);
    }

    pub(super) fn page(&self) -> &Page {
        &self.page
    }

    pub(super) fn into_page(self) -> Page {
        self.page
    }
}
