//! `XINFO`.

use minium_collections::stream::{Consumer, Group, Idempotence, StreamId};
use minium_collections::{Stream, UnixMillis};

use super::{bad_subcommand, no_group, read_stream, write_each, write_entry};
use crate::prelude::*;

/// How many entries `XINFO STREAM FULL` shows of each list, unless told.
const DEFAULT_FULL_COUNT: usize = 10;

/// Describes a stream. With `FULL`, its entries, groups and consumers too.
#[command(stream, name = "xinfo|stream", arity = -3, readonly, keys = read(2),
    syntax = "key [FULL [COUNT count]]")]
fn stream(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (now, unused) = (txn.now(), Idempotence::new(txn.policy.stream_retention));
    let stream = read_stream(txn, args.parse()?)?.ok_or(Error::NO_SUCH_KEY)?;
    let full_count = match args.len() {
        0 => None,
        1 if args.keyword("FULL") => Some(DEFAULT_FULL_COUNT),
        3 if args.keyword("FULL") && args.keyword("COUNT") => Some(match args.parse::<i64>()? {
            ..0 => DEFAULT_FULL_COUNT,
            0 => usize::MAX,
            count => count as usize,
        }),
        _ => return Err(bad_subcommand(args, "XINFO")),
    };

    reply.map(if full_count.is_some() { 15 } else { 16 });
    reply.field("length").count(stream.len());
    // Redis's names for its blocks and for its index, which here is the blocks under one root.
    reply.field("radix-tree-keys").count(stream.block_count());
    reply
        .field("radix-tree-nodes")
        .count(stream.block_count() + 1);
    reply.field("last-generated-id").bulk(stream.last_id.text());
    reply
        .field("max-deleted-entry-id")
        .bulk(stream.max_deleted_id.text());
    reply
        .field("entries-added")
        .int(stream.entries_added as i64);
    reply
        .field("recorded-first-entry-id")
        .bulk(stream.first_id().text());
    write_idempotence(reply, stream.idempotence.as_deref().unwrap_or(&unused), now);

    if let Some(count) = full_count {
        write_each(
            reply.field("entries"),
            stream.iter().take(count),
            write_entry,
        );
        reply.field("groups").array(stream.group_count());
        for (name, group) in stream.groups() {
            write_full_group(reply, stream, name, group, count);
        }
        return Ok(());
    }
    reply.field("groups").count(stream.group_count());
    for (name, entry) in [
        ("first-entry", stream.first()),
        ("last-entry", stream.last()),
    ] {
        match entry {
            Some(entry) => write_entry(reply.field(name), entry),
            None => reply.field(name).null(),
        }
    }
    Ok(())
}

/// Describes the groups of a stream.
#[command(stream, name = "xinfo|groups", arity = 3, readonly, keys = read(2), syntax = "key")]
fn groups(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let stream = read_stream(txn, args.parse()?)?.ok_or(Error::NO_SUCH_KEY)?;
    reply.array(stream.group_count());
    for (name, group) in stream.groups() {
        reply.map(6);
        reply.field("name").bulk(name);
        reply.field("consumers").count(group.consumer_count());
        reply.field("pending").count(group.pending_count());
        write_progress(reply, stream, group);
    }
    Ok(())
}

/// Describes the consumers of a group.
#[command(stream, name = "xinfo|consumers", arity = 4, readonly, keys = read(2), syntax = "key group")]
fn consumers(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name) = args.parse()?;
    let now = txn.now();
    let since = |time: UnixMillis| now.saturating_sub(time).max(0);
    let stream = read_stream(txn, key)?.ok_or(Error::NO_SUCH_KEY)?;
    let group = stream.group(name).ok_or_else(|| no_group(key, name))?;
    reply.array(group.consumer_count());
    for consumer in group.consumers() {
        reply.map(4);
        reply.field("name").bulk(consumer.name());
        reply.field("pending").count(consumer.pending_count());
        reply.field("idle").int(since(consumer.seen_at));
        reply
            .field("inactive")
            .int(consumer.active_at.map_or(-1, since));
    }
    Ok(())
}

/// Six fields.
fn write_idempotence(reply: &mut Reply, known: &Idempotence, now: UnixMillis) {
    let tracked: Vec<_> = known
        .producers(now)
        .map(|(_, tokens)| tokens.len())
        .collect();
    reply
        .field("idmp-duration")
        .int(known.retention().seconds as i64);
    reply.field("idmp-maxsize").count(known.retention().tokens);
    reply.field("pids-tracked").count(tracked.len());
    reply.field("iids-tracked").count(tracked.iter().sum());
    reply.field("iids-added").int(known.added as i64);
    reply.field("iids-duplicates").int(known.duplicates as i64);
}

/// Three fields.
fn write_progress(reply: &mut Reply, stream: &Stream, group: &Group) {
    reply.field("last-delivered-id").bulk(group.last_id.text());
    let entries_read = group.entries_read.map(|read| read as i64);
    for (name, number) in [("entries-read", entries_read), ("lag", stream.lag(group))] {
        match number {
            Some(number) => reply.field(name).int(number),
            None => reply.field(name).null(),
        }
    }
}

fn write_full_group(reply: &mut Reply, stream: &Stream, name: &[u8], group: &Group, count: usize) {
    reply.map(8);
    reply.field("name").bulk(name);
    write_progress(reply, stream, group);
    reply.field("pel-count").count(group.pending_count());
    reply.field("nacked-count").count(group.released_count());
    let pending = group.pending_from(StreamId::MIN).take(count);
    write_each(reply.field("pending"), pending, |reply, (id, pending)| {
        reply.array(4);
        reply.bulk(id.text());
        reply.bulk(pending.owner().unwrap_or_default());
        reply.int(pending.delivered_at);
        reply.int(pending.deliveries as i64);
    });
    reply.field("consumers").array(group.consumer_count());
    for consumer in group.consumers() {
        write_full_consumer(reply, group, consumer, count);
    }
}

fn write_full_consumer(reply: &mut Reply, group: &Group, consumer: &Consumer, count: usize) {
    reply.map(5);
    reply.field("name").bulk(consumer.name());
    reply.field("seen-time").int(consumer.seen_at);
    reply
        .field("active-time")
        .int(consumer.active_at.unwrap_or(-1));
    reply.field("pel-count").count(consumer.pending_count());
    let ids = consumer.pending_from(StreamId::MIN).take(count);
    let pending = ids.filter_map(|id| Some((id, group.pending(id)?)));
    write_each(reply.field("pending"), pending, |reply, (id, pending)| {
        reply.array(3);
        reply.bulk(id.text());
        reply.int(pending.delivered_at);
        reply.int(pending.deliveries as i64);
    });
}
