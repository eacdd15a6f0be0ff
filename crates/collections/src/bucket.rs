//! A few short records in one buffer, found by a one-byte tag from their hash.
//!
//! ```text
//! count (4, big-endian) | tags | record lengths | records
//! ```
//!
//! Tags and lengths are padded with zeros to whole words, and searched a word at a time. Records
//! keep the order they came in. An empty bucket has no bytes.

use std::ops::Range;

use crate::buffer::Buffer;

pub(crate) const MAX_RECORD_BYTES: usize = u8::MAX as usize;

const COUNT_BYTES: usize = size_of::<u32>();
const LANES: usize = size_of::<u64>();
const LOW_BITS: u64 = 0x0101_0101_0101_0101;
const HIGH_BITS: u64 = LOW_BITS << 7;

/// The low bits of a hash choose the bucket, so the tag comes from the high ones.
#[inline]
pub(crate) fn tag_of(hash: u64) -> u8 {
    (hash >> 56) as u8
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Bucket<'a> {
    count: usize,
    tags: &'a [u8],
    lengths: &'a [u8],
    records: &'a [u8],
}

/// Where a record lies. It stays valid until the bucket changes.
#[derive(Clone)]
pub(crate) struct Slot {
    index: usize,
    bytes: Range<usize>,
}

impl<'a> Bucket<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        let Some((count, rest)) = bytes.split_first_chunk() else {
            return Self::default();
        };
        let count = u32::from_be_bytes(*count) as usize;
        let (tags, rest) = rest.split_at(padded(count));
        let (lengths, records) = rest.split_at(padded(count));
        Self {
            count,
            tags,
            lengths,
            records,
        }
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.count
    }

    /// Offers each record with this tag to `accept`, until that returns something.
    #[inline]
    pub(crate) fn find<R>(
        self,
        tag: u8,
        mut accept: impl FnMut(&'a [u8]) -> Option<R>,
    ) -> Option<(Slot, R)> {
        for (word, tags) in self.tags.as_chunks().0.iter().enumerate() {
            let differences = u64::from_le_bytes(*tags) ^ (LOW_BITS * u64::from(tag));
            // This marks each zero byte, and rarely the byte after one, which `accept` refuses.
            let mut matches = differences.wrapping_sub(LOW_BITS) & !differences & HIGH_BITS;
            while matches != 0 {
                let index = word * LANES + matches.trailing_zeros() as usize / 8;
                if index >= self.count {
                    return None;
                }
                let bytes = self.extent(index);
                if let Some(found) = accept(&self.records[bytes.clone()]) {
                    return Some((Slot { index, bytes }, found));
                }
                matches &= matches - 1;
            }
        }
        None
    }

    #[inline]
    pub(crate) fn get(self, index: usize) -> &'a [u8] {
        &self.records[self.extent(index)]
    }

    #[inline]
    pub(crate) fn records(self) -> Records<'a> {
        Records {
            lengths: self.lengths[..self.count].iter(),
            records: self.records,
        }
    }

    pub(crate) fn tagged_records(self) -> impl Iterator<Item = (u8, &'a [u8])> {
        self.tags.iter().copied().zip(self.records())
    }

    #[inline]
    fn extent(self, index: usize) -> Range<usize> {
        let words = self.lengths.as_chunks().0;
        let (word, lane) = (index / LANES, index % LANES);
        let mut start = sum_of_bytes(u64::from_le_bytes(words[word]) & ((1 << (8 * lane)) - 1));
        for earlier in &words[..word] {
            start += sum_of_bytes(u64::from_le_bytes(*earlier));
        }
        start..start + usize::from(words[word][lane])
    }
}

#[derive(Clone, Default)]
pub(crate) struct Records<'a> {
    lengths: std::slice::Iter<'a, u8>,
    records: &'a [u8],
}

impl<'a> Iterator for Records<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.records.split_off(..usize::from(*self.lengths.next()?))
    }
}

/// Appends a record of `len` bytes, and returns it to be filled.
#[inline]
pub(crate) fn push(buffer: &mut impl Buffer, tag: u8, len: usize) -> &mut [u8] {
    let count = Bucket::new(buffer.bytes()).count;
    let end = buffer.bytes().len();
    let old_start = records_start(count).min(end);
    let growth = records_start(count + 1) - old_start;
    buffer.splice(end..end, growth + len);

    let bytes = buffer.bytes_mut();
    let lengths = lengths_start(count + 1);
    if growth > 0 {
        bytes.copy_within(old_start..end, old_start + growth);
        bytes.copy_within(lengths_start(count)..records_start(count), lengths);
        bytes[COUNT_BYTES + count..][..LANES].fill(0);
        bytes[lengths + count..][..LANES].fill(0);
    }
    write_count(bytes, count + 1);
    bytes[COUNT_BYTES + count] = tag;
    bytes[lengths + count] = record_len(len);
    &mut bytes[end + growth..]
}

/// Makes a record `len` bytes long, and returns it to be filled.
#[inline]
pub(crate) fn rewrite(buffer: &mut impl Buffer, slot: Slot, len: usize) -> &mut [u8] {
    let count = Bucket::new(buffer.bytes()).count;
    let start = records_start(count);
    let range = start + slot.bytes.start..start + slot.bytes.end;
    if range.len() == len {
        return &mut buffer.bytes_mut()[range];
    }
    buffer.bytes_mut()[lengths_start(count) + slot.index] = record_len(len);
    buffer.splice(range, len)
}

pub(crate) fn remove(buffer: &mut impl Buffer, slot: Slot) {
    let count = Bucket::new(buffer.bytes()).count;
    let end = buffer.bytes().len();
    if count == 1 {
        buffer.splice(0..end, 0);
        return;
    }

    let bytes = buffer.bytes_mut();
    write_count(bytes, count - 1);
    for column in [COUNT_BYTES, lengths_start(count)] {
        bytes.copy_within(column + slot.index + 1..column + count, column + slot.index);
        bytes[column + count - 1] = 0;
    }
    let (old_start, start) = (records_start(count), records_start(count - 1));
    if start != old_start {
        let lengths = lengths_start(count);
        bytes.copy_within(lengths..lengths + count - 1, lengths_start(count - 1));
        bytes.copy_within(old_start..old_start + slot.bytes.start, start);
    }
    buffer.splice(start + slot.bytes.start..old_start + slot.bytes.end, 0);
}

/// Replaces the contents of `buffer` with a bucket of these tagged records.
pub(crate) fn fill(buffer: &mut impl Buffer, records: &[(u8, &[u8])]) {
    let all = 0..buffer.bytes().len();
    if records.is_empty() {
        buffer.splice(all, 0);
        return;
    }
    let count = records.len();
    let record_bytes: usize = records.iter().map(|(_, record)| record.len()).sum();
    let mut at = records_start(count);
    let bytes = buffer.splice(all, at + record_bytes);
    bytes[..at].fill(0);
    write_count(bytes, count);
    for (index, (tag, record)) in records.iter().enumerate() {
        bytes[COUNT_BYTES + index] = *tag;
        bytes[lengths_start(count) + index] = record_len(record.len());
        bytes[at..][..record.len()].copy_from_slice(record);
        at += record.len();
    }
}

#[inline]
fn write_count(bytes: &mut [u8], count: usize) {
    bytes[..COUNT_BYTES].copy_from_slice(&(count as u32).to_be_bytes());
}

#[inline]
fn record_len(len: usize) -> u8 {
    u8::try_from(len).expect("callers keep to MAX_RECORD_BYTES")
}

#[inline]
fn padded(count: usize) -> usize {
    (count + LANES - 1) & !(LANES - 1)
}

#[inline]
fn lengths_start(count: usize) -> usize {
    COUNT_BYTES + padded(count)
}

#[inline]
fn records_start(count: usize) -> usize {
    COUNT_BYTES + 2 * padded(count)
}

#[inline]
fn sum_of_bytes(word: u64) -> usize {
    const EVEN_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    let pairs = (word & EVEN_BYTES) + (word >> 8 & EVEN_BYTES);
    (pairs.wrapping_mul(0x0001_0001_0001_0001) >> 48) as usize
}
