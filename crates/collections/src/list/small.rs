//! The small form: one run, followed by a byte for the size of its lengths and one for its count.

use std::ops::Range;

use super::run::{Joined, Run, join_into};
use crate::buffer::Buffer;

/// Every edit moves the bytes, which is quick only while they are few.
pub(super) const MAX_BYTES: usize = 1024;
const TRAILER_BYTES: usize = 2;

#[inline]
pub(super) fn run(packed: &[u8]) -> Run<'_> {
    let [body @ .., lengths, count] = packed else {
        return Run::default();
    };
    let (data, lengths) = body.split_at(body.len() - usize::from(*lengths));
    Run {
        data,
        lengths,
        count: usize::from(*count),
    }
}

#[inline]
pub(super) fn fits(joined: Joined) -> bool {
    joined.size() <= MAX_BYTES && joined.lengths <= usize::from(u8::MAX)
}

/// The runs must [fit](fits).
pub(super) fn pack(runs: &[Run<'_>]) -> Vec<u8> {
    let joined = Joined::of(runs);
    if joined.count == 0 {
        return Vec::new();
    }
    let mut packed = vec![0; joined.size() + TRAILER_BYTES];
    let (body, end) = packed.split_at_mut(joined.size());
    join_into(runs, body);
    end.copy_from_slice(&trailer(joined));
    packed
}

/// Puts `new` in the place of the elements in `range`. False, with nothing changed, if the result
/// would not fit.
#[inline]
pub(super) fn replace(buffer: &mut impl Buffer, range: Range<usize>, new: Run<'_>) -> bool {
    let old_len = buffer.bytes().len();
    let old = run(buffer.bytes());
    let (before, after) = old.around(range);
    let joined = Joined::of(&[before, new, after]);
    if !fits(joined) {
        return false;
    }
    if joined.count == 0 {
        buffer.splice(0..old_len, 0);
        return true;
    }

    // The bytes run: data before, [data], data and lengths after, [lengths], lengths before.
    let middle = old.data.len() - after.data.len()..old.data.len() + after.lengths.len();
    let last = old.size() - before.lengths.len()..old.size();
    let data_at = before.data.len();
    let middle_at = data_at + new.data.len();
    let lengths_at = middle_at + middle.len();
    let last_at = lengths_at + new.lengths.len();
    let new_len = joined.size() + TRAILER_BYTES;

    if new_len > old_len {
        buffer.splice(old_len..old_len, new_len - old_len);
    }
    let bytes = buffer.bytes_mut();
    let mut moves = [(middle, middle_at), (last, last_at)];
    if middle_at > moves[0].0.start {
        moves.reverse();
    }
    for (from, to) in moves {
        bytes.copy_within(from, to);
    }
    bytes[data_at..middle_at].copy_from_slice(new.data);
    bytes[lengths_at..last_at].copy_from_slice(new.lengths);
    bytes[joined.size()..new_len].copy_from_slice(&trailer(joined));
    if new_len < old_len {
        buffer.splice(new_len..old_len, 0);
    }
    true
}

#[inline]
fn trailer(joined: Joined) -> [u8; TRAILER_BYTES] {
    [joined.lengths as u8, joined.count as u8]
}
