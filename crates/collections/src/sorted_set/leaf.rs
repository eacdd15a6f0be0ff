//! The bottom of the tree: a short run of members, in order.

use std::ops::Range;

use minium_allocator::Compactor;

use super::arena::Id;
use super::score::{self, Cut, Scored, WIDTH_BITS};
use crate::buffer::Buffer;
use crate::page::Page;
use crate::prefetch::CACHE_LINE_BYTES;

pub(super) const LEAF_MEMBERS: usize = 32;
/// What an offset can address. A longer member has a leaf to itself.
const MAX_RECORD_BYTES: usize = (u16::MAX >> WIDTH_BITS) as usize;

#[derive(Clone)]
pub(super) struct Leaf {
    /// A byte of each member's hash.
    tags: [u8; LEAF_MEMBERS],
    /// Where each record starts, joined with the width of its score.
    slots: [u16; LEAF_MEMBERS],
    records: Page,
    len: u32,
    pub(super) parent: Id,
}

impl Leaf {
    pub(super) fn new(parent: Id) -> Self {
        Self {
            tags: [0; LEAF_MEMBERS],
            slots: [0; LEAF_MEMBERS],
            records: Page::default(),
            len: 0,
            parent,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len as usize
    }

    #[inline(always)]
    pub(super) fn get(&self, at: usize) -> Scored<'_> {
        let (start, width) = self.slot(at);
        let through = &self.records.bytes()[..self.start(at + 1)];
        let member = &through[start..through.len() - width];
        (member, score::read(through, width))
    }

    /// The positions of the members with this tag.
    #[inline]
    pub(super) fn tagged(&self, tag: u8) -> impl Iterator<Item = usize> + use<> {
        // A fixed length and no early exit let this compile to vector instructions.
        let mut hits = 0u64;
        for (at, &other) in self.tags.iter().enumerate() {
            hits |= u64::from(other == tag) << at;
        }
        hits &= (1 << self.len) - 1;
        std::iter::from_fn(move || {
            let at = (hits != 0).then(|| hits.trailing_zeros())?;
            hits &= hits - 1;
            Some(at as usize)
        })
    }

    /// How many members lie before `cut`.
    #[inline(always)]
    pub(super) fn count_before(&self, cut: Cut) -> usize {
        score::partition_point(self.len(), |at| {
            let (member, score) = self.get(at);
            cut.follows(score, || member)
        })
    }

    #[inline]
    pub(super) fn has_room_for(&self, member: &[u8]) -> bool {
        self.has_room_after(self.records.bytes().len(), member)
    }

    /// Puts as many of `members` as fit into an empty leaf, and counts them.
    pub(super) fn fill(
        &mut self,
        members: &[Scored],
        mut tag_of: impl FnMut(&[u8]) -> u8,
    ) -> usize {
        let mut end = 0;
        for &(member, score) in members {
            if !self.has_room_after(end, member) {
                break;
            }
            let (at, width) = (self.len(), score::width(score));
            self.tags[at] = tag_of(member);
            self.slots[at] = score::join_width(end, width) as u16;
            self.len += 1;
            end += member.len() + width;
        }

        let members = &members[..self.len()];
        let mut records = self.records.splice(0..0, end);
        for &(member, score) in members {
            let (name, place);
            (name, records) = records.split_at_mut(member.len());
            (place, records) = records.split_at_mut(score::width(score));
            name.copy_from_slice(member);
            score::write(place, score);
        }
        members.len()
    }

    #[inline]
    fn has_room_after(&self, record_bytes: usize, member: &[u8]) -> bool {
        let bytes = record_bytes + member.len() + size_of::<f64>();
        self.len == 0 || (self.len() < LEAF_MEMBERS && bytes <= MAX_RECORD_BYTES)
    }

    /// Whether the records of both fit one leaf, with room to spare.
    pub(super) fn is_light_with(&self, other: &Self) -> bool {
        self.records.bytes().len() + other.records.bytes().len() <= MAX_RECORD_BYTES * 3 / 4
    }

    #[inline]
    pub(super) fn insert(&mut self, at: usize, tag: u8, (member, score): Scored) {
        let (start, width, len) = (self.start(at), score::width(score), self.len());
        let record = self.records.splice(start..start, member.len() + width);
        let (name, place) = record.split_at_mut(member.len());
        name.copy_from_slice(member);
        score::write(place, score);

        self.tags.copy_within(at..len, at + 1);
        self.slots.copy_within(at..len, at + 1);
        self.tags[at] = tag;
        self.slots[at] = score::join_width(start, width) as u16;
        self.len += 1;
        self.shift_records(at + 1, (member.len() + width) as isize);
    }

    #[inline]
    pub(super) fn remove(&mut self, range: Range<usize>) {
        let (bytes, len) = (self.start(range.start)..self.start(range.end), self.len());
        self.records.splice(bytes.clone(), 0);
        self.tags.copy_within(range.end..len, range.start);
        self.slots.copy_within(range.end..len, range.start);
        self.len -= range.len() as u32;
        self.shift_records(range.start, -(bytes.len() as isize));
    }

    /// Changes a score if that surely moves nothing. False otherwise.
    #[inline]
    pub(super) fn rescore_in_place(&mut self, at: usize, score: f64) -> bool {
        let (width, old) = (self.slot(at).1, self.get(at).1);
        let stays = if score > old {
            at + 1 < self.len() && score < self.get(at + 1).1
        } else {
            at > 0 && score > self.get(at - 1).1
        };
        if !stays || score::width(score) > width {
            return false;
        }
        let end = self.start(at + 1);
        score::write(&mut self.records.bytes_mut()[end - width..end], score);
        true
    }

    /// Copies the members of `other` from position `from` on to the end of this leaf.
    pub(super) fn extend(&mut self, other: &Self, from: usize) {
        let (len, end) = (self.len(), self.records.bytes().len());
        let records = &other.records.bytes()[other.start(from)..];
        let gap = self.records.splice(end..end, records.len());
        gap.copy_from_slice(records);

        let count = other.len() - from;
        self.tags[len..][..count].copy_from_slice(&other.tags[from..][..count]);
        self.slots[len..][..count].copy_from_slice(&other.slots[from..][..count]);
        self.len += count as u32;
        self.shift_records(len, end as isize - other.start(from) as isize);
    }

    /// Starts loading all the records of a leaf of short members.
    #[inline]
    pub(super) fn prefetch_records(&self) {
        const MAX_LINES: usize = 12;
        let last_start = self.slot(self.len().saturating_sub(1)).0;
        let lines = last_start / CACHE_LINE_BYTES + 2;
        self.records.prefetch(lines.min(MAX_LINES));
    }

    pub(super) fn compact(&mut self, compactor: &mut Compactor) {
        self.records.compact(compactor);
    }

    pub(super) fn memory_usage(&self) -> usize {
        self.records.memory_usage()
    }

    #[inline(always)]
    fn slot(&self, at: usize) -> (usize, usize) {
        score::split_width(self.slots[at].into())
    }

    /// Where a record starts, or the last one ends.
    #[inline(always)]
    fn start(&self, at: usize) -> usize {
        if at < self.len() {
            self.slot(at).0
        } else {
            self.records.bytes().len()
        }
    }

    /// Notes that the records from position `from` on moved by `distance` bytes.
    #[inline]
    fn shift_records(&mut self, from: usize, distance: isize) {
        let step = (distance << WIDTH_BITS) as u16;
        for (at, slot) in (0..).zip(&mut self.slots) {
            *slot = slot.wrapping_add(if at >= from as u16 { step } else { 0 });
        }
    }
}
