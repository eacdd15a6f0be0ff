//! Deleting, moving and copying keys.

use crate::prelude::*;

const SAME_OBJECT: Error = Error::Fixed("ERR source and destination objects are the same");

/// Deletes keys. Big values are freed in the background.
#[command(generic, arity = -2, write, keys = remove(1).to(-1), syntax = "key [key ...]")]
#[command(generic, name = "unlink", arity = -2, write, fast, keys = remove(1).to(-1),
    syntax = "key [key ...]")]
fn del(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(args.rest_keys().filter(|&key| txn.delete(key)).count());
    Ok(())
}

/// Counts the keys that exist.
#[command(generic, arity = -2, readonly, fast, keys = inspect(1).to(-1), syntax = "key [key ...]")]
fn exists(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(
        args.rest_keys()
            .filter(|&key| txn.inspect(key).is_some())
            .count(),
    );
    Ok(())
}

/// Marks keys as just used, and counts those that exist.
#[command(generic, arity = -2, readonly, fast, keys = inspect(1).to(-1), syntax = "key [key ...]")]
fn touch(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let counted = std::mem::replace(&mut txn.counts_uses, true);
    reply.count(
        args.rest_keys()
            .filter(|&key| txn.get(key).is_some())
            .count(),
    );
    txn.counts_uses = counted;
    Ok(())
}

/// Returns the type of a key's value.
#[command(generic, arity = 2, readonly, fast, keys = inspect(1), syntax = "key")]
fn r#type(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.status(
        txn.inspect(args.parse()?)
            .map_or("none", |entry| entry.value_type().name()),
    );
    Ok(())
}

/// Renames a key, replacing whatever has the new name.
#[command(generic, arity = 3, write, keys = [take(1), overwrite(2)], syntax = "key newkey")]
fn rename(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (from, to) = args.parse()?;
    txn.peek(from).ok_or(Error::NO_SUCH_KEY)?;
    if from != to {
        rename_existing(txn, from, to);
    }
    reply.ok();
    Ok(())
}

/// Renames a key, if the new name is free.
#[command(generic, arity = 3, write, fast, keys = [take(1), create(2)], syntax = "key newkey")]
fn renamenx(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (from, to) = args.parse()?;
    txn.peek(from).ok_or(Error::NO_SUCH_KEY)?;
    let free = txn.peek(to).is_none();
    if free {
        rename_existing(txn, from, to);
    }
    reply.flag(free);
    Ok(())
}

fn rename_existing(txn: &mut Txn, from: Key, to: Key) {
    if let Some(entry) = txn.take(from, Event::generic("rename_from")) {
        txn.put(
            to,
            entry.renamed(to.tag(), &to),
            Event::generic("rename_to"),
        );
    }
}

/// Moves a key to another database, if the name is free there.
#[command(generic, arity = 3, write, fast, keys = update(1), syntax = "key db")]
fn r#move(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let db = args.database(txn.keyspace())?;
    if db == txn.db() {
        return Err(SAME_OBJECT);
    }
    let free = txn.in_db(db, |txn| txn.peek(key).is_none());
    let entry = free
        .then(|| txn.take(key, Event::generic("move_from")))
        .flatten();
    reply.flag(entry.is_some());
    if let Some(entry) = entry {
        txn.in_db(db, |txn| txn.put(key, entry, Event::generic("move_to")));
    }
    Ok(())
}

/// Copies a key, with its deadline.
#[command(generic, arity = -3, write, denyoom, keys = [read(1), overwrite(2)],
    syntax = "source destination [DB destination-db] [REPLACE]")]
fn copy(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (from, to) = args.parse::<(Key, Key)>()?;
    let (mut db, mut replace) = (txn.db(), false);
    while let Some(option) = args.option() {
        match &*option {
            b"DB" => db = args.database(txn.keyspace())?,
            b"REPLACE" => replace = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    if from == to && db == txn.db() {
        return Err(SAME_OBJECT);
    }

    let allowed = replace || txn.in_db(db, |txn| txn.peek(to).is_none());
    let entry = txn.get(from).filter(|_| allowed).cloned();
    reply.flag(entry.is_some());
    if let Some(entry) = entry {
        txn.in_db(db, |txn| {
            txn.put(to, entry.renamed(to.tag(), &to), Event::generic("copy_to"))
        });
    }
    Ok(())
}
