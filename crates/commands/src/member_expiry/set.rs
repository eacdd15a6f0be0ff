//! Deadlines on the members of sets.

use minium_collections::{Edit, Set};
use smallvec::SmallVec;

use super::{Family, expire, parse_deadline, persist, set_deadlines, show_deadlines};
use crate::deadline::{DeadlineCondition, TimeForm, invalid_expire_time};
use crate::prelude::*;
use crate::set::SADD;

impl Family for Set {
    const KEYWORD: &'static str = "MEMBERS";
    const NOUN: &'static str = "member";
    const BAD_EXPIRE_COUNT: &'static str = "Parameter `numMembers` should be greater than 0";
    const EXPIRE_COMMAND: &'static str = "SPEXPIREAT";
    const PERSIST_COMMAND: &'static str = "SPERSIST";
    const DEADLINE_SET: Event = Event::set("sexpire");
    const DEADLINE_CLEARED: Event = Event::set("spersist");
    const REMOVED: Event = Event::set("srem");
}

/// Makes members expire after some seconds.
#[command(set, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key seconds [NX|XX|GT|LT] MEMBERS count member [member ...]")]
fn sexpire(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<Set>(txn, args, reply, TimeForm::Seconds)
}

/// Makes members expire after some milliseconds.
#[command(set, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key milliseconds [NX|XX|GT|LT] MEMBERS count member [member ...]")]
fn spexpire(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<Set>(txn, args, reply, TimeForm::Millis)
}

/// Makes members expire at a Unix time in seconds.
#[command(set, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key unix-seconds [NX|XX|GT|LT] MEMBERS count member [member ...]")]
fn sexpireat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<Set>(txn, args, reply, TimeForm::UnixSeconds)
}

/// Makes members expire at a Unix time in milliseconds.
#[command(set, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key unix-milliseconds [NX|XX|GT|LT] MEMBERS count member [member ...]")]
fn spexpireat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<Set>(txn, args, reply, TimeForm::UnixMillis)
}

/// Removes the deadlines of members.
#[command(set, arity = -5, write, fast, keys = modify(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn spersist(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    persist::<Set>(txn, args, reply)
}

/// Returns the seconds that members have left.
#[command(set, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn sttl(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<Set>(txn, args, reply, TimeForm::Seconds)
}

/// Returns the milliseconds that members have left.
#[command(set, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn spttl(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<Set>(txn, args, reply, TimeForm::Millis)
}

/// Returns the deadlines of members as Unix times in seconds.
#[command(set, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn sexpiretime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<Set>(txn, args, reply, TimeForm::UnixSeconds)
}

/// Returns the deadlines of members as Unix times in milliseconds.
#[command(set, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn spexpiretime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<Set>(txn, args, reply, TimeForm::UnixMillis)
}

/// Adds members that expire after some seconds, and counts those that are new. The others get the
/// same deadline, unless `KEEPTTL` is given.
#[command(set, arity = -4, write, denyoom, fast, keys = modify(1), member = 3,
    syntax = "key [KEEPTTL] seconds member [member ...]")]
fn saddex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let keeps_deadlines = args.keyword("KEEPTTL");
    let deadline = parse_deadline(txn, args, TimeForm::Seconds)?;
    if deadline == txn.now() {
        return Err(invalid_expire_time(args));
    }
    if args.is_empty() {
        return Err(args.wrong_arity());
    }
    let members = args.rest();

    let added: SmallVec<_, 8> = txn.update(key, SADD, |set: &mut Edit<Set>| {
        Ok(members
            .clone()
            .filter(|member| set.insert(member))
            .collect())
    })?;
    if !added.is_empty() {
        txn.log_with(&[b"SADD", &key], &added);
    }
    reply.count(added.len());
    let timed = if keeps_deadlines {
        added
    } else {
        members.collect()
    };
    let always = DeadlineCondition::default();
    set_deadlines::<Set>(txn, key, timed.into_iter(), deadline, always, |_, _, _| {})
}
