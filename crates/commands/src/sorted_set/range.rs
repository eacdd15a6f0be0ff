//! `ZRANGE`, and the older commands that are `ZRANGE` with some options fixed.

use minium_collections::sorted_set::Iter;
use minium_collections::{SortedSet, View};

use super::bounds::{Bounds, By};
use super::{Destination, read, reply_with_members};
use crate::prelude::*;

/// Returns the members in a range of positions, scores or names.
#[command(sorted_set, arity = -4, readonly, keys = read(1),
          syntax = "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]")]
fn zrange(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    range(txn, args, reply, Form::Open)
}

/// Returns the members in a range of positions, from the highest score.
#[command(sorted_set, arity = -4, readonly, keys = read(1), syntax = "key start stop [WITHSCORES]")]
fn zrevrange(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    range(txn, args, reply, Form::Descending(By::Rank))
}

/// Returns the members in a range of scores.
#[command(sorted_set, arity = -4, readonly, keys = read(1),
          syntax = "key min max [WITHSCORES] [LIMIT offset count]")]
fn zrangebyscore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    range(txn, args, reply, Form::Ascending(By::Score))
}

/// Returns the members in a range of scores, from the highest.
#[command(sorted_set, arity = -4, readonly, keys = read(1),
          syntax = "key max min [WITHSCORES] [LIMIT offset count]")]
fn zrevrangebyscore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    range(txn, args, reply, Form::Descending(By::Score))
}

/// Returns the members in a range of names, where all scores are equal.
#[command(sorted_set, arity = -4, readonly, keys = read(1),
          syntax = "key min max [LIMIT offset count]")]
fn zrangebylex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    range(txn, args, reply, Form::Ascending(By::Lex))
}

/// Returns the members in a range of names, last first, where all scores are equal.
#[command(sorted_set, arity = -4, readonly, keys = read(1),
          syntax = "key max min [LIMIT offset count]")]
fn zrevrangebylex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    range(txn, args, reply, Form::Descending(By::Lex))
}

/// Stores the members in a range of positions, scores or names.
#[command(sorted_set, arity = -5, write, denyoom, keys = [overwrite(1), read(2)],
          syntax = "destination source start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count]")]
fn zrangestore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (destination, source) = args.parse()?;
    let query = Query::parse(args, Form::Store)?;
    let members = query.members(read(txn, source)?);
    Destination::new(destination, members).store(txn, "zrangestore", reply);
    Ok(())
}

fn range(txn: &mut Txn, args: &mut Args, reply: &mut Reply, form: Form) -> Result {
    let key = args.parse()?;
    let query = Query::parse(args, form)?;
    let members = query.members(read(txn, key)?);
    if query.descending {
        reply_with_members(reply, members.rev(), query.with_scores);
    } else {
        reply_with_members(reply, members, query.with_scores);
    }
    Ok(())
}

/// What a command's name settles, and so what its options may not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Open,
    Store,
    Ascending(By),
    Descending(By),
}

struct Query<'a> {
    bounds: Bounds<'a>,
    descending: bool,
    with_scores: bool,
    offset: usize,
    count: usize,
}

impl<'a> Query<'a> {
    #[inline]
    fn parse(args: &mut Args<'a>, form: Form) -> Result<Self> {
        let (first, second) = args.parse()?;
        let (mut by, mut descending) = match form {
            Form::Open | Form::Store => (None, None),
            Form::Ascending(by) => (Some(by), Some(false)),
            Form::Descending(by) => (Some(by), Some(true)),
        };
        let (mut with_scores, mut offset, mut count) = (false, 0i64, -1i64);
        while let Some(option) = args.option() {
            match &*option {
                b"WITHSCORES" if form != Form::Store => with_scores = true,
                b"LIMIT" if args.len() >= 2 => (offset, count) = args.parse()?,
                b"REV" if descending.is_none() => descending = Some(true),
                b"BYSCORE" if by.is_none() => by = Some(By::Score),
                b"BYLEX" if by.is_none() => by = Some(By::Lex),
                _ => return Err(Error::SYNTAX),
            }
        }

        let (by, descending) = (by.unwrap_or(By::Rank), descending.unwrap_or(false));
        if by == By::Rank && count != -1 {
            return Err(Error::Fixed(
                "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
            ));
        }
        if by == By::Lex && with_scores {
            return Err(Error::Fixed(
                "ERR syntax error, WITHSCORES not supported in combination with BYLEX",
            ));
        }

        let bounds = Bounds::new(
            by,
            if descending {
                (second, first)
            } else {
                (first, second)
            },
        )?;
        let (bounds, offset) = match bounds {
            // Position n from the end is position -1 - n, which is !n, from the start.
            Bounds::Ranks(stop, start) if descending => (Bounds::Ranks(!stop, !start), 0),
            Bounds::Ranks(..) => (bounds, 0),
            Bounds::Between(..) => (bounds, offset),
        };
        Ok(Self {
            bounds,
            descending,
            with_scores,
            // A negative offset skips everything, and a negative count takes everything.
            offset: usize::try_from(offset).unwrap_or(usize::MAX),
            count: usize::try_from(count).unwrap_or(usize::MAX),
        })
    }

    /// The chosen members, in ascending order.
    #[inline]
    fn members<'s>(&self, set: View<'s, SortedSet>) -> Iter<'s> {
        let ranks = self.bounds.ranks(set);
        let skipped = self.offset.min(ranks.len());
        let len = self.count.min(ranks.len() - skipped);
        let start = if self.descending {
            ranks.end - skipped - len
        } else {
            ranks.start + skipped
        };
        set.range(start..start + len)
    }
}
