//! Scanning a set: first its integers in order, then its paged map.
//!
//! Cursors stay below 2^53, because some clients hold them in doubles.

use super::{Member, Set};
use crate::View;

/// The cursor of the integer zero. Those of other integers lie within half of this around it, and
/// those of the paged map far below.
const ZERO_CURSOR: u64 = 1 << 51;
/// Integers that are longer than this share a cursor with their neighbours.
const CURSOR_PRECISION_BITS: u32 = 45;

impl<'a> View<'a, Set> {
    /// Visits about `count` members from `cursor` on, and returns the next cursor, or 0 at the end.
    /// A member that is there during the whole scan is visited at least once.
    pub fn scan(self, mut cursor: u64, count: usize, mut visit: impl FnMut(Member<'a>)) -> u64 {
        let Self::Large(set) = self else {
            self.members().for_each(visit);
            return 0;
        };
        let mut visited = 0;
        if cursor == 0 || cursor >= ZERO_CURSOR / 2 {
            for integer in set.integers.iter_from(first_integer_at(cursor)) {
                let previous = std::mem::replace(&mut cursor, cursor_of(integer));
                if visited >= count.max(1) && cursor != previous {
                    return cursor;
                }
                visit(Member::Integer(integer));
                visited += 1;
            }
            cursor = 0;
        }
        let visit = |(text, _)| visit(Member::Text(text));
        set.strings
            .scan(cursor, count.saturating_sub(visited), visit)
    }
}

/// Rises with `integer`, like the bits of a floating-point number.
fn cursor_of(integer: i64) -> u64 {
    let sign = integer >> 63;
    let magnitude = integer ^ sign;
    let exponent = (i64::BITS - magnitude.leading_zeros()).saturating_sub(CURSOR_PRECISION_BITS);
    let rounded = (i64::from(exponent) << (CURSOR_PRECISION_BITS - 1)) + (magnitude >> exponent);
    ZERO_CURSOR.wrapping_add_signed(rounded ^ sign)
}

/// The least integer whose cursor is not below `cursor`, or else the greatest integer.
fn first_integer_at(cursor: u64) -> i64 {
    let (mut low, mut high) = (i64::MIN, i64::MAX);
    while low < high {
        let middle = low.wrapping_add_unsigned(high.abs_diff(low) / 2);
        if cursor_of(middle) < cursor {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}
