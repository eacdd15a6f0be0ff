//! Listing, counting and emptying databases.

use std::ops::Range;

use minium_collections::Entry;
use minium_keyspace::Db;
use minium_resp::{Aggregate, Request};
use minium_text::{NumberText, glob};

use crate::prelude::*;
use crate::scan::{Cursor, ScanOptions, reply_with_page};

/// Returns all keys that match a pattern.
#[command(generic, arity = 2, readonly, token, acl = dangerous, syntax = "pattern")]
fn keys(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let pattern = args.parse()?;
    let (found, mut count) = (reply.open(Aggregate::Array), 0);
    txn.scan(0, usize::MAX, |entry| {
        if glob::matches(pattern, entry.key()) {
            reply.bulk(entry.key());
            count += 1;
        }
    });
    reply.close(found, count);
    Ok(())
}

/// Walks the keys a few at a time.
#[command(generic, arity = -2, readonly, token, syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]")]
fn scan(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let mut found = Request::default();
    let cursor = scan_matching(txn, args, |entry| found.push(entry.key()))?;
    reply_with_page(reply, cursor, found.argv().iter());
    Ok(())
}

/// Walks the keys that the user may read, with their types and sizes, and tells how far it has come.
#[command(generic, arity = -2, readonly, token, syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]")]
fn scansizes(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (permit, name) = (txn.permit.clone(), args.spec().name);
    let may_read = |key: &[u8]| permit.as_ref().is_none_or(|user| user.may_read(name, key));
    let (mut keys, mut details) = (Request::default(), Vec::new());
    let cursor = scan_matching(txn, args, |entry| {
        if may_read(entry.key()) {
            keys.push(entry.key());
            details.push((entry.value_type(), entry.memory_usage()));
        }
    })?;

    reply.array(3);
    reply.bulk(&*NumberText::int(cursor));
    reply.double(Txn::scan_progress(cursor));
    reply.array(details.len());
    for (key, (value_type, bytes)) in keys.argv().iter().zip(details) {
        reply.array(3);
        reply.bulk(key);
        reply.status(value_type.name());
        reply.count(bytes);
    }
    Ok(())
}

/// Takes the step that the arguments of `SCAN` describe, and returns the next cursor.
fn scan_matching(txn: &mut Txn, args: &mut Args, mut visit: impl FnMut(&Entry)) -> Result<u64> {
    let Cursor(cursor) = args.parse()?;
    let mut wanted_type: Option<&[u8]> = None;
    let options = ScanOptions::parse(args, |option, args| match option {
        b"TYPE" => args.parse().map(|name| wanted_type = Some(name)),
        b"NOVALUES" => Err(Error::Fixed(
            "ERR NOVALUES option can only be used in HSCAN",
        )),
        _ => Err(Error::SYNTAX),
    })?;

    Ok(txn.scan(cursor, options.count, |entry| {
        let type_name = entry.value_type().name().as_bytes();
        if wanted_type.is_none_or(|wanted| wanted.eq_ignore_ascii_case(type_name))
            && options.matches(entry.key())
        {
            visit(entry);
        }
    }))
}

/// Returns a key chosen at random.
#[command(generic, arity = 1, readonly, token)]
fn randomkey(txn: &mut Txn, _: &mut Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(txn.random_key());
    Ok(())
}

/// Counts the keys of the selected database.
#[command(server, arity = 1, readonly, fast, token, acl = keyspace)]
fn dbsize(txn: &mut Txn, _: &mut Args, reply: &mut Reply) -> Result {
    reply.count(txn.census(txn.db()).keys);
    Ok(())
}

/// Deletes all keys of the selected database.
#[command(server, arity = -1, write, token, acl = [keyspace, dangerous], syntax = "[ASYNC|SYNC]")]
fn flushdb(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    flush(txn, args, reply, txn.db()..txn.db() + 1)
}

/// Deletes all keys of all databases.
#[command(server, arity = -1, write, token, acl = [keyspace, dangerous], syntax = "[ASYNC|SYNC]")]
fn flushall(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    flush(txn, args, reply, 0..txn.keyspace().databases())
}

fn flush(txn: &mut Txn, args: &mut Args, reply: &mut Reply, dbs: Range<Db>) -> Result {
    let in_background = !args.keyword("SYNC") && args.keyword("ASYNC");
    args.finish()?;
    txn.flush(dbs, in_background);
    reply.ok();
    Ok(())
}

/// Exchanges the contents of two databases.
#[command(server, arity = 3, write, fast, token, acl = [keyspace, dangerous], syntax = "index1 index2")]
fn swapdb(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let mut ahead = args.clone();
    ahead
        .parse::<i32>()
        .map_err(|_| Error::Fixed("ERR invalid first DB index"))?;
    ahead
        .parse::<i32>()
        .map_err(|_| Error::Fixed("ERR invalid second DB index"))?;
    let (a, b) = (
        args.database(txn.keyspace())?,
        args.database(txn.keyspace())?,
    );
    txn.swap(a, b);
    reply.ok();
    Ok(())
}
