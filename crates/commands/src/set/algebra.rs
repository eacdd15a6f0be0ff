//! Intersections, unions and differences.

use minium_collections::set::{self, Member};
use minium_collections::{Edit, Entry, Set, ValueType, View};
use smallvec::SmallVec;

use super::reply_with_members;
use crate::prelude::*;

type Operation = for<'a> fn(&mut [View<'a, Set>]) -> Vec<Member<'a>>;

const INTERSECTION: Operation = |sets| set::intersection(sets, usize::MAX);
const UNION: Operation = |sets| set::union(sets);
const DIFFERENCE: Operation = |sets| set::difference(sets);

/// Returns the members that all the sets have.
#[command(set, arity = -2, readonly, keys = read(1).to(-1), syntax = "key [key ...]")]
fn sinter(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show(txn, args, reply, INTERSECTION)
}

/// Returns the members that any of the sets has.
#[command(set, arity = -2, readonly, keys = read(1).to(-1), syntax = "key [key ...]")]
fn sunion(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show(txn, args, reply, UNION)
}

/// Returns the members that only the first set has.
#[command(set, arity = -2, readonly, keys = read(1).to(-1), syntax = "key [key ...]")]
fn sdiff(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show(txn, args, reply, DIFFERENCE)
}

/// Stores the members that all the sets have.
#[command(set, arity = -3, write, denyoom, keys = [overwrite(1), read(2).to(-1)],
    syntax = "destination key [key ...]")]
fn sinterstore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    store(txn, args, reply, INTERSECTION)
}

/// Stores the members that any of the sets has.
#[command(set, arity = -3, write, denyoom, keys = [overwrite(1), read(2).to(-1)],
    syntax = "destination key [key ...]")]
fn sunionstore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    store(txn, args, reply, UNION)
}

/// Stores the members that only the first set has.
#[command(set, arity = -3, write, denyoom, keys = [overwrite(1), read(2).to(-1)],
    syntax = "destination key [key ...]")]
fn sdiffstore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    store(txn, args, reply, DIFFERENCE)
}

/// Counts the members that all the sets have.
#[command(set, arity = -3, readonly, keys = read(1).counted(), syntax = "count key [key ...] [LIMIT limit]")]
fn sintercard(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let count = args.int_in(
        1..=i64::MAX,
        Error::Fixed("ERR numkeys should be greater than 0"),
    )?;
    let keys = args
        .keys(count as usize)
        .map_err(|_| Error::Fixed("ERR Number of keys can't be greater than number of args"))?;
    let mut limit = 0;
    while args.keyword("LIMIT") {
        limit = args.int_in(0..=i64::MAX, Error::Fixed("ERR LIMIT can't be negative"))? as usize;
    }
    args.finish()?;
    let limit = if limit == 0 { usize::MAX } else { limit };
    reply.count(set::intersection(&mut read_sets(txn, keys)?, limit).len());
    Ok(())
}

fn show(txn: &mut Txn, args: &mut Args, reply: &mut Reply, operation: Operation) -> Result {
    let members = operation(&mut read_sets(txn, args.rest_keys())?);
    reply.set(members.len());
    reply_with_members(reply, members);
    Ok(())
}

fn store(txn: &mut Txn, args: &mut Args, reply: &mut Reply, operation: Operation) -> Result {
    let key: Key = args.parse()?;
    let members = operation(&mut read_sets(txn, args.rest_keys())?);
    reply.count(members.len());
    if members.is_empty() {
        txn.delete(key);
    } else {
        let mut entry = Entry::new(key.tag(), &key, ValueType::Set);
        Edit::<Set>::of_new(&mut entry).assign(&members);
        txn.put(key, entry, Event::set(args.spec().name));
    }
    Ok(())
}

fn read_sets<'t, 'k>(
    txn: &'t mut Txn,
    keys: impl Iterator<Item = Key<'k>>,
) -> Result<Vec<View<'t, Set>>> {
    let sets = txn.read_all(&keys.collect::<SmallVec<_, 4>>())?;
    Ok(sets.into_iter().map(Option::unwrap_or_default).collect())
}
