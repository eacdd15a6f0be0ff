//! How a member and its score are ordered and stored.
//!
//! A record is the member followed by the high bytes of the score. The low bytes of a round number
//! are zero and are left out: a score under a million takes four bytes at most.

use std::cmp::Ordering;

const FULL_WIDTH: usize = size_of::<f64>();
/// Bits that hold the width of a score, less one.
pub(super) const WIDTH_BITS: u32 = 3;

/// A member and its score.
pub type Scored<'a> = (&'a [u8], f64);

/// The bytes that `score` needs, from 1 to 8.
#[inline]
pub(super) fn width(score: f64) -> usize {
    FULL_WIDTH - (score.to_bits() | 1 << 63).trailing_zeros() as usize / 8
}

/// Packs a width below another number.
#[inline]
pub(super) fn join_width(number: usize, width: usize) -> usize {
    number << WIDTH_BITS | (width - 1)
}

/// Undoes [`join_width`].
#[inline]
pub(super) fn split_width(joined: usize) -> (usize, usize) {
    (joined >> WIDTH_BITS, (joined & ((1 << WIDTH_BITS) - 1)) + 1)
}

/// Fills `place`, which is at least as wide as `score` needs.
#[inline]
pub(super) fn write(place: &mut [u8], score: f64) {
    place.copy_from_slice(&score.to_le_bytes()[FULL_WIDTH - place.len()..]);
}

/// Reads the score in the last `width` of `bytes`.
#[inline]
pub(super) fn read(bytes: &[u8], width: usize) -> f64 {
    let word = match bytes.last_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => (bytes.iter()).fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56),
    };
    f64::from_bits(word & u64::MAX << (8 * (FULL_WIDTH - width)))
}

/// The order of a sorted set: by score, then by member.
#[inline]
pub fn compare(a: Scored, b: Scored) -> Ordering {
    let by_score = a.1.partial_cmp(&b.1).expect("scores are never NaN");
    by_score.then_with(|| a.0.cmp(b.0))
}

/// A point between members, in the order of the set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut<'a> {
    Start,
    End,
    BeforeScore(f64),
    AfterScore(f64),
    /// Has a meaning only while members are in byte order, as when all scores are equal.
    BeforeMember(&'a [u8]),
    /// As [`Self::BeforeMember`].
    AfterMember(&'a [u8]),
    /// After this member at this score, whether or not it is there.
    After(Scored<'a>),
}

impl Cut<'_> {
    /// Whether a member lies before this point. Its bytes are fetched only if they matter.
    #[inline(always)]
    pub(super) fn follows<'m>(self, score: f64, member: impl FnOnce() -> &'m [u8]) -> bool {
        match self {
            Self::Start => false,
            Self::End => true,
            Self::BeforeScore(limit) => score < limit,
            Self::AfterScore(limit) => score <= limit,
            Self::BeforeMember(limit) => member() < limit,
            Self::AfterMember(limit) => member() <= limit,
            Self::After((tie, limit)) if score == limit => member() <= tie,
            Self::After((_, limit)) => score < limit,
        }
    }
}

/// How many of `0..len` satisfy `is_before`, which holds for a prefix of them.
#[inline(always)]
pub(super) fn partition_point(len: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut base, mut size) = (0, len);
    while size > 1 {
        let half = size / 2;
        base = std::hint::select_unpredictable(is_before(base + half), base + half, base);
        size -= half;
    }
    base + usize::from(size == 1 && is_before(base))
}
