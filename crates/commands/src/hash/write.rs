//! Setting and deleting fields.

use minium_collections::{Edit, Hash};

use super::HSET;
use crate::member_expiry::{Family, Members, check_type};
use crate::prelude::*;

/// Sets fields, and counts those that are new.
#[command(hash, arity = -4, write, denyoom, fast, keys = modify(1), member = 2,
    syntax = "key field value [field value ...]")]
fn hset(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(set_fields(txn, args)?);
    Ok(())
}

/// Sets fields, and answers OK.
#[command(hash, arity = -4, write, denyoom, fast, keys = modify(1), member = 2,
    syntax = "key field value [field value ...]")]
fn hmset(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    set_fields(txn, args)?;
    reply.ok();
    Ok(())
}

#[inline]
fn set_fields(txn: &mut Txn, args: &mut Args) -> Result<usize> {
    let key = args.parse()?;
    let fields = args.pairs::<&[u8]>()?;
    txn.update(key, HSET, |hash: &mut Edit<Hash>| {
        Ok(hash.insert_all(fields))
    })
}

/// Sets a field unless it exists.
#[command(hash, arity = 4, write, denyoom, fast, keys = insert(1), member = 2, syntax = "key field value")]
fn hsetnx(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name, value) = args.parse()?;
    reply.flag(txn.update(key, HSET, |hash: &mut Edit<Hash>| {
        Ok(hash.view().get(name).is_none() && hash.insert(name, value))
    })?);
    Ok(())
}

/// Deletes fields, and counts those that existed.
#[command(hash, arity = -3, write, fast, keys = delete(1), member = 2, syntax = "key field [field ...]")]
fn hdel(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let deleted = txn.update_existing(args.parse()?, Hash::REMOVED, |hash: &mut Edit<Hash>| {
        Ok(args.rest().filter(|name| hash.remove(name)).count())
    })?;
    reply.count(deleted.unwrap_or(0));
    Ok(())
}

/// Returns the values of fields and deletes them.
#[command(hash, arity = -5, write, fast, keys = take(1), member = 4,
    syntax = "key FIELDS count field [field ...]")]
fn hgetdel(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    check_type::<Hash>(txn, key)?;
    let names = Members::parse_rest::<Hash>(txn, args)?;
    let changed = txn.update(key, Hash::REMOVED, |hash: &mut Edit<Hash>| {
        reply.array(names.len());
        for name in names.words() {
            reply.bulk_or_null(hash.view().get(name));
            hash.remove(name);
        }
        Ok(hash.changed())
    })?;
    if changed {
        txn.log_with(&[b"HDEL", &key], names.words());
    }
    Ok(())
}
