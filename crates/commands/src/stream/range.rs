//! Reading entries by id.

use minium_collections::Stream;

use super::{id, read_stream, write_each, write_entry};
use crate::prelude::*;

/// Returns the number of entries in a stream.
#[command(stream, arity = 2, readonly, fast, keys = inspect(1), syntax = "key")]
fn xlen(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(read_stream(txn, args.parse()?)?.map_or(0, Stream::len));
    Ok(())
}

/// Returns the entries between two ids, oldest first.
#[command(stream, arity = -4, readonly, keys = read(1), syntax = "key start end [COUNT count]")]
fn xrange(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    range(txn, args, reply, false)
}

/// Returns the entries between two ids, newest first.
#[command(stream, arity = -4, readonly, keys = read(1), syntax = "key end start [COUNT count]")]
fn xrevrange(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    range(txn, args, reply, true)
}

fn range(txn: &mut Txn, args: &mut Args, reply: &mut Reply, reverse: bool) -> Result {
    let (key, first, second) = args.parse()?;
    let (start, end) = if reverse {
        (second, first)
    } else {
        (first, second)
    };
    let ids = id::parse_start(start)?..=id::parse_end(end)?;
    let mut count = usize::MAX;
    while args.keyword("COUNT") {
        count = args.parse::<i64>()?.max(0) as usize;
    }
    args.finish()?;

    match read_stream(txn, key)? {
        None => reply.array(0),
        Some(_) if count == 0 => reply.null_array(),
        Some(stream) => {
            let entries = if reverse {
                stream.reverse_range(ids)
            } else {
                stream.range(ids)
            };
            write_each(reply, entries.take(count), write_entry);
        }
    }
    Ok(())
}
