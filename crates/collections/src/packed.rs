//! Variable-length integers, and byte strings prefixed with their length as one.

const MORE: u8 = 0x80;

/// The bytes that [`write_varint`] takes for `value`.
#[inline]
pub(crate) fn varint_len(value: usize) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

/// Writes `value` at the start of `out`, and returns what is left of `out`.
#[inline]
pub(crate) fn write_varint(out: &mut [u8], mut value: usize) -> &mut [u8] {
    let mut at = 0;
    while value >= usize::from(MORE) {
        out[at] = value as u8 | MORE;
        value >>= 7;
        at += 1;
    }
    out[at] = value as u8;
    &mut out[at + 1..]
}

/// The integer at the start of `bytes` and what follows it, or `None` at the end.
#[inline]
pub(crate) fn read_varint(bytes: &[u8]) -> Option<(usize, &[u8])> {
    match bytes {
        [only @ ..MORE, rest @ ..] => Some((usize::from(*only), rest)),
        [low, high @ ..MORE, rest @ ..] => {
            Some((usize::from(*high) << 7 | usize::from(low & !MORE), rest))
        }
        [] => None,
        _ => read_long_varint(bytes),
    }
}

#[cold]
fn read_long_varint(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = bytes.split_at(bytes.iter().position(|&byte| byte < MORE)? + 1);
    let value = digits
        .iter()
        .rfold(0, |high, low| high << 7 | usize::from(low & !MORE));
    Some((value, rest))
}

/// The bytes that [`write_item`] takes for `item`.
#[inline]
pub(crate) fn item_len(item: &[u8]) -> usize {
    varint_len(item.len()) + item.len()
}

/// Writes `item` with its length at the start of `out`, and returns what is left of `out`.
#[inline]
pub(crate) fn write_item<'a>(out: &'a mut [u8], item: &[u8]) -> &'a mut [u8] {
    let (target, rest) = write_varint(out, item.len()).split_at_mut(item.len());
    target.copy_from_slice(item);
    rest
}

/// The item at the start of `bytes` and what follows it, or `None` at the end.
#[inline]
pub(crate) fn read_item(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = read_varint(bytes)?;
    rest.split_at_checked(len)
}

/// Compares members without a call for the usual short ones.
#[inline]
pub(crate) fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    #[inline]
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.last_chunk::<N>() == right.last_chunk()
            && left.first_chunk::<N>() == right.first_chunk()
    }

    left.len() == right.len()
        && match left.len() {
            0 => true,
            1 => left[0] == right[0],
            2..4 => same_ends::<2>(left, right),
            4..8 => same_ends::<4>(left, right),
            8..=16 => same_ends::<8>(left, right),
            _ => same_ends::<8>(left, right) && left == right,
        }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn varints_read_back_and_take_the_announced_room(value: usize, shift in 0..usize::BITS) {
            let value = value >> shift;
            let mut bytes = vec![0; varint_len(value)];
            prop_assert!(write_varint(&mut bytes, value).is_empty());
            prop_assert_eq!(read_varint(&bytes), Some((value, &[][..])));
        }
    }

    #[test]
    fn a_difference_in_any_byte_is_seen() {
        for len in 0..40 {
            let left = vec![7; len];
            assert!(same_bytes(&left, &left.clone()));
            for at in 0..len {
                let mut right = left.clone();
                right[at] = 8;
                assert!(!same_bytes(&left, &right));
                assert!(!same_bytes(&left, &left[..at]));
            }
        }
    }
}
