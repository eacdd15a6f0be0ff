//! Streams and their consumer groups.

mod add;
mod claim;
mod delete;
mod delivery;
mod group;
mod id;
mod idempotence;
mod info;
mod pending;
mod range;
mod read;
mod trim;

use minium_collections::stream::{Group, StreamEntry};
use minium_collections::{Edit, Stream, View};
use minium_resp::Aggregate;

use crate::prelude::*;

/// Reads a stream, counting that as a use.
#[inline]
fn read_stream<'t>(txn: &'t mut Txn, key: Key) -> Result<Option<&'t Stream>> {
    Ok(txn.read(key)?.map(View::<Stream>::stream))
}

/// Looks at a stream on the way to a write.
#[inline]
fn peek_stream<'t>(txn: &'t mut Txn, key: Key) -> Result<Option<&'t Stream>> {
    Ok(txn.peek_as(key)?.map(View::<Stream>::stream))
}

/// Changes a stream that exists. `change` sets its second argument if it changed anything.
#[inline]
fn update_stream<R>(
    txn: &mut Txn,
    key: Key,
    event: Event,
    change: impl FnOnce(&mut Stream, &mut bool) -> Result<R>,
) -> Result<Option<R>> {
    txn.update_existing(key, event, |edit: &mut Edit<Stream>| {
        let mut changed = false;
        let result = change(edit.stream_mut(), &mut changed);
        if changed {
            edit.mark_changed();
        }
        result
    })
}

/// A group that must exist, as must its stream.
fn find_group<'s>(stream: Option<&'s Stream>, key: Key, name: &[u8]) -> Result<&'s Group> {
    stream
        .and_then(|stream| stream.group(name))
        .ok_or_else(|| no_key_or_group(key, name))
}

fn no_key_or_group(key: Key, group: &[u8]) -> Error {
    Error::concat(&[
        b"NOGROUP No such key '",
        &key,
        b"' or consumer group '",
        group,
        b"'",
    ])
}

fn no_group(key: Key, group: &[u8]) -> Error {
    Error::concat(&[
        b"NOGROUP No such consumer group '",
        group,
        b"' for key name '",
        &key,
        b"'",
    ])
}

/// The error for options that a subcommand does not know.
fn bad_subcommand(args: &Args, container: &str) -> Error {
    Error::concat(&[
        b"ERR unknown subcommand or wrong number of arguments for '",
        args.argv().get(1).unwrap_or_default(),
        b"'. Try ",
        container.as_bytes(),
        b" HELP.",
    ])
}

/// Reads an integer, with an error of its own.
fn parse_int_or(args: &mut Args, error: &'static str) -> Result<i64> {
    args.int_in(i64::MIN..=i64::MAX, Error::Fixed(error))
}

#[inline]
fn write_entry(reply: &mut Reply, entry: StreamEntry) {
    reply.array(2);
    write_id_and_fields(reply, entry);
}

#[inline]
fn write_id_and_fields(reply: &mut Reply, entry: StreamEntry) {
    reply.bulk(entry.id.text());
    reply.array(entry.fields.len() * 2);
    for (name, value) in entry.fields {
        reply.bulk(name);
        reply.bulk(value);
    }
}

/// An array of as many items as there turn out to be.
#[inline]
fn write_each<T>(
    reply: &mut Reply,
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(&mut Reply, T),
) {
    let array = reply.open(Aggregate::Array);
    let mut count = 0;
    for item in items {
        write(reply, item);
        count += 1;
    }
    reply.close(array, count);
}
