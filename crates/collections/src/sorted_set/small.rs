//! The packed form of a sorted set.
//!
//! ```text
//! count (1) | a code for each member (1) | a record for each member, in order
//! code:  member length (5 bits) | score width (3 bits)
//! ```
//!
//! A member too long for its code has its length on both sides, so records read in both directions.

use std::ops::Range;

use super::score::{self, Cut, Scored, WIDTH_BITS};
use crate::buffer::Buffer;

/// The most members that a packed set holds.
pub(super) const MAX_MEMBERS: usize = 128;
/// The longest member that a packed set holds.
pub(super) const MAX_MEMBER_BYTES: usize = 64;

const LONG_MEMBER: usize = (u8::MAX >> WIDTH_BITS) as usize;

/// The members that have not been read yet, from either end.
#[derive(Clone)]
pub(super) struct Records<'a> {
    bytes: &'a [u8],
    codes: &'a [u8],
    unread: Range<usize>,
}

/// Where a run of members lies.
pub(super) struct Span {
    pub(super) ranks: Range<usize>,
    bytes: Range<usize>,
}

#[inline]
pub(super) fn len(bytes: &[u8]) -> usize {
    bytes.first().map_or(0, |&count| count.into())
}

impl<'a> Records<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let records_start = bytes.len().min(1 + len(bytes));
        Self {
            bytes,
            codes: &bytes[records_start - len(bytes)..records_start],
            unread: records_start..bytes.len(),
        }
    }

    /// Only the members of these ranks.
    #[inline]
    pub(super) fn within(bytes: &'a [u8], ranks: Range<usize>) -> Self {
        let mut records = Self::new(bytes);
        let after = records.len() - ranks.end;
        // Walk in from the nearer end, then across the range.
        if ranks.start <= after {
            records.skip_front(ranks.start);
            let mut rest = records.clone();
            rest.skip_front(ranks.len());
            records.unread.end = rest.unread.start;
        } else {
            records.skip_back(after);
            let mut rest = records.clone();
            rest.skip_back(ranks.len());
            records.unread.start = rest.unread.end;
        }
        records.codes = &Self::new(bytes).codes[ranks];
        records
    }

    #[inline]
    fn skip_front(&mut self, count: usize) {
        self.by_ref().take(count).for_each(drop);
    }

    #[inline]
    fn skip_back(&mut self, count: usize) {
        self.by_ref().rev().take(count).for_each(drop);
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Scored<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Scored<'a>> {
        let (mut len, width) = score::split_width((*self.codes.split_off_first()?).into());
        let margin = usize::from(len == LONG_MEMBER);
        if len == LONG_MEMBER {
            len = self.bytes[self.unread.start].into();
        }
        let member = &self.bytes[self.unread.start + margin..][..len];
        self.unread.start += len + 2 * margin + width;
        Some((member, score::read(&self.bytes[..self.unread.start], width)))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.codes.len(), Some(self.codes.len()))
    }
}

impl<'a> DoubleEndedIterator for Records<'a> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Scored<'a>> {
        let (mut len, width) = score::split_width((*self.codes.split_off_last()?).into());
        let score = score::read(&self.bytes[..self.unread.end], width);
        let margin = usize::from(len == LONG_MEMBER);
        if len == LONG_MEMBER {
            len = self.bytes[self.unread.end - width - 1].into();
        }
        self.unread.end -= len + 2 * margin + width;
        Some((&self.bytes[self.unread.end + margin..][..len], score))
    }
}

impl ExactSizeIterator for Records<'_> {}

impl Span {
    pub(super) fn of_ranks(bytes: &[u8], ranks: Range<usize>) -> Self {
        Self {
            bytes: Records::within(bytes, ranks.clone()).unread,
            ranks,
        }
    }
}

/// The place and score of `member`.
#[inline]
pub(super) fn find(bytes: &[u8], member: &[u8]) -> Option<(Span, f64)> {
    let mut records = Records::new(bytes);
    for rank in 0.. {
        let start = records.unread.start;
        let (candidate, score) = records.next()?;
        // Members tend to share a prefix, so the last byte rules out most of them.
        if candidate.last() == member.last() && candidate == member {
            let span = Span {
                ranks: rank..rank + 1,
                bytes: start..records.unread.start,
            };
            return Some((span, score));
        }
    }
    None
}

/// The rank and the offset of the first member after `cut`.
#[inline]
pub(super) fn seek(bytes: &[u8], cut: Cut) -> (usize, usize) {
    let mut records = Records::new(bytes);
    let mut found = (0, records.unread.start);
    while let Some((member, score)) = records.next()
        && cut.follows(score, || member)
    {
        found = (found.0 + 1, records.unread.start);
    }
    found
}

/// Adds a member that is absent and within the limits.
pub(super) fn insert(buffer: &mut impl Buffer, member: &[u8], score: f64) {
    if buffer.bytes().is_empty() {
        buffer.splice(0..0, 1)[0] = 0;
    }
    let (rank, offset) = seek(buffer.bytes(), Cut::After((member, score)));
    let record_len = record_len((member, score));

    // One gap serves the code and the record, so the buffer is resized once.
    buffer.splice(offset..offset, 1 + record_len);
    let bytes = buffer.bytes_mut();
    bytes.copy_within(1 + rank..offset, 2 + rank);
    bytes[0] += 1;
    bytes[1 + rank] = write_record(&mut bytes[offset + 1..][..record_len], (member, score));
}

/// Puts members that are in order, distinct and within the limits into an empty buffer.
pub(super) fn fill(buffer: &mut impl Buffer, members: &[Scored]) {
    let records_len: usize = members.iter().copied().map(record_len).sum();
    let bytes = buffer.splice(0..0, 1 + members.len() + records_len);
    bytes[0] = members.len() as u8;
    let (codes, mut records) = bytes[1..].split_at_mut(members.len());
    for (code, &scored) in codes.iter_mut().zip(members) {
        let record;
        (record, records) = records.split_at_mut(record_len(scored));
        *code = write_record(record, scored);
    }
}

#[inline]
fn record_len((member, score): Scored) -> usize {
    member.len() + 2 * usize::from(member.len() >= LONG_MEMBER) + score::width(unsigned_zero(score))
}

/// Fills `record`, which has the right length, and returns its code.
#[inline]
fn write_record(record: &mut [u8], (member, score): Scored) -> u8 {
    let margin = usize::from(member.len() >= LONG_MEMBER);
    let (name, place) = record.split_at_mut(member.len() + 2 * margin);
    if margin > 0 {
        name.fill(member.len() as u8);
    }
    name[margin..][..member.len()].copy_from_slice(member);
    score::write(place, unsigned_zero(score));
    score::join_width(member.len().min(LONG_MEMBER), place.len()) as u8
}

/// Redis's packed form does not keep the sign of zero either.
#[inline]
fn unsigned_zero(score: f64) -> f64 {
    score + 0.0
}

pub(super) fn remove(buffer: &mut impl Buffer, span: Span) {
    let count = span.ranks.len();
    let bytes = buffer.bytes_mut();
    let gap = if count == len(bytes) {
        0..bytes.len()
    } else {
        bytes[0] -= count as u8;
        bytes.copy_within(1 + span.ranks.end..span.bytes.start, 1 + span.ranks.start);
        span.bytes.start - count..span.bytes.end
    };
    buffer.splice(gap, 0);
}
