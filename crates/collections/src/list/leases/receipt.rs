//! The name of one delivery.

use crate::UnixMillis;

const HALF_DIGITS: usize = 16;
/// A serial number starts from the time, with this many bits left for one millisecond's leases.
const SEQUENCE_BITS: u32 = 16;

/// Names one delivery of one element.
///
/// No counter survives the deletion of its key, and no clock is sure to rise across a failover.
/// So besides its place in time, a receipt has 64 random bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Receipt {
    /// Orders the deliveries of a list.
    pub serial: u64,
    pub nonce: u64,
}

impl Receipt {
    /// Leaves room to count on from any receipt that was read.
    const MAX_SERIAL: u64 = u64::MAX / 2;

    /// The first receipt for leases that are taken `now`, after `latest`.
    #[inline]
    pub(super) fn after(latest: Option<Self>, now: UnixMillis, nonce: u64) -> Self {
        let next = latest.map_or(0, |latest| latest.serial + 1);
        let serial = next.max((now as u64) << SEQUENCE_BITS) & Self::MAX_SERIAL;
        Self { serial, nonce }
    }

    /// The receipt of the next element of the same take.
    #[inline]
    pub(super) fn next(self) -> Self {
        Self {
            serial: (self.serial + 1) & Self::MAX_SERIAL,
            nonce: self.nonce,
        }
    }

    /// Lower-case hexadecimal digits, which no client rounds as it might a number.
    #[inline]
    pub fn text(self) -> [u8; 2 * HALF_DIGITS] {
        let mut text = [0; 2 * HALF_DIGITS];
        let bits = u128::from(self.serial) << u64::BITS | u128::from(self.nonce);
        for (digits, byte) in text.as_chunks_mut().0.iter_mut().zip(bits.to_be_bytes()) {
            *digits = [byte >> 4, byte & 15].map(|half| DIGITS[usize::from(half)]);
        }
        text
    }

    /// `None` unless [`Self::text`] could have written this.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (serial, nonce) = text.split_at_checked(HALF_DIGITS)?;
        Some(Self {
            serial: parse_half(serial).filter(|&serial| serial <= Self::MAX_SERIAL)?,
            nonce: parse_half(nonce)?,
        })
    }
}

const DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Random digits would defeat the branch predictor, so they are looked up.
const VALUES: [u8; 256] = {
    let (mut values, mut value) = ([u8::MAX; 256], 0);
    while value < DIGITS.len() {
        values[DIGITS[value] as usize] = value as u8;
        value += 1;
    }
    values
};

#[inline]
fn parse_half(digits: &[u8]) -> Option<u64> {
    let digits: [u8; HALF_DIGITS] = digits.try_into().ok()?;
    let (mut number, mut seen) = (0, 0);
    for value in digits.map(|digit| VALUES[usize::from(digit)]) {
        number = number << 4 | u64::from(value);
        seen |= value;
    }
    (seen < 16).then_some(number)
}
