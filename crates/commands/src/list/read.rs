//! Reading lists.

use minium_collections::List;
use minium_collections::list::End;
use minium_resp::Aggregate;

use super::{parse_directed, parse_index};
use crate::index_range;
use crate::prelude::*;

/// Returns the length of a list.
#[command(list, arity = 2, readonly, fast, keys = inspect(1), syntax = "key")]
fn llen(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(txn.read::<List>(args.parse()?)?.unwrap_or_default().len());
    Ok(())
}

/// Returns the element at an index.
#[command(list, arity = 3, readonly, keys = read(1), syntax = "key index")]
fn lindex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let element = match txn.read::<List>(args.parse()?)? {
        Some(list) => parse_index(args, list.len())?.and_then(|index| list.get(index)),
        None => None,
    };
    reply.bulk_or_null(element);
    Ok(())
}

/// Returns the elements between two indexes, both included.
#[command(list, arity = 4, readonly, keys = read(1), syntax = "key start stop")]
fn lrange(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, start, stop) = args.parse()?;
    let list = txn.read::<List>(key)?.unwrap_or_default();
    reply.bulks(list.range(index_range::resolve(start, stop, list.len())));
    Ok(())
}

/// Returns the indexes at which an element occurs.
#[command(list, arity = -3, readonly, keys = read(1),
    syntax = "key element [RANK rank] [COUNT num-matches] [MAXLEN len]")]
fn lpos(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, wanted) = args.parse::<(Key, &[u8])>()?;
    let (mut from, mut rank, mut count, mut max_len) = (End::Left, 1, None, usize::MAX);
    while let Some(option) = args.option() {
        match &*option {
            b"RANK" => (from, rank) = parse_directed(args)?,
            b"COUNT" => count = Some(parse_limit(args, "ERR COUNT can't be negative")?),
            b"MAXLEN" => max_len = parse_limit(args, "ERR MAXLEN can't be negative")?,
            _ => return Err(Error::SYNTAX),
        }
        if rank == 0 {
            return Err(Error::Fixed(
                "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... \
                 or use negative to start from the end of the list",
            ));
        }
    }

    let list = txn.read::<List>(key)?.unwrap_or_default();
    let mut indexes = list
        .iter_from(from)
        .take(max_len)
        .enumerate()
        .filter(|&(_, element)| element == wanted)
        .skip(rank - 1)
        .map(|(distance, _)| from.index(distance, list.len()));
    if let Some(count) = count {
        let array = reply.open(Aggregate::Array);
        let found = indexes.take(count).fold(0, |found, index| {
            reply.count(index);
            found + 1
        });
        reply.close(array, found);
    } else if let Some(index) = indexes.next() {
        reply.count(index);
    } else {
        reply.null();
    }
    Ok(())
}

/// Zero means no limit.
fn parse_limit(args: &mut Args, error: &'static str) -> Result<usize> {
    Ok(match args.int_in(0..=i64::MAX, Error::Fixed(error))? {
        0 => usize::MAX,
        limit => limit as usize,
    })
}
