//! `MULTI` blocks and `WATCH`.

use std::sync::atomic::Ordering;

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_keyspace::OwnedKey;

use crate::executor::Call;

/// Starts queueing commands for `EXEC`.
#[command(
    transactions,
    arity = 1,
    noscript,
    loading,
    stale,
    fast,
    allow_busy,
    unqueued
)]
fn multi(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    if call.client.queue.is_some() {
        return Err(Error::Fixed("ERR MULTI calls can not be nested"));
    }
    call.client.queue = Some(call.executor.spare_queue.take().unwrap_or_default());
    reply.ok();
    Ok(())
}

/// Drops the queued commands.
#[command(
    transactions,
    arity = 1,
    noscript,
    loading,
    stale,
    fast,
    allow_busy,
    unqueued
)]
fn discard(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    call.client
        .queue
        .take()
        .ok_or(Error::Fixed("ERR DISCARD without MULTI"))?;
    unwatch(call, args, reply)
}

/// Runs the queued commands as one transaction, unless a watched key has changed.
#[command(
    transactions,
    arity = 1,
    noscript,
    loading,
    stale,
    skip_slowlog,
    unqueued
)]
fn exec(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    if !try_lock_block(call)? {
        return Err(Error::Retry);
    }

    let queue = call.client.queue.take().unwrap_or_default();
    let touched = watched_key_changed(call);
    call.client.unwatch(call.executor.server);
    if queue.spoiled {
        return Err(Error::Fixed(
            "EXECABORT Transaction discarded because of previous errors.",
        ));
    }
    if touched {
        reply.null_array();
        return Ok(());
    }

    reply.array(queue.commands.len());
    for (command, argv, hashes) in queue.iter() {
        call.executor.follow_login(call.client);
        let admitted = call.executor.refuse_on_replica(command.spec.flags);
        match admitted.and_then(|()| call.executor.authorize_queued(call.client, command, argv)) {
            Ok(()) => call.run_nested(command, argv, hashes, reply),
            Err(error) => call
                .executor
                .refuse(call.client, Some(command), &error, reply),
        }
    }
    call.executor.spare_queue = queue.recycle();
    Ok(())
}

/// Locks the keys of the queued commands, and those that are watched.
fn try_lock_block(call: &mut Call) -> Result<bool> {
    let queue = call.client.queue.as_mut();
    let queue = queue.ok_or(Error::Fixed("ERR EXEC without MULTI"))?;
    let own_shards = queue.shards.len();
    if let Some(watch) = &call.client.watch {
        let watched = watch.keys.keys().map(|key| key.key().shard() as u16);
        queue.shards.extend(watched);
    }
    let needs_token = queue.flags.intersects(Flags::TOKEN | Flags::PUBSUB);
    let locked = call.executor.try_begin(&queue.shards, needs_token);
    queue.shards.truncate(own_shards);
    Ok(locked)
}

fn watched_key_changed(call: &mut Call) -> bool {
    let Some(watch) = &call.client.watch else {
        return false;
    };
    // Expiry is a change too, even where the key is only hidden.
    let expired = watch.keys.iter().any(|(key, existed)| {
        *existed
            && call
                .executor
                .txn
                .in_db(key.db, |txn| txn.peek(key.key()).is_none())
    });
    expired || watch.touched.load(Ordering::Relaxed)
}

/// Makes the next `EXEC` fail if any of these keys changes first.
#[command(transactions, arity = -2, noscript, loading, stale, fast, allow_busy, unqueued,
    keys = inspect(1).to(-1), syntax = "key [key ...]")]
fn watch(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if call.client.queue.is_some() {
        return Err(Error::Fixed("ERR WATCH inside MULTI is not allowed"));
    }
    let txn = &mut call.executor.txn;
    let watch = call.client.watch.get_or_insert_default();
    for key in args.rest_keys() {
        let exists = txn.peek(key).is_some();
        watch
            .keys
            .entry(OwnedKey::new(txn.db(), key))
            .or_insert_with_key(|key| {
                txn.keyspace().watch(key, &watch.touched);
                exists
            });
    }
    reply.ok();
    Ok(())
}

/// Forgets all watched keys.
#[command(transactions, arity = 1, noscript, loading, stale, fast, allow_busy)]
fn unwatch(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    call.client.unwatch(call.executor.server);
    reply.ok();
    Ok(())
}
