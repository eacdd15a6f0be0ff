//! How a value is stored and used.

use minium_collections::Entry;
use minium_keyspace::Usage;

use crate::prelude::*;

/// Returns Redis's name for the nearest of its own encodings.
#[command(generic, name = "object|encoding", arity = 3, readonly, keys = inspect(2), syntax = "key")]
fn encoding(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(txn.inspect(args.parse()?).map(Entry::encoding));
    Ok(())
}

/// Returns the number of keys that hold this value, which is always one.
#[command(generic, name = "object|refcount", arity = 3, readonly, keys = inspect(2), syntax = "key")]
fn refcount(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    int_or_null(reply, txn.inspect(args.parse()?).map(|_| 1));
    Ok(())
}

/// Returns the seconds since a key was last used.
#[command(generic, name = "object|idletime", arity = 3, readonly, keys = inspect(2), syntax = "key")]
fn idletime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let seconds = txn.idle_seconds(args.parse()?);
    if seconds.is_some() && matches!(txn.policy.usage, Usage::Frequency(_)) {
        return Err(untracked("is selected, idle time"));
    }
    int_or_null(reply, seconds.map(|seconds| seconds as i64));
    Ok(())
}

/// Returns the logarithmic count of a key's uses, under an LFU policy.
#[command(generic, name = "object|freq", arity = 3, readonly, keys = inspect(2), syntax = "key")]
fn freq(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let count = txn.frequency(args.parse()?);
    if count.is_some() && !matches!(txn.policy.usage, Usage::Frequency(_)) {
        return Err(untracked("is not selected, access frequency"));
    }
    int_or_null(reply, count.map(i64::from));
    Ok(())
}

fn untracked(reason: &str) -> Error {
    Error::message(format_args!(
        "An LFU maxmemory policy {reason} not tracked. Please note that when switching between \
         policies at runtime LRU and LFU data will take some time to adjust."
    ))
}

/// Returns the bytes that a key and its value take.
#[command(server, name = "memory|usage", arity = -3, readonly, keys = inspect(2),
    syntax = "key [SAMPLES count]")]
fn memory_usage(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    while args.keyword("SAMPLES") {
        if args.parse::<i64>()? < 0 {
            return Err(Error::SYNTAX);
        }
    }
    args.finish()?;
    int_or_null(
        reply,
        txn.peek(key).map(|entry| entry.memory_usage() as i64),
    );
    Ok(())
}

fn int_or_null(reply: &mut Reply, value: Option<i64>) {
    match value {
        Some(value) => reply.int(value),
        None => reply.null(),
    }
}
