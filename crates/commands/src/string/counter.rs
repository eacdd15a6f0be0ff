//! Strings as numbers.

use minium_collections::{Edit, Text};

use crate::extended_float::ExtendedFloat;
use crate::prelude::*;

/// Adds one to an integer, which starts at zero.
#[command(string, arity = 2, write, denyoom, fast, keys = update(1), syntax = "key")]
fn incr(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    add(txn, args.parse()?, 1, reply)
}

/// Subtracts one from an integer, which starts at zero.
#[command(string, arity = 2, write, denyoom, fast, keys = update(1), syntax = "key")]
fn decr(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    add(txn, args.parse()?, -1, reply)
}

/// Adds to an integer, which starts at zero.
#[command(string, arity = 3, write, denyoom, fast, keys = update(1), syntax = "key increment")]
fn incrby(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, increment) = args.parse()?;
    add(txn, key, increment, reply)
}

/// Subtracts from an integer, which starts at zero.
#[command(string, arity = 3, write, denyoom, fast, keys = update(1), syntax = "key decrement")]
fn decrby(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, decrement) = args.parse::<(Key, i64)>()?;
    let increment = decrement
        .checked_neg()
        .ok_or(Error::Fixed("ERR decrement would overflow"))?;
    add(txn, key, increment, reply)
}

#[inline]
fn add(txn: &mut Txn, key: Key, increment: i64, reply: &mut Reply) -> Result {
    let sum = txn.update(key, Event::string("incrby"), |text: &mut Edit<Text>| {
        let current = if text.is_new() {
            0
        } else {
            text.integer().ok_or(Error::NOT_INTEGER)?
        };
        let sum = current.checked_add(increment).ok_or(Error::OVERFLOW)?;
        text.set_integer(sum);
        Ok(sum)
    })?;
    reply.int(sum);
    Ok(())
}

/// Adds to a decimal number, which starts at zero.
#[command(string, arity = 3, write, denyoom, fast, keys = update(1), syntax = "key increment")]
fn incrbyfloat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key: Key = args.parse()?;
    let sum = txn.update(
        key,
        Event::string("incrbyfloat"),
        |text: &mut Edit<Text>| {
            let sum = current_float(text)?.checked_add(args.parse()?)?.to_text();
            text.set(sum.as_bytes());
            Ok(sum)
        },
    )?;
    txn.log(&[b"SET", &key, sum.as_bytes(), b"KEEPTTL"]);
    reply.bulk(sum);
    Ok(())
}

fn current_float(text: &Edit<Text>) -> Result<ExtendedFloat> {
    if text.is_new() {
        return Ok(ExtendedFloat::ZERO);
    }
    ExtendedFloat::parse(&text.text()).ok_or(Error::NOT_FLOAT)
}
