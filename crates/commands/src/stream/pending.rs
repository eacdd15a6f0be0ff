//! Listing, acknowledging and releasing pending entries.

use minium_collections::stream::{Group, StreamId};
use minium_text::NumberText;

use super::delivery::{MAX_DELIVERIES, idle_time};
use super::id::{self, take_counted};
use super::{find_group, peek_stream, read_stream, update_stream, write_each};
use crate::Word;
use crate::prelude::*;

/// Marks entries as processed, so that they are no longer pending in a group.
#[command(stream, arity = -4, write, fast, keys = modify(1), syntax = "key group id [id ...]")]
fn xack(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name) = args.parse()?;
    let count = update_stream(txn, key, Event::SILENT, |stream, changed| {
        let Some(group) = stream.group_mut(name) else {
            return Ok(0);
        };
        let count = args
            .repeated(args.len(), 1)?
            .filter(|&id| group.acknowledge(id))
            .count();
        *changed = count > 0;
        Ok(count)
    })?;
    reply.count(count.unwrap_or(0));
    Ok(())
}

/// Gives pending entries back to their group, for any consumer to claim at once.
#[command(stream, arity = -7, write, fast, keys = modify(1),
    syntax = "key group SILENT|FAIL|FATAL IDS numids id [id ...] [RETRYCOUNT count] [FORCE]")]
fn xnack(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name, mode) = args.parse::<(Key, &[u8], Word)>()?;
    find_group(peek_stream(txn, key)?, key, name)?;
    let recount: fn(u64) -> u64 = match &*mode {
        b"SILENT" => |deliveries| deliveries.saturating_sub(1),
        b"FAIL" => |deliveries| deliveries,
        b"FATAL" => |_| MAX_DELIVERIES,
        _ => return Err(Error::Fixed("ERR mode must be SILENT, FAIL, or FATAL")),
    };
    let (mut ids, mut force, mut set_count) = (None, false, None);
    while let Some(option) = args.option() {
        match (&*option, args.len()) {
            (b"FORCE", _) => force = true,
            (b"IDS", 1..) => {
                let too_few = "ERR number of IDs doesn't match numids";
                ids = Some(take_counted(
                    args,
                    "ERR numids must be a positive integer",
                    too_few,
                )?);
            }
            (b"RETRYCOUNT", 1..) => {
                let error = Error::Fixed("ERR Invalid RETRYCOUNT value, must be >= 0");
                set_count = Some(u64::try_from(args.parse::<i64>()?).or(Err(error))?);
            }
            _ => {
                return Err(Error::concat(&[
                    b"ERR Unrecognized XNACK option '",
                    option.original,
                    b"'",
                ]));
            }
        }
    }
    let ids = ids
        .ok_or(Error::Fixed("ERR syntax error, expected IDS keyword"))?
        .parse()?;

    // This signals, so that readers who wait to claim are woken.
    let mut released = 0;
    update_stream(txn, key, Event::UNNAMED, |stream, changed| {
        stream.with_group(name, |stream, group| {
            for id in ids {
                let so_far = match group.pending(id) {
                    Some(pending) => pending.deliveries,
                    None if force && stream.get(id).is_some() => 0,
                    None => continue,
                };
                group.release(id, set_count.unwrap_or_else(|| recount(so_far)));
                released += 1;
            }
        });
        *changed = released > 0;
        Ok(())
    })?;
    reply.count(released);
    Ok(())
}

/// Summarises or lists the entries that a group has handed out but not seen acknowledged.
#[command(stream, arity = -3, readonly, keys = read(1),
    syntax = "key group [[IDLE min-idle-time] start end count [consumer]]")]
fn xpending(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name) = args.parse()?;
    match args.len() {
        0 => {
            summarise(find_group(read_stream(txn, key)?, key, name)?, reply);
            return Ok(());
        }
        3..=6 => {}
        _ => return Err(Error::SYNTAX),
    }
    let min_idle = if args.keyword("IDLE") {
        args.parse()?
    } else {
        0
    };
    let (start, end, count) = args.parse::<(&[u8], &[u8], i64)>()?;
    let (start, end) = (id::parse_start(start)?, id::parse_end(end)?);
    let consumer = args.optional::<&[u8]>()?;

    let now = txn.now();
    let group = find_group(read_stream(txn, key)?, key, name)?;
    let all: &mut dyn Iterator<Item = _> = match consumer {
        None => &mut group.pending_from(start),
        Some(name) => &mut group
            .consumer(name)
            .into_iter()
            .flat_map(|consumer| consumer.pending_from(start))
            .filter_map(|id| Some((id, group.pending(id)?))),
    };
    let listed = all
        .take_while(|&(id, _)| id <= end)
        .filter(|(_, pending)| pending.is_idle_for(min_idle, now))
        .take(count.max(0) as usize);
    write_each(reply, listed, |reply, (id, pending)| {
        reply.array(4);
        reply.bulk(id.text());
        reply.bulk(pending.owner().unwrap_or_default());
        reply.int(pending.owner().map_or(-1, |_| idle_time(pending, now)));
        reply.int(pending.deliveries as i64);
    });
    Ok(())
}

fn summarise(group: &Group, reply: &mut Reply) {
    let first = group.pending_from(StreamId::MIN).next();
    reply.array(4);
    reply.count(group.pending_count());
    reply.bulk_or_null(first.map(|(id, _)| id.text()));
    reply.bulk_or_null(group.last_pending_id().map(StreamId::text));
    if first.is_none() {
        return reply.null_array();
    }
    let holders = group
        .consumers()
        .filter(|consumer| consumer.pending_count() > 0);
    write_each(reply, holders, |reply, consumer| {
        reply.bulks([consumer.name(), &NumberText::int(consumer.pending_count())]);
    });
}
