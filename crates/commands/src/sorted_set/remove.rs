//! Removing members.

use minium_collections::{Edit, SortedSet};

use super::bounds::{Bounds, By};
use crate::prelude::*;

/// Removes members.
#[command(sorted_set, arity = -3, write, fast, keys = delete(1), member = 2,
          syntax = "key member [member ...]")]
fn zrem(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let removed = txn.update_existing(
        key,
        Event::sorted_set("zrem"),
        |set: &mut Edit<SortedSet>| {
            let members = args.rest();
            set.view().prefetch_members(members.clone());
            Ok(members.filter(|member| set.remove(member)).count())
        },
    )?;
    reply.count(removed.unwrap_or(0));
    Ok(())
}

/// Removes the members in a range of positions.
#[command(sorted_set, arity = 4, write, keys = delete(1), syntax = "key start stop")]
fn zremrangebyrank(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    remove_range(txn, args, reply, By::Rank)
}

/// Removes the members in a range of scores.
#[command(sorted_set, arity = 4, write, keys = delete(1), syntax = "key min max")]
fn zremrangebyscore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    remove_range(txn, args, reply, By::Score)
}

/// Removes the members in a range of names, where all scores are equal.
#[command(sorted_set, arity = 4, write, keys = delete(1), syntax = "key min max")]
fn zremrangebylex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    remove_range(txn, args, reply, By::Lex)
}

fn remove_range(txn: &mut Txn, args: &mut Args, reply: &mut Reply, by: By) -> Result {
    let key = args.parse()?;
    let bounds = Bounds::new(by, args.parse()?)?;
    let event = Event::sorted_set(args.spec().name);
    let removed = txn.update_existing(key, event, |set: &mut Edit<SortedSet>| {
        let ranks = bounds.ranks(set.view());
        set.remove_range(ranks.clone());
        Ok(ranks.len())
    })?;
    reply.count(removed.unwrap_or(0));
    Ok(())
}
