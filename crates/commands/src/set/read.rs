//! Reading one set.

use minium_collections::Set;

use super::reply_with_members;
use crate::prelude::*;
use crate::scan::{Cursor, ScanOptions, reply_with_page};

/// Counts the members.
#[command(set, arity = 2, readonly, fast, keys = inspect(1), syntax = "key")]
fn scard(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(txn.read::<Set>(args.parse()?)?.unwrap_or_default().len());
    Ok(())
}

/// Tells whether something is a member.
#[command(set, arity = 3, readonly, fast, keys = inspect(1), member = 2, syntax = "key member")]
fn sismember(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, member) = args.parse()?;
    reply.flag(
        txn.read::<Set>(key)?
            .is_some_and(|set| set.contains(member)),
    );
    Ok(())
}

/// Tells which of several things are members.
#[command(set, arity = -3, readonly, fast, keys = read(1), member = 2, syntax = "key member [member ...]")]
fn smismember(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let set = txn.read::<Set>(args.parse()?)?.unwrap_or_default();
    let members = args.rest();
    set.prefetch_members(members.clone());
    reply.array(members.len());
    members.for_each(|member| reply.flag(set.contains(member)));
    Ok(())
}

/// Returns all members.
#[command(set, arity = 2, readonly, keys = read(1), syntax = "key")]
fn smembers(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let set = txn.read::<Set>(args.parse()?)?.unwrap_or_default();
    reply.set(set.len());
    reply_with_members(reply, set.members());
    Ok(())
}

/// Goes through the members a few at a time.
#[command(set, arity = -3, readonly, keys = read(1), syntax = "key cursor [MATCH pattern] [COUNT count]")]
fn sscan(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, Cursor(cursor)) = args.parse()?;
    let Some(set) = txn.read::<Set>(key)? else {
        reply_with_page(reply, 0, [b""; 0]);
        return Ok(());
    };
    let options = ScanOptions::parse(args, |option, _| {
        Err(match option {
            b"NOVALUES" => Error::Fixed("ERR NOVALUES option can only be used in HSCAN"),
            _ => Error::SYNTAX,
        })
    })?;

    let mut found = Vec::new();
    let cursor = set.scan(cursor, options.count, |member| {
        found.extend(Some(member.bytes()).filter(|member| options.matches(member)));
    });
    reply_with_page(reply, cursor, found);
    Ok(())
}
