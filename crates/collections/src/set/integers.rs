//! The small form of a set of integers: in order, each as wide as the widest needs.
//!
//! ```text
//! width (1 to 8) | little-endian integers
//! ```

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use crate::buffer::Buffer;
use crate::text::width;

const WORD_BYTES: usize = size_of::<i64>();

#[derive(Clone, Copy)]
pub(super) struct Integers<'a> {
    width: usize,
    len: usize,
    bytes: &'a [u8],
}

impl<'a> Integers<'a> {
    #[inline]
    pub(super) fn new(packed: &'a [u8]) -> Self {
        let (&width, bytes) = packed.split_first().unwrap_or((&1, &[]));
        Self {
            width: usize::from(width),
            len: (bytes.len() as u32 / u32::from(width)) as usize,
            bytes,
        }
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn get(self, index: usize) -> i64 {
        // The integer is the top of the word that ends where it does, so a shift extends its sign.
        let head = &self.bytes[..(index + 1) * self.width];
        let word = match head.last_chunk() {
            Some(word) => i64::from_le_bytes(*word),
            None => head.iter().fold(0, |low, high| {
                (low as u64 >> 8) as i64 | i64::from(*high) << 56
            }),
        };
        word >> (8 * (WORD_BYTES - self.width))
    }

    /// The index of `integer`, or the one where it belongs.
    #[inline]
    pub(super) fn search(self, integer: i64) -> Result<usize, usize> {
        if self.len == 0 {
            return Err(0);
        }
        let (mut low, mut span) = (0, self.len);
        while span > 1 {
            let middle = low + span / 2;
            low = select_unpredictable(self.get(middle) <= integer, middle, low);
            span -= span / 2;
        }
        match self.get(low).cmp(&integer) {
            Ordering::Equal => Ok(low),
            Ordering::Less => Err(low + 1),
            Ordering::Greater => Err(low),
        }
    }

    #[inline]
    pub(super) fn iter(self) -> Iter<'a> {
        Iter {
            integers: self,
            next: 0,
        }
    }
}

#[derive(Clone)]
pub(super) struct Iter<'a> {
    integers: Integers<'a>,
    next: usize,
}

impl Iterator for Iter<'_> {
    type Item = i64;

    #[inline]
    fn next(&mut self) -> Option<i64> {
        (self.next < self.integers.len).then(|| {
            self.next += 1;
            self.integers.get(self.next - 1)
        })
    }
}

/// Inserts at the index that [`Integers::search`] gave.
pub(super) fn insert(buffer: &mut impl Buffer, index: usize, integer: i64) {
    let old = Integers::new(buffer.bytes());
    if old.len == 0 {
        fill(buffer, &[integer]);
    } else if width(integer) > old.width {
        let mut all: Vec<_> = old.iter().collect();
        all.insert(index, integer);
        fill(buffer, &all);
    } else {
        let (at, width) = (1 + index * old.width, old.width);
        buffer
            .splice(at..at, width)
            .copy_from_slice(&integer.to_le_bytes()[..width]);
    }
}

pub(super) fn remove(buffer: &mut impl Buffer, index: usize) {
    let Integers { width, len, .. } = Integers::new(buffer.bytes());
    let start = if len == 1 { 0 } else { 1 + index * width };
    buffer.splice(start..1 + (index + 1) * width, 0);
}

/// Replaces the contents of `buffer` with integers that are in order and distinct.
pub(super) fn fill(buffer: &mut impl Buffer, sorted: &[i64]) {
    let all = 0..buffer.bytes().len();
    let Some((&least, &greatest)) = sorted.first().zip(sorted.last()) else {
        buffer.splice(all, 0);
        return;
    };
    let width = width(least).max(width(greatest));
    let bytes = buffer.splice(all, 1 + sorted.len() * width);
    bytes[0] = width as u8;
    for (out, integer) in bytes[1..].chunks_exact_mut(width).zip(sorted) {
        out.copy_from_slice(&integer.to_le_bytes()[..width]);
    }
}
