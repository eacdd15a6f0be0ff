//! Adding members and changing scores.

use minium_collections::sorted_set::{Outcome, Scored};
use minium_collections::{Edit, SortedSet};

use super::reply_with_score;
use crate::prelude::*;

/// The options that say which members `ZADD` and `GEOADD` may touch, and which they count.
#[derive(Clone, Copy, Default)]
pub(crate) struct Conditions {
    pub(crate) only_new: bool,
    pub(crate) only_existing: bool,
    only_greater: bool,
    only_less: bool,
    counts_changes: bool,
}

impl Conditions {
    /// Consumes the next argument if it is `NX`, `XX` or `CH`.
    #[inline]
    pub(crate) fn parse_one(&mut self, args: &mut Args) -> bool {
        flag(args, "NX", &mut self.only_new)
            || flag(args, "XX", &mut self.only_existing)
            || flag(args, "CH", &mut self.counts_changes)
    }

    #[inline]
    fn check(self) -> Result {
        if self.only_new && self.only_existing {
            return Err(Error::Fixed(
                "ERR XX and NX options at the same time are not compatible",
            ));
        }
        if u8::from(self.only_new) + u8::from(self.only_greater) + u8::from(self.only_less) > 1 {
            return Err(Error::Fixed(
                "ERR GT, LT, and/or NX options at the same time are not compatible",
            ));
        }
        Ok(())
    }

    #[inline]
    fn allow(self, old: Option<f64>, new: f64) -> bool {
        let Some(old) = old else {
            return !self.only_existing;
        };
        !(self.only_new || (self.only_greater && new <= old) || (self.only_less && new >= old))
    }
}

#[inline]
fn flag(args: &mut Args, keyword: &str, flag: &mut bool) -> bool {
    let found = args.keyword(keyword);
    *flag |= found;
    found
}

/// Adds members, or changes their scores.
#[command(sorted_set, arity = -4, write, denyoom, fast, keys = modify(1), member = 3,
          syntax = "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]")]
fn zadd(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let (mut conditions, mut increments) = (Conditions::default(), false);
    while conditions.parse_one(args)
        || flag(args, "GT", &mut conditions.only_greater)
        || flag(args, "LT", &mut conditions.only_less)
        || flag(args, "INCR", &mut increments)
    {}
    if args.is_empty() || !args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    conditions.check()?;

    if !increments {
        let members = args.pairs()?.map(|(score, member)| (member, score));
        return add_members(txn, key, conditions, members, reply);
    }
    if args.len() > 2 {
        return Err(Error::Fixed(
            "ERR INCR option supports a single increment-element pair",
        ));
    }
    increment(txn, key, conditions, args, reply)
}

/// Adds to a member's score, which starts at zero.
#[command(sorted_set, arity = 4, write, denyoom, fast, keys = update(1), member = 3,
          syntax = "key increment member")]
fn zincrby(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    increment(txn, args.parse()?, Conditions::default(), args, reply)
}

/// Replies with the number of members that were added or, if asked, changed in any way.
#[inline]
pub(crate) fn add_members<'m>(
    txn: &mut Txn,
    key: Key,
    conditions: Conditions,
    members: impl ExactSizeIterator<Item = Scored<'m>> + Clone,
    reply: &mut Reply,
) -> Result {
    let count = txn.update(
        key,
        Event::sorted_set("zadd"),
        |set: &mut Edit<SortedSet>| {
            set.view()
                .prefetch_members(members.clone().map(|(member, _)| member));
            let counted = members.filter(|&(member, score)| {
                match set.update(member, |old| conditions.allow(old, score).then_some(score)) {
                    Outcome::Added => true,
                    Outcome::Rescored => conditions.counts_changes,
                    Outcome::Unchanged => false,
                }
            });
            Ok(counted.count())
        },
    )?;
    reply.count(count);
    Ok(())
}

#[inline]
fn increment(
    txn: &mut Txn,
    key: Key,
    conditions: Conditions,
    args: &mut Args,
    reply: &mut Reply,
) -> Result {
    let (increment, member) = args.parse::<(f64, &[u8])>()?;
    let sum = txn.update(
        key,
        Event::sorted_set("zincr"),
        |set: &mut Edit<SortedSet>| {
            let mut allowed = None;
            set.update(member, |old| {
                let sum = old.map_or(increment, |old| old + increment);
                allowed = conditions.allow(old, sum).then_some(sum);
                allowed.filter(|sum| !sum.is_nan())
            });
            Ok(allowed)
        },
    )?;
    if sum.is_some_and(f64::is_nan) {
        return Err(Error::Fixed("ERR resulting score is not a number (NaN)"));
    }
    reply_with_score(reply, sum);
    Ok(())
}
