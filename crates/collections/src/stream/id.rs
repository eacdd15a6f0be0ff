//! The ids of stream entries.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;

/// Two 20-digit numbers and a dash.
const MAX_TEXT_BYTES: usize = 41;

/// A time in milliseconds, and a sequence number within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StreamId {
    pub ms: u64,
    pub seq: u64,
}

impl StreamId {
    /// No entry has this id, so it also stands for "none".
    pub const MIN: Self = Self::new(0, 0);
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    #[inline]
    pub const fn new(ms: u64, seq: u64) -> Self {
        Self { ms, seq }
    }

    #[inline]
    pub fn next(self) -> Option<Self> {
        u128::from(self).checked_add(1).map(Self::from)
    }

    #[inline]
    pub fn previous(self) -> Option<Self> {
        u128::from(self).checked_sub(1).map(Self::from)
    }

    /// The id as clients see it, without an allocation.
    #[inline]
    pub fn text(self) -> IdText {
        let mut text = IdText {
            bytes: [0; MAX_TEXT_BYTES],
            len: 0,
        };
        text.push(itoa::Buffer::new().format(self.ms));
        text.push("-");
        text.push(itoa::Buffer::new().format(self.seq));
        text
    }
}

/// One wide comparison has no branch for a binary search to mispredict.
impl Ord for StreamId {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        u128::from(*self).cmp(&u128::from(*other))
    }
}

impl PartialOrd for StreamId {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<StreamId> for u128 {
    #[inline]
    fn from(id: StreamId) -> Self {
        Self::from(id.ms) << u64::BITS | Self::from(id.seq)
    }
}

impl From<u128> for StreamId {
    #[inline]
    fn from(bits: u128) -> Self {
        Self::new((bits >> u64::BITS) as u64, bits as u64)
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.ms, self.seq)
    }
}

/// A [`StreamId`] spelled out.
#[derive(Clone, Copy)]
pub struct IdText {
    bytes: [u8; MAX_TEXT_BYTES],
    len: usize,
}

impl IdText {
    #[inline]
    fn push(&mut self, part: &str) {
        self.bytes[self.len..][..part.len()].copy_from_slice(part.as_bytes());
        self.len += part.len();
    }
}

impl Deref for IdText {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl AsRef<[u8]> for IdText {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}
