//! Reading whole strings.

use minium_collections::Entry;
use minium_keyspace::Lifetime;

use super::set::LifetimeOption;
use crate::generic::expire_at;
use crate::prelude::*;

/// Returns a string.
#[command(string, arity = 2, readonly, fast, keys = read(1), syntax = "key")]
fn get(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(txn.text(args.parse()?)?);
    Ok(())
}

/// Returns several strings, with a null for each key that holds none.
#[command(string, arity = -2, readonly, fast, keys = read(1).to(-1), syntax = "key [key ...]")]
fn mget(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.array(args.len());
    for key in args.rest_keys() {
        reply.bulk_or_null(txn.get(key).and_then(Entry::text));
    }
    Ok(())
}

/// Returns a string and deletes it.
#[command(string, arity = 2, write, fast, keys = take(1), syntax = "key")]
fn getdel(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    reply.bulk_or_null(txn.text(key)?);
    if txn.delete(key) {
        txn.log(&[b"DEL", &key]);
    }
    Ok(())
}

/// Returns a string and changes its deadline.
#[command(string, arity = -2, write, fast, keys = update(1),
    syntax = "key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST]")]
fn getex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let mut lifetime = LifetimeOption::Absent;
    while let Some(option) = args.option() {
        lifetime.add(&option, args, b"PERSIST")?;
    }

    let now = txn.now();
    let Some(entry) = txn.get(key) else {
        reply.null();
        return Ok(());
    };
    let text = entry.text().ok_or(Error::WRONG_TYPE)?;
    let lifetime = lifetime.resolve(args, now, Lifetime::Unchanged)?;
    reply.bulk(text);
    match lifetime {
        Lifetime::Until(deadline) => expire_at(txn, key, deadline),
        Lifetime::Forever if entry.deadline().is_some() => {
            txn.set_deadline(key, None);
            txn.log(&[b"PERSIST", &key]);
        }
        _ => {}
    }
    Ok(())
}
