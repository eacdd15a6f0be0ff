//! A command's name as a few numbers, so that finding it takes no loop over its letters.

const WORD_BYTES: usize = size_of::<u64>();

/// The length of a name, and both its ends in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outline {
    len: usize,
    head: u64,
    tail: u64,
}

impl Outline {
    #[inline(always)]
    pub(crate) fn of(name: &[u8]) -> Self {
        let len = name.len();
        let (head, tail) = match len {
            0 => (0, 0),
            1 => (name[0].into(), 0),
            2..4 => (word::<2>(name) | word::<2>(&name[len - 2..]) << 32, 0),
            4..8 => (word::<4>(name) | word::<4>(&name[len - 4..]) << 32, 0),
            _ => (word::<8>(name), lower_case(word::<8>(&name[len - 8..]))),
        };
        let head = lower_case(head);
        Self { len, head, tail }
    }

    /// Whether the ends cover the name, so that equal outlines mean equal names.
    #[inline]
    pub(crate) fn is_whole(self) -> bool {
        self.len <= 2 * WORD_BYTES
    }

    /// `slots` is a power of two.
    #[inline]
    pub(crate) fn home_slot(self, slots: usize) -> usize {
        let mixed = (self.head ^ self.tail.rotate_left(3)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mixed >> (u64::BITS - slots.ilog2())) as usize
    }
}

#[inline(always)]
fn word<const N: usize>(bytes: &[u8]) -> u64 {
    let mut word = [0; WORD_BYTES];
    word[..N].copy_from_slice(&bytes[..N]);
    u64::from_le_bytes(word)
}

/// Changes eight letters at once.
#[inline(always)]
fn lower_case(word: u64) -> u64 {
    let each = |byte: u8| u64::from_le_bytes([byte; WORD_BYTES]);
    let at_least = |letter: u8| (word & each(0x7F)) + each(0x80 - letter);
    let capitals = at_least(b'A') & !at_least(b'Z' + 1) & !word & each(0x80);
    word | capitals >> 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outlines_are_equal_just_when_names_are_but_for_case() {
        for len in 1..=2 * WORD_BYTES {
            for (place, byte) in (0..len).flat_map(|place| (0..=255).map(move |b| (place, b))) {
                let with =
                    |byte| [&[b'q'; 16][..place], &[byte], &[b'Z'; 16][place + 1..len]].concat();
                let (name, twin) = (with(byte), with(byte ^ 0x20));
                let are_equal = Outline::of(&name) == Outline::of(&twin);
                assert_eq!(are_equal, name.eq_ignore_ascii_case(&twin), "{name:?}");
            }
        }
    }
}
