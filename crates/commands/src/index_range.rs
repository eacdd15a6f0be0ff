//! Ranges given as two inclusive indexes, where negative ones count from the end.

use std::ops::Range;

/// The part of `0..len` from `start` to `stop`. It is `0..0` if there is none.
#[inline]
pub(crate) fn resolve(start: i64, stop: i64, len: usize) -> Range<usize> {
    let len = len as i64;
    let absolute = |index: i64| if index < 0 { index + len } else { index };
    let (start, stop) = (absolute(start).max(0), absolute(stop).min(len - 1));
    if start > stop {
        0..0
    } else {
        start as usize..stop as usize + 1
    }
}

/// The same for strings, where a `stop` before the beginning still means the first byte.
pub(crate) fn resolve_in_string(start: i64, stop: i64, len: usize) -> Range<usize> {
    if start < 0 && stop < 0 && start > stop {
        return 0..0;
    }
    resolve(start, stop.max(-(len as i64)), len)
}
