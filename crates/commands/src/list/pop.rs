//! Taking elements from the ends.

use minium_collections::list::End;
use minium_collections::{Edit, List};
use minium_text::NumberText;

use super::pop_event;
use crate::pop::{MultiPop, Sources};
use crate::prelude::*;

/// Removes and returns the first elements of a list.
#[command(list, arity = -2, write, fast, keys = take(1), syntax = "key [count]")]
fn lpop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    pop(txn, args, reply, End::Left)
}

/// Removes and returns the last elements of a list.
#[command(list, arity = -2, write, fast, keys = take(1), syntax = "key [count]")]
fn rpop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    pop(txn, args, reply, End::Right)
}

/// Removes and returns the first element of one of several lists, waiting for it if need be.
#[command(list, arity = -3, write, blocking, keys = take(1).to(-2), syntax = "key [key ...] timeout")]
fn blpop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    blocking_pop(txn, args, reply, End::Left)
}

/// Removes and returns the last element of one of several lists, waiting for it if need be.
#[command(list, arity = -3, write, blocking, keys = take(1).to(-2), syntax = "key [key ...] timeout")]
fn brpop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    blocking_pop(txn, args, reply, End::Right)
}

/// Removes and returns elements from the first of several lists that has any.
#[command(list, arity = -4, write, keys = take(1).counted(),
    syntax = "numkeys key [key ...] LEFT|RIGHT [COUNT count]")]
fn lmpop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    multi_pop(txn, args.parse()?, reply)
}

/// Removes and returns elements from one of several lists, waiting for them if need be.
#[command(list, arity = -5, write, blocking, keys = take(2).counted(),
    syntax = "timeout numkeys key [key ...] LEFT|RIGHT [COUNT count]")]
fn blmpop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let pop = MultiPop::parse_blocking(txn, args)?;
    multi_pop(txn, pop, reply)
}

#[inline]
fn pop(txn: &mut Txn, args: &mut Args, reply: &mut Reply, end: End) -> Result {
    if args.len() > 2 {
        return Err(args.wrong_arity());
    }
    let (key, count) = (args.parse()?, args.optional()?);
    match (pop_from(txn, key, end, count, reply)?, count) {
        (Some(_), _) => {}
        (None, None) => reply.null(),
        (None, Some(_)) => reply.null_array(),
    }
    Ok(())
}

fn blocking_pop(txn: &mut Txn, args: &mut Args, reply: &mut Reply, end: End) -> Result {
    if let Some(key) = Sources::parse_blocking(txn, args)?.choose::<List>(txn, reply)? {
        reply.array(2);
        reply.bulk(key);
        pop_from(txn, key, end, None, reply)?;
        txn.log(&[plain_pop(end), &key]);
    }
    Ok(())
}

fn multi_pop(txn: &mut Txn, pop: MultiPop<End>, reply: &mut Reply) -> Result {
    if let Some(key) = pop.sources.choose::<List>(txn, reply)? {
        reply.array(2);
        reply.bulk(key);
        let popped = pop_from(txn, key, pop.end, Some(pop.count), reply)?.unwrap_or(0);
        txn.log(&[plain_pop(pop.end), &key, &NumberText::int(popped)]);
    }
    Ok(())
}

/// Replies with one element, or with an array if there is a `count`, and returns how many went.
/// A list with nothing to pop gives `None`, and no reply.
#[inline]
fn pop_from(
    txn: &mut Txn,
    key: Key,
    end: End,
    count: Option<usize>,
    reply: &mut Reply,
) -> Result<Option<usize>> {
    let popped = txn.update_existing(key, pop_event(end), |list: &mut Edit<List>| {
        let view = list.view();
        if view.is_empty() {
            return Ok(None);
        }
        let popped = count.map_or(1, |count| count.min(view.len()));
        match count {
            None => reply.bulk_or_null(view.peek(end)),
            Some(_) => reply.bulks(view.iter_from(end).take(popped)),
        }
        list.discard(end, popped);
        Ok(Some(popped))
    })?;
    Ok(popped.flatten())
}

fn plain_pop(end: End) -> &'static [u8] {
    if end == End::Left { b"LPOP" } else { b"RPOP" }
}
