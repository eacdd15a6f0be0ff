//! Consecutive elements, stored as their bytes back to back and, apart, their lengths.
//!
//! A length is one byte, or `LONG`, four bytes and `LONG` again, so it reads from either side.
//! Lengths lie in reverse order: the two parts then grow towards each other in one buffer.

use std::ops::Range;

use super::End;
use crate::packed::same_bytes;

const LONG: u8 = u8::MAX;
const LONG_CODE_BYTES: usize = 6;

/// The encoded length of one element.
pub(super) struct LengthCode([u8; LONG_CODE_BYTES]);

impl LengthCode {
    #[inline]
    pub(super) fn of(element: &[u8]) -> Self {
        let len = u32::try_from(element.len()).expect("an element under 4 GB");
        let [a, b, c, d] = len.to_le_bytes();
        Self([len.min(LONG.into()) as u8, a, b, c, d, LONG])
    }

    /// The run that holds only `element`, whose length this is.
    #[inline]
    pub(super) fn run<'a>(&'a self, element: &'a [u8]) -> Run<'a> {
        let is_long = self.0[0] == LONG;
        Run {
            data: element,
            lengths: if is_long { &self.0 } else { &self.0[..1] },
            count: 1,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Run<'a> {
    pub(super) data: &'a [u8],
    pub(super) lengths: &'a [u8],
    pub(super) count: usize,
}

impl<'a> Run<'a> {
    #[inline]
    pub(super) fn size(self) -> usize {
        self.data.len() + self.lengths.len()
    }

    /// Takes the element at `end` off the run.
    #[inline]
    pub(super) fn pop(&mut self, end: End) -> Option<&'a [u8]> {
        let long = |code: [u8; 5], at: usize| {
            u32::from_le_bytes([code[at], code[at + 1], code[at + 2], code[at + 3]]) as usize
        };
        let element;
        match end {
            End::Left => {
                let mut len = usize::from(*self.lengths.split_off_last()?);
                if len == usize::from(LONG) {
                    let (rest, code) = self.lengths.split_last_chunk()?;
                    (self.lengths, len) = (rest, long(*code, 1));
                }
                (element, self.data) = self.data.split_at(len);
            }
            End::Right => {
                let mut len = usize::from(*self.lengths.split_off_first()?);
                if len == usize::from(LONG) {
                    let (code, rest) = self.lengths.split_first_chunk()?;
                    (self.lengths, len) = (rest, long(*code, 0));
                }
                (self.data, element) = self.data.split_at(self.data.len() - len);
            }
        }
        self.count -= 1;
        Some(element)
    }

    /// The elements before `index`, and the rest.
    #[inline]
    pub(super) fn split_at(self, index: usize) -> (Self, Self) {
        let (data_at, lengths_at) = if index <= self.count / 2 {
            let (data, lengths) = self.measure(End::Left, index);
            (data, self.lengths.len() - lengths)
        } else {
            let (data, lengths) = self.measure(End::Right, self.count - index);
            (self.data.len() - data, lengths)
        };
        let before = Self {
            data: &self.data[..data_at],
            lengths: &self.lengths[lengths_at..],
            count: index,
        };
        let after = Self {
            data: &self.data[data_at..],
            lengths: &self.lengths[..lengths_at],
            count: self.count - index,
        };
        (before, after)
    }

    /// The elements on either side of `range`.
    #[inline]
    pub(super) fn around(self, range: Range<usize>) -> (Self, Self) {
        let (before, rest) = self.split_at(range.start);
        (before, rest.split_at(range.len()).1)
    }

    /// The bytes of data and of lengths that the `count` elements at `end` take.
    #[inline]
    pub(super) fn measure(self, end: End, count: usize) -> (usize, usize) {
        if count > 1 && self.lengths.len() == self.count {
            let lengths = match end {
                End::Left => &self.lengths[self.count - count..],
                End::Right => &self.lengths[..count],
            };
            // Narrow sums vectorise best, and 256 bytes cannot overflow one.
            let sum = |part: &[u8]| part.iter().map(|&len| u16::from(len)).sum::<u16>();
            return (lengths.chunks(256).map(sum).map(usize::from).sum(), count);
        }
        let mut rest = self;
        for _ in 0..count {
            rest.pop(end);
        }
        (
            self.data.len() - rest.data.len(),
            self.lengths.len() - rest.lengths.len(),
        )
    }

    /// The runs that remain, in order, without the `limit` copies of `element` nearest to `from`.
    /// `None` if there is no copy.
    pub(super) fn without(self, element: &[u8], from: End, limit: usize) -> Option<Vec<Self>> {
        let mut kept = Vec::new();
        let mut rest = self;
        while kept.len() < limit {
            let mut scan = rest;
            let mut elements = std::iter::from_fn(|| scan.pop(from));
            let Some(distance) = elements.position(|found| same_bytes(found, element)) else {
                break;
            };
            kept.push(match from {
                End::Left => rest.split_at(distance).0,
                End::Right => rest.split_at(rest.count - distance).1,
            });
            rest = scan;
        }
        if kept.is_empty() {
            return None;
        }
        kept.push(rest);
        if from == End::Right {
            kept.reverse();
        }
        Some(kept)
    }
}

/// The sizes of several runs put together.
#[derive(Clone, Copy, Default)]
pub(super) struct Joined {
    pub(super) data: usize,
    pub(super) lengths: usize,
    pub(super) count: usize,
}

impl Joined {
    #[inline]
    pub(super) fn of(runs: &[Run<'_>]) -> Self {
        runs.iter().fold(Self::default(), |sum, run| Self {
            data: sum.data + run.data.len(),
            lengths: sum.lengths + run.lengths.len(),
            count: sum.count + run.count,
        })
    }

    #[inline]
    pub(super) fn size(self) -> usize {
        self.data + self.lengths
    }
}

/// Writes the data of `runs` at the start of `out`, and their lengths at its end.
pub(super) fn join_into(runs: &[Run<'_>], mut out: &mut [u8]) {
    for run in runs {
        let (data, rest) = out.split_at_mut(run.data.len());
        let (rest, lengths) = rest.split_at_mut(rest.len() - run.lengths.len());
        data.copy_from_slice(run.data);
        lengths.copy_from_slice(run.lengths);
        out = rest;
    }
}
