//! An integer of any width at any bit offset.

use minium_text::parse_int;

/// A field of 64 bits that starts in the middle of a byte touches nine.
const WINDOW_BYTES: usize = size_of::<u128>();

/// What becomes of a value that does not fit its field.
#[derive(Clone, Copy)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy)]
pub struct Field {
    signed: bool,
    pub bits: u32,
    pub offset: u64,
}

impl Field {
    /// A field at offset 0, from a type such as `i16` or `u8`. Its values must fit a reply.
    pub fn of_type(name: &[u8]) -> Option<Self> {
        let (signed, bits) = match (name.first()?, parse_int(&name[1..])?) {
            (b'i', bits @ 1..=64) => (true, bits as u32),
            (b'u', bits @ 1..=63) => (false, bits as u32),
            _ => return None,
        };
        Some(Self {
            signed,
            bits,
            offset: 0,
        })
    }

    /// How long a string must be to hold the field.
    pub fn end_byte(self) -> usize {
        (self.offset + u64::from(self.bits)).div_ceil(8) as usize
    }

    /// Bits past the end are zero.
    pub fn read(self, bytes: &[u8]) -> i64 {
        self.wrap((self.window(bytes) >> self.shift()) as i128)
    }

    pub fn write(self, bytes: &mut [u8], value: i64) {
        let mask = ((1 << self.bits) - 1) << self.shift();
        let window = self.window(bytes) & !mask | (value as u128) << self.shift() & mask;
        let touched = &mut bytes[self.start_byte()..self.end_byte()];
        touched.copy_from_slice(&window.to_be_bytes()[..touched.len()]);
    }

    /// What `SET` stores.
    pub fn assigned(self, value: i64, overflow: Overflow) -> Option<i64> {
        // Both peers take a value for too large once it is 2^63 or more below the maximum, and
        // any negative value for an unsigned field.
        let too_large = match self.signed {
            true => self.bits < 64 && self.max().checked_sub(value).is_none(),
            false => value < 0,
        };
        self.fit(i128::from(value) + (i128::from(too_large) << 64), overflow)
    }

    /// What `INCRBY` stores.
    pub fn incremented(self, old: i64, increment: i64, overflow: Overflow) -> Option<i64> {
        self.fit(i128::from(old) + i128::from(increment), overflow)
    }

    fn fit(self, value: i128, overflow: Overflow) -> Option<i64> {
        let min = if self.signed { !self.max() } else { 0 };
        let nearest = value.clamp(min.into(), self.max().into());
        match overflow {
            Overflow::Wrap => Some(self.wrap(value)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == value).then_some(value as i64),
        }
    }

    fn max(self) -> i64 {
        i64::MAX >> (63 + u32::from(self.signed) - self.bits)
    }

    /// Keeps the low bits of `value`.
    fn wrap(self, value: i128) -> i64 {
        let unused = i64::BITS - self.bits;
        if self.signed {
            (value as i64) << unused >> unused
        } else {
            value as i64 & self.max()
        }
    }

    fn start_byte(self) -> usize {
        (self.offset / 8) as usize
    }

    /// The bytes that the field touches, at the top of a number.
    fn window(self, bytes: &[u8]) -> u128 {
        let end = self.end_byte().min(bytes.len());
        let touched = bytes.get(self.start_byte()..end).unwrap_or_default();
        let mut window = [0; WINDOW_BYTES];
        window[..touched.len()].copy_from_slice(touched);
        u128::from_be_bytes(window)
    }

    /// How many bits of the window lie below the field.
    fn shift(self) -> u32 {
        u128::BITS - (self.offset % 8) as u32 - self.bits
    }
}
