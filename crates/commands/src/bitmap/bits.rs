//! Counting and searching in a string's bits. Bit 0 is the most significant of the first byte.

use std::ops::Range;

const WORD_BYTES: usize = size_of::<u64>();

#[inline]
pub fn mask(offset: u64) -> u8 {
    0x80 >> (offset % 8)
}

/// Bits past the end are zero.
#[inline]
pub fn get(bytes: &[u8], offset: u64) -> bool {
    let byte = bytes.get((offset / 8) as usize);
    byte.is_some_and(|byte| byte & mask(offset) != 0)
}

/// How many bits of `range`, which lies within `bytes`, are set.
pub fn count(bytes: &[u8], range: Range<u64>) -> u64 {
    let (head, whole, tail) = split(range);
    let at_edges = head.chain(tail).filter(|&offset| get(bytes, offset));
    minium_collections::count_ones(&bytes[whole]) + at_edges.count() as u64
}

/// The first bit of `range`, which lies within `bytes`, that equals `bit`.
pub fn find(bytes: &[u8], range: Range<u64>, bit: bool) -> Option<u64> {
    const BLOCK_BYTES: usize = 4 * WORD_BYTES;
    let without_match = if bit { 0 } else { u8::MAX };

    let (head, mut whole, tail) = split(range);
    let blocks = bytes[whole.clone()].as_chunks::<BLOCK_BYTES>().0.iter();
    let skipped = blocks.take_while(|&&block| block == [without_match; BLOCK_BYTES]);
    whole.start += BLOCK_BYTES * skipped.count();

    let whole = whole.skip_while(|&at| bytes[at] == without_match).take(1);
    let middle = whole.flat_map(|at| 8 * at as u64..8 * (at as u64 + 1));
    let mut candidates = head.chain(middle).chain(tail);
    candidates.find(|&offset| get(bytes, offset) == bit)
}

/// Cuts a range into leading bits, whole bytes and trailing bits.
fn split(range: Range<u64>) -> (Range<u64>, Range<usize>, Range<u64>) {
    let (first, end) = (range.start.div_ceil(8), range.end / 8);
    if first >= end {
        return (range, 0..0, 0..0);
    }
    let whole = first as usize..end as usize;
    (range.start..8 * first, whole, 8 * end..range.end)
}
