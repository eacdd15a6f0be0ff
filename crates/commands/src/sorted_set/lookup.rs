//! Scores, ranks and counts.

use super::bounds::{Bounds, By};
use super::{read, reply_with_score};
use crate::prelude::*;

/// Returns the number of members.
#[command(sorted_set, arity = 2, readonly, fast, keys = inspect(1), syntax = "key")]
fn zcard(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(read(txn, args.parse()?)?.len());
    Ok(())
}

/// Returns a member's score.
#[command(sorted_set, arity = 3, readonly, fast, keys = read(1), member = 2, syntax = "key member")]
fn zscore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, member) = args.parse()?;
    reply_with_score(reply, read(txn, key)?.score(member));
    Ok(())
}

/// Returns the scores of several members.
#[command(sorted_set, arity = -3, readonly, fast, keys = read(1), member = 2,
          syntax = "key member [member ...]")]
fn zmscore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let set = read(txn, args.parse()?)?;
    let members = args.rest();
    set.prefetch_members(members.clone());
    reply.array(members.len());
    for member in members {
        reply_with_score(reply, set.score(member));
    }
    Ok(())
}

/// Returns a member's position, counting from the lowest score.
#[command(sorted_set, arity = -3, readonly, fast, keys = read(1), member = 2,
          syntax = "key member [WITHSCORE]")]
fn zrank(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    rank(txn, args, reply, |rank, _| rank)
}

/// Returns a member's position, counting from the highest score.
#[command(sorted_set, arity = -3, readonly, fast, keys = read(1), member = 2,
          syntax = "key member [WITHSCORE]")]
fn zrevrank(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    rank(txn, args, reply, |rank, len| len - 1 - rank)
}

/// Counts the members in a range of scores.
#[command(sorted_set, arity = 4, readonly, fast, keys = read(1), syntax = "key min max")]
fn zcount(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    count(txn, args, reply, By::Score)
}

/// Counts the members in a range of names, where all scores are equal.
#[command(sorted_set, arity = 4, readonly, fast, keys = read(1), syntax = "key min max")]
fn zlexcount(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    count(txn, args, reply, By::Lex)
}

#[inline]
fn rank(
    txn: &mut Txn,
    args: &mut Args,
    reply: &mut Reply,
    position: fn(usize, usize) -> usize,
) -> Result {
    let (key, member) = args.parse()?;
    if args.len() > 1 {
        return Err(args.wrong_arity());
    }
    let with_score = args.keyword("WITHSCORE");
    args.finish()?;

    let set = read(txn, key)?;
    match set.rank(member) {
        Some((rank, score)) if with_score => {
            reply.array(2);
            reply.count(position(rank, set.len()));
            reply.double(score);
        }
        Some((rank, _)) => reply.count(position(rank, set.len())),
        None if with_score => reply.null_array(),
        None => reply.null(),
    }
    Ok(())
}

fn count(txn: &mut Txn, args: &mut Args, reply: &mut Reply, by: By) -> Result {
    let key = args.parse()?;
    let bounds = Bounds::new(by, args.parse()?)?;
    reply.count(bounds.ranks(read(txn, key)?).len());
    Ok(())
}
