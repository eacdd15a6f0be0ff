//! Copying text that may be long.
//!
//! Above about 2 KB, glibc's `memcpy` uses `rep movsb`. On AMD processors that is several times
//! slower than a vector loop when source and target are aligned differently, as a value within a
//! request is. Pieces of this size stay on the loop.

const PIECE_BYTES: usize = 2048;

#[inline]
pub fn append(target: &mut Vec<u8>, source: &[u8]) {
    target.reserve(source.len());
    for piece in source.chunks(PIECE_BYTES) {
        target.extend_from_slice(piece);
    }
}

pub fn to_vec(source: &[u8]) -> Vec<u8> {
    let mut copy = Vec::with_capacity(source.len());
    append(&mut copy, source);
    copy
}

/// The two are equally long.
#[inline]
pub fn copy(target: &mut [u8], source: &[u8]) {
    assert_eq!(target.len(), source.len());
    for (to, from) in target
        .chunks_mut(PIECE_BYTES)
        .zip(source.chunks(PIECE_BYTES))
    {
        to.copy_from_slice(from);
    }
}
