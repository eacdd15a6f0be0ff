//! Strings as rows of bits.

mod bitfield;
mod bits;
mod combine;
mod field;
mod search;
mod single;

use minium_text::parse_int;

use crate::prelude::*;

const SETBIT: Event = Event::string("setbit");

/// Reads the offset of a bit in the longest string allowed, given in steps of `step_bits`.
#[inline]
fn parse_offset(txn: &Txn, text: &[u8], step_bits: u32) -> Result<u64> {
    parse_int(text)
        .and_then(|steps| u64::try_from(steps).ok()?.checked_mul(step_bits.into()))
        .filter(|offset| offset / 8 < txn.policy.max_string_bytes as u64)
        .ok_or(Error::Fixed(
            "ERR bit offset is not an integer or out of range",
        ))
}
