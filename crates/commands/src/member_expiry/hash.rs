//! Deadlines on the fields of hashes.

use minium_collections::Hash;

use super::{Family, expire, persist, show_deadlines};
use crate::deadline::TimeForm;
use crate::prelude::*;

impl Family for Hash {
    const KEYWORD: &'static str = "FIELDS";
    const NOUN: &'static str = "field";
    const BAD_EXPIRE_COUNT: &'static str = "Parameter `numFields` should be greater than 0";
    const EXPIRE_COMMAND: &'static str = "HPEXPIREAT";
    const PERSIST_COMMAND: &'static str = "HPERSIST";
    const DEADLINE_SET: Event = Event::hash("hexpire");
    const DEADLINE_CLEARED: Event = Event::hash("hpersist");
    const REMOVED: Event = Event::hash("hdel");
}

/// Makes fields expire after some seconds.
#[command(hash, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key seconds [NX|XX|GT|LT] FIELDS count field [field ...]")]
fn hexpire(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<Hash>(txn, args, reply, TimeForm::Seconds)
}

/// Makes fields expire after some milliseconds.
#[command(hash, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key milliseconds [NX|XX|GT|LT] FIELDS count field [field ...]")]
fn hpexpire(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<Hash>(txn, args, reply, TimeForm::Millis)
}

/// Makes fields expire at a Unix time in seconds.
#[command(hash, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key unix-seconds [NX|XX|GT|LT] FIELDS count field [field ...]")]
fn hexpireat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<Hash>(txn, args, reply, TimeForm::UnixSeconds)
}

/// Makes fields expire at a Unix time in milliseconds.
#[command(hash, arity = -6, write, fast, keys = modify(1), member = 5,
    syntax = "key unix-milliseconds [NX|XX|GT|LT] FIELDS count field [field ...]")]
fn hpexpireat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    expire::<Hash>(txn, args, reply, TimeForm::UnixMillis)
}

/// Removes the deadlines of fields.
#[command(hash, arity = -5, write, fast, keys = modify(1), member = 4,
    syntax = "key FIELDS count field [field ...]")]
fn hpersist(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    persist::<Hash>(txn, args, reply)
}

/// Returns the seconds that fields have left.
#[command(hash, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key FIELDS count field [field ...]")]
fn httl(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<Hash>(txn, args, reply, TimeForm::Seconds)
}

/// Returns the milliseconds that fields have left.
#[command(hash, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key FIELDS count field [field ...]")]
fn hpttl(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<Hash>(txn, args, reply, TimeForm::Millis)
}

/// Returns the deadlines of fields as Unix times in seconds.
#[command(hash, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key FIELDS count field [field ...]")]
fn hexpiretime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<Hash>(txn, args, reply, TimeForm::UnixSeconds)
}

/// Returns the deadlines of fields as Unix times in milliseconds.
#[command(hash, arity = -5, readonly, fast, keys = read(1), member = 4,
    syntax = "key FIELDS count field [field ...]")]
fn hpexpiretime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show_deadlines::<Hash>(txn, args, reply, TimeForm::UnixMillis)
}
