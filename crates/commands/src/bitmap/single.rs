//! One bit at a time.

use minium_collections::{Edit, Text};

use super::{SETBIT, bits, parse_offset};
use crate::prelude::*;

/// Returns one bit of a string. Bits past the end are zero.
#[command(bitmap, arity = 3, readonly, fast, keys = read(1), syntax = "key offset")]
fn getbit(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let offset = parse_offset(txn, args.parse()?, 1)?;
    reply.flag(txn.text(key)?.is_some_and(|text| bits::get(&text, offset)));
    Ok(())
}

/// Sets or clears one bit, growing the string if needed, and returns what the bit was.
#[command(bitmap, arity = 4, write, denyoom, keys = update(1), syntax = "key offset value")]
fn setbit(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let offset = parse_offset(txn, args.parse()?, 1)?;
    let not_a_bit = Error::Fixed("ERR bit is not an integer or out of range");
    let new = args.int_in(0..=1, not_a_bit)? == 1;

    let old = txn.update(key, SETBIT, |text: &mut Edit<Text>| {
        let at = (offset / 8) as usize;
        let byte = text.text().get(at).copied();
        let old = byte.is_some_and(|byte| byte & bits::mask(offset) != 0);
        if old != new {
            text.padded_mut(at + 1)[at] ^= bits::mask(offset);
        } else if byte.is_none() {
            text.padded_mut(at + 1);
        }
        Ok(old)
    })?;
    reply.flag(old);
    Ok(())
}
