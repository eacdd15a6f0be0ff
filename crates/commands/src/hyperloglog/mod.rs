//! HyperLogLogs: strings that estimate how many distinct elements they have seen.

mod debug;
mod dense;
mod registers;
mod sketch;
mod sparse;

use minium_collections::{Edit, Entry, Text};

use self::registers::{REGISTER_COUNT, Registers, estimate, observe, raised};
use self::sketch::{Corrupt, Draft, Sketch};
use crate::prelude::*;

const PFADD: Event = Event::string("pfadd");

impl From<Corrupt> for Error {
    fn from(_: Corrupt) -> Self {
        Self::Fixed("INVALIDOBJ Corrupted HLL object detected")
    }
}

#[inline]
fn parse(text: &[u8]) -> Result<Sketch<'_>> {
    Sketch::parse(text).ok_or(Error::Fixed(
        "WRONGTYPE Key is not a valid HyperLogLog string value.",
    ))
}

/// Adds elements, and returns whether the estimate may have changed.
#[command(hyperloglog, arity = -2, write, denyoom, fast, keys = insert(1),
    syntax = "key [element ...]")]
fn pfadd(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let observations = args.rest().map(observe);
    let max_sparse_bytes = txn.policy.max_sparse_hyperloglog_bytes;
    let changed = txn.update_existing(key, PFADD, |text| {
        add(text, observations.clone(), max_sparse_bytes)?;
        Ok(text.changed())
    })?;
    if changed.is_none() {
        let mut draft = Draft::empty();
        draft.raise_all(observations, max_sparse_bytes)?;
        store(txn, key, &draft)?;
    }
    reply.flag(changed.unwrap_or(true));
    Ok(())
}

#[inline]
fn add(
    text: &mut Edit<Text>,
    mut observations: impl Iterator<Item = (usize, u8)>,
    max_sparse_bytes: usize,
) -> Result {
    // Most elements raise no register, and then nothing is written or copied.
    let value = text.text();
    let sketch = parse(&value)?;
    let first = loop {
        match observations.next() {
            Some((index, rank)) if rank > sketch.register(index)? => break (index, rank),
            Some(_) => {}
            None => return Ok(()),
        }
    };

    let observations = std::iter::once(first).chain(observations);
    if sketch.is_dense() {
        let value = text.padded_mut(0);
        observations.for_each(|observation| sketch::raise_dense(value, observation));
    } else {
        let mut draft = Draft::copy_of(sketch);
        draft.raise_all(observations, max_sparse_bytes)?;
        text.set(draft.bytes());
    }
    Ok(())
}

/// Estimates the number of distinct elements in one HyperLogLog, or in the union of several.
#[command(hyperloglog, arity = -2, readonly, may_replicate, keys = read(1).to(-1),
    syntax = "key [key ...]")]
fn pfcount(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let count = if args.len() == 1 {
        count_one(txn, args.parse()?)?
    } else {
        let mut registers = [0; REGISTER_COUNT];
        merge_all(txn, args.rest_keys(), &mut registers)?;
        estimate(&registers)
    };
    reply.int(count as i64);
    Ok(())
}

/// The count is kept in the string until the next change.
fn count_one(txn: &mut Txn, key: Key) -> Result<u64> {
    let Some(text) = txn.text(key)? else {
        return Ok(0);
    };
    let sketch = parse(&text)?;
    if let Some(count) = sketch.cached_count() {
        return Ok(count);
    }
    let count = estimate(&sketch.registers()?);
    if txn.may_change_on_read() {
        txn.update(key, Event::UNNAMED, |text: &mut Edit<Text>| {
            sketch::cache_count(text.padded_mut(0), count);
            Ok(())
        })?;
    }
    Ok(count)
}

/// Adds all that other HyperLogLogs have seen to the first.
#[command(hyperloglog, arity = -2, write, denyoom,
    keys = [insert(1).and(crate::KeyAccess::ACCESS), read(2).to(-1)],
    syntax = "destkey [sourcekey ...]")]
fn pfmerge(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let destination = args.clone().parse()?;
    let mut registers = [0; REGISTER_COUNT];
    let any_is_dense = merge_all(txn, args.rest_keys(), &mut registers)?;
    let mut draft = match txn.peek(destination).and_then(Entry::text) {
        Some(text) => Draft::copy_of(parse(&text)?),
        None => Draft::empty(),
    };
    if any_is_dense {
        draft.set_dense(&registers);
        draft.forget_count();
    } else {
        let known = draft.sketch().registers()?;
        let max_sparse_bytes = txn.policy.max_sparse_hyperloglog_bytes;
        draft.raise_all(raised(&registers, &known), max_sparse_bytes)?;
    }
    store(txn, destination, &draft)?;
    reply.ok();
    Ok(())
}

/// Raises each register to its highest rank among the keys. True if any of them is dense.
fn merge_all<'a>(
    txn: &mut Txn,
    keys: impl Iterator<Item = Key<'a>>,
    registers: &mut Registers,
) -> Result<bool> {
    let mut any_is_dense = false;
    for key in keys {
        if let Some(text) = txn.text(key)? {
            let sketch = parse(&text)?;
            sketch.merge_into(registers)?;
            any_is_dense |= sketch.is_dense();
        }
    }
    Ok(any_is_dense)
}

fn store(txn: &mut Txn, key: Key, draft: &Draft) -> Result {
    txn.update(key, PFADD, |text: &mut Edit<Text>| {
        text.set(draft.bytes());
        Ok(())
    })
}
