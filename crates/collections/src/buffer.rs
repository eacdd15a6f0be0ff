//! Byte buffers with no spare capacity, which the packed encodings edit.

use std::ops::Range;

/// An entry's packed value or a page, so that one encoding can live in either.
pub(crate) trait Buffer {
    fn bytes(&self) -> &[u8];

    fn bytes_mut(&mut self) -> &mut [u8];

    /// Makes `range` `len` bytes long, moving what follows, and returns it to be filled.
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8];
}
