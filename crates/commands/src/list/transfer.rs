//! Moving an element from one list to another.

use minium_collections::list::End;
use minium_collections::{Edit, List, ValueType};
use minium_keyspace::{EmptyReply, Wait};
use smallvec::SmallVec;

use super::{check_room, pop_event, push_event};
use crate::pop::Patience;
use crate::prelude::*;

/// An element up to this long passes between the lists on the stack.
const STACK_BYTES: usize = 256;

/// Moves an element from one end of a list to one end of another, and returns it.
#[command(list, arity = 5, write, denyoom, keys = [take(1), insert(2)],
    syntax = "source destination LEFT|RIGHT LEFT|RIGHT")]
fn lmove(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    transfer(txn, args.parse()?, args.parse()?, Patience::None, reply)
}

/// Moves the last element of a list to the head of another, and returns it.
#[command(list, arity = 3, write, denyoom, keys = [take(1), insert(2)], syntax = "source destination")]
fn rpoplpush(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    transfer(
        txn,
        args.parse()?,
        (End::Right, End::Left),
        Patience::None,
        reply,
    )
}

/// Moves an element between lists and returns it, waiting for it if need be.
#[command(list, arity = 6, write, denyoom, blocking, moves, keys = [take(1), insert(2)],
    syntax = "source destination LEFT|RIGHT LEFT|RIGHT timeout")]
fn blmove(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (keys, ends, patience) = (args.parse()?, args.parse()?, Patience::parse(txn, args)?);
    transfer(txn, keys, ends, patience, reply)
}

/// Moves the last element of a list to the head of another and returns it, waiting if need be.
#[command(list, arity = 4, write, denyoom, blocking, moves, keys = [take(1), insert(2)],
    syntax = "source destination timeout")]
fn brpoplpush(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (keys, patience) = (args.parse()?, Patience::parse(txn, args)?);
    transfer(txn, keys, (End::Right, End::Left), patience, reply)
}

fn transfer(
    txn: &mut Txn,
    (source, destination): (Key, Key),
    (from, to): (End, End),
    patience: Patience,
    reply: &mut Reply,
) -> Result {
    let Some(element) = txn
        .peek_as::<List>(source)?
        .and_then(|list| list.peek(from))
    else {
        if let Patience::Until(deadline) = patience {
            let wait = txn.wait([source], ValueType::List, deadline);
            return Err(Wait {
                empty_reply: EmptyReply::NullString,
                ..wait
            }
            .into());
        }
        reply.null();
        return Ok(());
    };
    let element = SmallVec::<u8, STACK_BYTES>::from(element);

    // Pushing first means that an error loses nothing, and that a rotated list keeps its deadline.
    txn.update(destination, push_event(to), |list| {
        check_room(list, 1)?;
        Ok(list.push(to, &element))
    })?;
    txn.update_existing(
        source,
        pop_event(from).uncounted(),
        |list: &mut Edit<List>| {
            list.discard(from, 1);
            Ok(())
        },
    )?;
    if let Patience::Until(_) = patience {
        let [from, to] = [from, to].map(|end| end.name().as_bytes());
        txn.log(&[b"LMOVE", &source, &destination, from, to]);
    }
    reply.bulk(element);
    Ok(())
}
