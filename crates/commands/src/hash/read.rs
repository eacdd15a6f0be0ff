//! Reading hashes.

use minium_collections::{Hash, View};

use crate::prelude::*;
use crate::scan::{Cursor, ScanOptions, reply_with_page};

/// Returns the value of a field.
#[command(hash, arity = 3, readonly, fast, keys = read(1), member = 2, syntax = "key field")]
fn hget(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(read(txn, args)?.get(args.parse()?));
    Ok(())
}

/// Returns the values of several fields.
#[command(hash, arity = -3, readonly, fast, keys = read(1), member = 2, syntax = "key field [field ...]")]
fn hmget(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let hash = read(txn, args)?;
    let names = args.rest();
    hash.prefetch_members(names.clone());
    reply.array(names.len());
    names.for_each(|name| reply.bulk_or_null(hash.get(name)));
    Ok(())
}

/// Tells whether a field exists.
#[command(hash, arity = 3, readonly, fast, keys = inspect(1), member = 2, syntax = "key field")]
fn hexists(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.flag(read(txn, args)?.get(args.parse()?).is_some());
    Ok(())
}

/// Returns the length of a field's value.
#[command(hash, arity = 3, readonly, fast, keys = inspect(1), member = 2, syntax = "key field")]
fn hstrlen(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(read(txn, args)?.get(args.parse()?).map_or(0, <[u8]>::len));
    Ok(())
}

/// Counts the fields.
#[command(hash, arity = 2, readonly, fast, keys = inspect(1), syntax = "key")]
fn hlen(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(read(txn, args)?.len());
    Ok(())
}

/// Returns all fields with their values.
#[command(hash, arity = 2, readonly, keys = read(1), syntax = "key")]
fn hgetall(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let hash = read(txn, args)?;
    reply.map(hash.len());
    for (name, value) in hash.iter() {
        reply.bulk(name);
        reply.bulk(value);
    }
    Ok(())
}

/// Returns the names of all fields.
#[command(hash, arity = 2, readonly, keys = read(1), syntax = "key")]
fn hkeys(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let hash = read(txn, args)?;
    reply.array(hash.len());
    hash.iter().for_each(|(name, _)| reply.bulk(name));
    Ok(())
}

/// Returns the values of all fields.
#[command(hash, arity = 2, readonly, keys = read(1), syntax = "key")]
fn hvals(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let hash = read(txn, args)?;
    reply.array(hash.len());
    hash.iter().for_each(|(_, value)| reply.bulk(value));
    Ok(())
}

/// Goes through the fields a few at a time.
#[command(hash, arity = -3, readonly, keys = read(1),
    syntax = "key cursor [MATCH pattern] [COUNT count] [NOVALUES]")]
fn hscan(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, Cursor(cursor)) = args.parse()?;
    let Some(hash) = txn.read::<Hash>(key)? else {
        reply_with_page(reply, 0, [b""; 0]);
        return Ok(());
    };
    let mut with_values = true;
    let options = ScanOptions::parse(args, |option, _| {
        with_values = false;
        (option == b"NOVALUES").then_some(()).ok_or(Error::SYNTAX)
    })?;

    let mut found = Vec::new();
    let cursor = hash.scan(cursor, options.count, |(name, value)| {
        if options.matches(name) {
            found.push(name);
            found.extend(with_values.then_some(value));
        }
    });
    reply_with_page(reply, cursor, found);
    Ok(())
}

/// The hash that the next argument names, which is empty if the key is missing.
#[inline]
fn read<'t>(txn: &'t mut Txn, args: &mut Args) -> Result<View<'t, Hash>> {
    Ok(txn.read(args.parse()?)?.unwrap_or_default())
}
