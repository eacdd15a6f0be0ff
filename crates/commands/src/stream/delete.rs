//! Deleting entries by id.

use minium_collections::Stream;
use minium_collections::stream::{References, StreamId};

use super::id::{Counted, take_counted};
use super::trim::accept_references;
use super::{peek_stream, update_stream};
use crate::prelude::*;

const DELETE_EVENT: Event = Event::stream("xdel");

/// What became of one id.
#[derive(Clone, Copy)]
enum Outcome {
    NotFound = -1,
    Deleted = 1,
    StillReferenced = 2,
}

/// Deletes entries from a stream.
#[command(stream, arity = -3, write, fast, keys = delete(1), syntax = "key id [id ...]")]
fn xdel(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let deleted = update_stream(txn, args.parse()?, DELETE_EVENT, |stream, changed| {
        let deleted = args
            .repeated(args.len(), 1)?
            .filter(|&id| stream.delete(id))
            .count();
        *changed = deleted > 0;
        Ok(deleted)
    })?;
    reply.count(deleted.unwrap_or(0));
    Ok(())
}

/// Deletes entries from a stream, with a choice of what happens where they are pending.
#[command(stream, arity = -5, write, fast, keys = delete(1),
    syntax = "key [KEEPREF|DELREF|ACKED] IDS numids id [id ...]")]
fn xdelex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    delete_each(txn, key, None, args, reply)
}

/// Acknowledges entries in a group, and deletes them from the stream.
#[command(stream, arity = -6, write, fast, keys = modify(1).and(crate::KeyAccess::DELETE),
    syntax = "key group [KEEPREF|DELREF|ACKED] IDS numids id [id ...]")]
fn xackdel(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, group) = args.parse()?;
    delete_each(txn, key, Some(group), args, reply)
}

/// With a `group`, only the entries that are pending in it are acknowledged and deleted.
fn delete_each(
    txn: &mut Txn,
    key: Key,
    group: Option<&[u8]>,
    args: &mut Args,
    reply: &mut Reply,
) -> Result {
    let has_group = |stream: &Stream| group.is_none_or(|name| stream.group(name).is_some());
    let exists = peek_stream(txn, key)?.is_some_and(has_group);
    let (references, ids) = parse_options(args)?;
    if !exists {
        reply.array(ids.count);
        (0..ids.count).for_each(|_| reply.int(Outcome::NotFound as i64));
        return Ok(());
    }

    let ids = ids.parse()?;
    reply.array(ids.len());
    let deleted_any = update_stream(txn, key, Event::UNNAMED, |stream, changed| {
        let old_len = stream.len();
        for id in ids {
            let outcome = match group.and_then(|name| stream.group_mut(name)) {
                None => delete_one(stream, id, references, changed),
                Some(group) => match group.acknowledge(id) {
                    false => Outcome::NotFound,
                    true => {
                        *changed = true;
                        match delete_one(stream, id, references, changed) {
                            Outcome::NotFound => Outcome::Deleted,
                            outcome => outcome,
                        }
                    }
                },
            };
            reply.int(outcome as i64);
        }
        Ok(stream.len() < old_len)
    })?;
    if deleted_any == Some(true) {
        txn.notify(key, DELETE_EVENT);
    }
    Ok(())
}

fn delete_one(
    stream: &mut Stream,
    id: StreamId,
    references: References,
    changed: &mut bool,
) -> Outcome {
    match references {
        References::Respect if stream.is_referenced(id) => return Outcome::StillReferenced,
        References::Delete => *changed |= stream.forget_references(id),
        _ => {}
    }
    if !stream.delete(id) {
        return Outcome::NotFound;
    }
    *changed = true;
    Outcome::Deleted
}

fn parse_options<'a>(args: &mut Args<'a>) -> Result<(References, Counted<'a>)> {
    let (mut references, mut ids) = (None, None);
    while let Some(option) = args.option() {
        if &*option == b"IDS" {
            ids = Some(take_counted(
                args,
                "ERR Number of IDs must be a positive integer",
                "ERR The `numids` parameter must match the number of arguments",
            )?);
        } else if !accept_references(&mut references, &option) {
            return Err(Error::SYNTAX);
        }
    }
    Ok((references.unwrap_or_default(), ids.ok_or(Error::SYNTAX)?))
}
