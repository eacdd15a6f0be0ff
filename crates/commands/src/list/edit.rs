//! Changing the inside of a list.

use minium_collections::{Edit, List};

use super::{check_room, parse_directed, parse_index};
use crate::prelude::*;
use crate::{Word, index_range};

/// Replaces the element at an index.
#[command(list, arity = 4, write, denyoom, keys = modify(1), syntax = "key index element")]
fn lset(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    txn.update_existing(
        args.parse()?,
        Event::list("lset"),
        |list: &mut Edit<List>| {
            let index = parse_index(args, list.view().len())?;
            list.set(
                index.ok_or(Error::Fixed("ERR index out of range"))?,
                args.parse()?,
            );
            Ok(())
        },
    )?
    .ok_or(Error::NO_SUCH_KEY)?;
    reply.ok();
    Ok(())
}

/// Adds an element next to the first occurrence of another.
#[command(list, arity = 5, write, denyoom, keys = insert(1), syntax = "key BEFORE|AFTER pivot element")]
fn linsert(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, side, pivot, element) = args.parse::<(Key, Word, &[u8], &[u8])>()?;
    let offset = match &*side {
        b"BEFORE" => 0,
        b"AFTER" => 1,
        _ => return Err(Error::SYNTAX),
    };
    let len = txn.update_existing(key, Event::list("linsert"), |list: &mut Edit<List>| {
        let Some(index) = list.view().iter().position(|found| found == pivot) else {
            return Ok(-1);
        };
        check_room(list, 1)?;
        list.insert(index + offset, element);
        Ok(list.view().len() as i64)
    })?;
    reply.int(len.unwrap_or(0));
    Ok(())
}

/// Removes occurrences of an element: from the head, from the tail if the count is negative, or
/// all of them if it is zero.
#[command(list, arity = 4, write, keys = delete(1), syntax = "key count element")]
fn lrem(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, (from, count), element) = (args.parse()?, parse_directed(args)?, args.parse()?);
    let limit = if count == 0 { usize::MAX } else { count };
    let removed = txn.update_existing(key, Event::list("lrem"), |list: &mut Edit<List>| {
        Ok(list.remove(element, from, limit))
    })?;
    reply.count(removed.unwrap_or(0));
    Ok(())
}

/// Keeps only the elements between two indexes, both included.
#[command(list, arity = 4, write, keys = delete(1), syntax = "key start stop")]
fn ltrim(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, start, stop) = args.parse()?;
    txn.update_existing(key, Event::list("ltrim"), |list: &mut Edit<List>| {
        list.trim(index_range::resolve(start, stop, list.view().len()));
        Ok(())
    })?;
    reply.ok();
    Ok(())
}
