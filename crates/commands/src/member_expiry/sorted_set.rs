//! Deadlines on the members of sorted sets.

use minium_collections::SortedSet;

use super::{Family, expire, persist, show_deadlines};
use crate::deadline::TimeForm;
use crate::prelude::*;

impl Family for SortedSet {
    const KEYWORD: &'static str = "MEMBERS";
    const NOUN: &'static str = "member";
    const BAD_EXPIRE_COUNT: &'static str = "Parameter `numMembers` should be greater than 0";
    const EXPIRE_COMMAND: &'static str = "ZPEXPIREAT";
    const PERSIST_COMMAND: &'static str = "ZPERSIST";
    const DEADLINE_SET: Event = Event::sorted_set("zexpire");
    const DEADLINE_CLEARED: Event = Event::sorted_set("zpersist");
    const REMOVED: Event = Event::sorted_set("zrem");
}

/// Makes members expire after some seconds.
#[command(sorted_set, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key seconds [NX|XX|GT|LT] MEMBERS count member [member ...]")]
fn zexpire(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<SortedSet>(txn, args, reply, TimeForm::Seconds)
}

/// Makes members expire after some milliseconds.
#[command(sorted_set, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key milliseconds [NX|XX|GT|LT] MEMBERS count member [member ...]")]
fn zpexpire(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<SortedSet>(txn, args, reply, TimeForm::Millis)
}

/// Makes members expire at a Unix time in seconds.
#[command(sorted_set, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key unix-seconds [NX|XX|GT|LT] MEMBERS count member [member ...]")]
fn zexpireat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<SortedSet>(txn, args, reply, TimeForm::UnixSeconds)
}

/// Makes members expire at a Unix time in milliseconds.
#[command(sorted_set, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key unix-milliseconds [NX|XX|GT|LT] MEMBERS count member [member ...]")]
fn zpexpireat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<SortedSet>(txn, args, reply, TimeForm::UnixMillis)
}

/// Removes the deadlines of members.
#[command(sorted_set, arity = -5, write, fast, keys = modify(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn zpersist(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    persist::<SortedSet>(txn, args, reply)
}

/// Returns the seconds that members have left.
#[command(sorted_set, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn zttl(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<SortedSet>(txn, args, reply, TimeForm::Seconds)
}

/// Returns the milliseconds that members have left.
#[command(sorted_set, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn zpttl(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<SortedSet>(txn, args, reply, TimeForm::Millis)
}

/// Returns the deadlines of members as Unix times in seconds.
#[command(sorted_set, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn zexpiretime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<SortedSet>(txn, args, reply, TimeForm::UnixSeconds)
}

/// Returns the deadlines of members as Unix times in milliseconds.
#[command(sorted_set, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key MEMBERS count member [member ...]")]
fn zpexpiretime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<SortedSet>(txn, args, reply, TimeForm::UnixMillis)
}
