//! Fields as numbers. A field keeps its deadline when it is added to.

use minium_collections::{Edit, Hash};
use minium_text::{NumberText, parse_int};

use crate::extended_float::ExtendedFloat;
use crate::prelude::*;

/// Adds to an integer field, which starts at zero.
#[command(hash, arity = 4, write, denyoom, fast, keys = update(1), member = 2,
    syntax = "key field increment")]
fn hincrby(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name, increment) = args.parse()?;
    let sum = txn.update(key, Event::hash("hincrby"), |hash: &mut Edit<Hash>| {
        let current = hash.view().get(name).map_or(Some(0), parse_int);
        let current = current.ok_or(Error::Fixed("ERR hash value is not an integer"))?;
        let sum = current.checked_add(increment).ok_or(Error::OVERFLOW)?;
        hash.insert_keeping_deadline(name, &NumberText::int(sum));
        Ok(sum)
    })?;
    reply.int(sum);
    Ok(())
}

/// Adds to a decimal field, which starts at zero.
#[command(hash, arity = 4, write, denyoom, fast, keys = update(1), member = 2,
    syntax = "key field increment")]
fn hincrbyfloat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name, increment) = args.parse::<(Key, &[u8], ExtendedFloat)>()?;
    if !increment.is_finite() {
        return Err(Error::Fixed("ERR value is NaN or Infinity"));
    }
    let event = Event::hash("hincrbyfloat");
    let (sum, deadline) = txn.update(key, event, |hash: &mut Edit<Hash>| {
        let current = hash
            .view()
            .get(name)
            .map_or(Some(ExtendedFloat::ZERO), ExtendedFloat::parse);
        let current = current.ok_or(Error::Fixed("ERR hash value is not a float"))?;
        let sum = current.checked_add(increment)?.to_text();
        hash.insert_keeping_deadline(name, sum.as_bytes());
        Ok((sum, hash.view().member_deadline(name)))
    })?;
    let field = [name, sum.as_bytes()];
    match deadline {
        Some(_) => txn.log_with(&[b"HSETEX", &key, b"KEEPTTL", b"FIELDS", b"1"], field),
        None => txn.log_with(&[b"HSET", &key], field),
    }
    reply.bulk(sum);
    Ok(())
}
