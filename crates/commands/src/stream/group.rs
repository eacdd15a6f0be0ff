//! Managing groups and their consumers.

use minium_collections::stream::{Group, StreamId};
use minium_collections::{Edit, Stream};

use super::{bad_subcommand, id, no_group, update_stream};
use crate::prelude::*;

pub(super) const NEW_CONSUMER_EVENT: Event = Event::stream("xgroup-createconsumer").unsignalled();

const NO_KEY: Error = Error::Fixed(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to \
     use the MKSTREAM option to create an empty stream automatically.",
);

/// Creates a consumer group that reads on from an id.
#[command(stream, name = "xgroup|create", arity = -5, write, denyoom, keys = insert(2),
    syntax = "key group id|$ [MKSTREAM] [ENTRIESREAD entries-read]")]
fn create(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name, start) = args.parse::<(Key, &[u8], &[u8])>()?;
    let options = Options::parse(args, true)?;
    let exists = txn.peek(key).is_some();
    // A new key is news to watchers; a new group is not.
    let event = Event::stream("xgroup-create");
    let event = if exists { event.unsignalled() } else { event };
    txn.update(key, event, |edit: &mut Edit<Stream>| {
        if !exists && !options.creates_stream {
            return Err(NO_KEY);
        }
        let stream = edit.view().stream();
        let last_id = if start == b"$" {
            stream.last_id
        } else {
            id::parse(start)?
        };
        let group = Group::new(last_id, options.entries_read(stream));
        if !edit.stream_mut().create_group(name, group) {
            return Err(Error::Fixed("BUSYGROUP Consumer Group name already exists"));
        }
        edit.mark_changed();
        Ok(())
    })?;
    reply.ok();
    Ok(())
}

/// Sets the id from which a group reads on.
#[command(stream, name = "xgroup|setid", arity = -5, write, keys = modify(2),
    syntax = "key group id|$ [ENTRIESREAD entries-read]")]
fn set_id(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name, start) = args.parse::<(Key, &[u8], &[u8])>()?;
    let options = Options::parse(args, false)?;
    let event = Event::stream("xgroup-setid").unsignalled();
    update_group(txn, key, name, event, |stream, group, changed| {
        let last_id: StreamId = if start == b"$" {
            stream.last_id
        } else {
            id::parse_bound(start, 0)?
        };
        (group.last_id, group.entries_read) = (last_id, options.entries_read(stream));
        *changed = true;
        Ok(())
    })?;
    reply.ok();
    Ok(())
}

/// Deletes a group, with its consumers and pending entries.
#[command(stream, name = "xgroup|destroy", arity = 4, write, keys = delete(2), syntax = "key group")]
fn destroy(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name) = args.parse()?;
    // This one signals, so that the group's blocked readers learn of it.
    let destroyed = update_stream(
        txn,
        key,
        Event::stream("xgroup-destroy"),
        |stream, changed| {
            *changed = stream.destroy_group(name);
            Ok(*changed)
        },
    )?;
    reply.flag(destroyed.ok_or(NO_KEY)?);
    Ok(())
}

/// Adds a consumer to a group.
#[command(stream, name = "xgroup|createconsumer", arity = 5, write, denyoom, keys = insert(2),
    syntax = "key group consumer")]
fn create_consumer(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name, consumer) = args.parse()?;
    let now = txn.now();
    let created = update_group(txn, key, name, NEW_CONSUMER_EVENT, |_, group, changed| {
        *changed = group.create_consumer(consumer, now);
        Ok(*changed)
    })?;
    reply.flag(created);
    Ok(())
}

/// Removes a consumer from a group, and returns the number of pending entries that went with it.
#[command(stream, name = "xgroup|delconsumer", arity = 5, write, keys = delete(2),
    syntax = "key group consumer")]
fn delete_consumer(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, name, consumer) = args.parse()?;
    let event = Event::stream("xgroup-delconsumer").unsignalled();
    let held = update_group(txn, key, name, event, |_, group, changed| {
        let held = group.delete_consumer(consumer);
        *changed = held.is_some();
        Ok(held.unwrap_or(0))
    })?;
    reply.count(held);
    Ok(())
}

fn update_group<R>(
    txn: &mut Txn,
    key: Key,
    name: &[u8],
    event: Event,
    change: impl FnOnce(&Stream, &mut Group, &mut bool) -> Result<R>,
) -> Result<R> {
    update_stream(txn, key, event, |stream, changed| {
        let result = stream.with_group(name, |stream, group| change(stream, group, changed));
        result.ok_or_else(|| no_group(key, name))?
    })?
    .ok_or(NO_KEY)
}

#[derive(Default)]
struct Options {
    creates_stream: bool,
    entries_read: Option<u64>,
}

impl Options {
    fn parse(args: &mut Args, may_create: bool) -> Result<Self> {
        let most_words = 2 + usize::from(may_create);
        let too_many = args.len() > most_words;
        let mut options = Self::default();
        while let Some(option) = args.option() {
            match &*option {
                b"MKSTREAM" if may_create => options.creates_stream = true,
                b"ENTRIESREAD" if !args.is_empty() => {
                    options.entries_read = match args.parse::<i64>()? {
                        ..-1 => {
                            return Err(Error::Fixed(
                                "ERR value for ENTRIESREAD must be positive or -1",
                            ));
                        }
                        read => read.try_into().ok(),
                    };
                }
                _ => return Err(bad_subcommand(args, "XGROUP")),
            }
        }
        if too_many {
            return Err(bad_subcommand(args, "XGROUP"));
        }
        Ok(options)
    }

    /// A group cannot have read more than was added.
    fn entries_read(&self, stream: &Stream) -> Option<u64> {
        self.entries_read.map(|read| read.min(stream.entries_added))
    }
}
