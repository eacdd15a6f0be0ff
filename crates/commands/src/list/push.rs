//! Adding elements at the ends.

use minium_collections::list::End;
use minium_collections::{Edit, List};

use super::{check_room, push_event};
use crate::prelude::*;

/// Adds elements at the head of a list.
#[command(list, arity = -3, write, denyoom, fast, keys = insert(1), syntax = "key element [element ...]")]
fn lpush(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    push(txn, args, reply, End::Left)
}

/// Adds elements at the tail of a list.
#[command(list, arity = -3, write, denyoom, fast, keys = insert(1), syntax = "key element [element ...]")]
fn rpush(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    push(txn, args, reply, End::Right)
}

/// Adds elements at the head of a list, if it exists.
#[command(list, arity = -3, write, denyoom, fast, keys = insert(1), syntax = "key element [element ...]")]
fn lpushx(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    push_existing(txn, args, reply, End::Left)
}

/// Adds elements at the tail of a list, if it exists.
#[command(list, arity = -3, write, denyoom, fast, keys = insert(1), syntax = "key element [element ...]")]
fn rpushx(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    push_existing(txn, args, reply, End::Right)
}

#[inline]
fn push(txn: &mut Txn, args: &mut Args, reply: &mut Reply, end: End) -> Result {
    let len = txn.update(args.parse()?, push_event(end), |list| {
        push_rest(list, args, end)
    })?;
    reply.count(len);
    Ok(())
}

fn push_existing(txn: &mut Txn, args: &mut Args, reply: &mut Reply, end: End) -> Result {
    let len = txn.update_existing(args.parse()?, push_event(end), |list| {
        push_rest(list, args, end)
    })?;
    reply.count(len.unwrap_or(0));
    Ok(())
}

/// Returns the new length.
#[inline]
fn push_rest(list: &mut Edit<List>, args: &mut Args, end: End) -> Result<usize> {
    check_room(list, args.len())?;
    Ok(args.rest().fold(0, |_, element| list.push(end, element)))
}
