//! The pub/sub commands.
//!
//! Those that change subscriptions take the token, as does a transaction that publishes. So the
//! audience that such a transaction counts is still the audience when it commits.

use minium_commands::prelude::*;
use minium_text::glob;

use super::{Message, Topic};
use crate::executor::Call;

/// Listens to channels.
#[command(pubsub, arity = -2, denyoom, pubsub, noscript, loading, stale, token, while_subscribed,
    syntax = "channel [channel ...]")]
fn subscribe(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    join(call, args, reply, Topic::Channel)
}

/// Listens to the channels that match patterns.
#[command(pubsub, arity = -2, denyoom, pubsub, noscript, loading, stale, token, while_subscribed,
    syntax = "pattern [pattern ...]")]
fn psubscribe(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    join(call, args, reply, Topic::Pattern)
}

/// Listens to shard channels.
#[command(pubsub, arity = -2, denyoom, pubsub, noscript, loading, stale, token, while_subscribed,
    syntax = "shardchannel [shardchannel ...]")]
fn ssubscribe(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if call.nested {
        return Err(Error::Fixed(
            "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client",
        ));
    }
    join(call, args, reply, Topic::ShardChannel)
}

/// Stops listening to some channels, or to all.
#[command(pubsub, arity = -1, pubsub, noscript, loading, stale, token, while_subscribed, syntax = "[channel ...]")]
fn unsubscribe(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    leave(call, args, reply, Topic::Channel)
}

/// Stops listening to some patterns, or to all.
#[command(pubsub, arity = -1, pubsub, noscript, loading, stale, token, while_subscribed, syntax = "[pattern ...]")]
fn punsubscribe(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    leave(call, args, reply, Topic::Pattern)
}

/// Stops listening to some shard channels, or to all.
#[command(pubsub, arity = -1, pubsub, noscript, loading, stale, token, while_subscribed,
    syntax = "[shardchannel ...]")]
fn sunsubscribe(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    leave(call, args, reply, Topic::ShardChannel)
}

fn join(call: &mut Call, args: &mut Args, reply: &mut Reply, topic: Topic) -> Result {
    for name in args.rest() {
        call.server().pubsub.subscribe(call.client, topic, name);
        confirm(call, args, reply, topic, Some(name));
    }
    Ok(())
}

fn leave(call: &mut Call, args: &mut Args, reply: &mut Reply, topic: Topic) -> Result {
    let mut names: Vec<_> = args.rest().map(Into::into).collect();
    if names.is_empty() {
        names.extend(call.client.subscriptions.names(topic).cloned());
    }
    if names.is_empty() {
        confirm(call, args, reply, topic, None);
    }
    for name in names {
        call.server().pubsub.unsubscribe(call.client, topic, &name);
        // No message of this subscription may follow its end.
        if !call.nested
            && let Some(output) = reply.wire()
        {
            call.client.handle.collect_mail(output);
        }
        confirm(call, args, reply, topic, Some(&name));
    }
    Ok(())
}

fn confirm(call: &Call, args: &Args, reply: &mut Reply, topic: Topic, name: Option<&[u8]>) {
    let count = |topic| call.client.subscriptions.count(topic);
    reply.push(3);
    reply.bulk(args.spec().name);
    reply.bulk_or_null(name);
    reply.count(match topic {
        Topic::ShardChannel => count(topic),
        Topic::Channel | Topic::Pattern => count(Topic::Channel) + count(Topic::Pattern),
    });
}

/// Sends a message to a channel, and returns how many subscribers got it.
#[command(
    pubsub,
    arity = 3,
    pubsub,
    loading,
    stale,
    fast,
    may_replicate,
    syntax = "channel message"
)]
fn publish(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    send(call, args, reply, Topic::Channel)
}

/// Sends a message to a shard channel, and returns how many subscribers got it.
#[command(
    pubsub,
    arity = 3,
    pubsub,
    loading,
    stale,
    fast,
    may_replicate,
    syntax = "shardchannel message"
)]
fn spublish(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    send(call, args, reply, Topic::ShardChannel)
}

fn send(call: &mut Call, args: &mut Args, reply: &mut Reply, topic: Topic) -> Result {
    let (channel, payload) = args.parse::<(&[u8], &[u8])>()?;
    call.replicate_message(args.argv())?;
    let pubsub = &call.server().pubsub;
    if call.nested {
        call.executor.post_notices();
        call.executor.outbox.push(Message {
            topic,
            channel: channel.into(),
            payload: payload.into(),
        });
        reply.count(pubsub.audience_size(topic, channel));
    } else {
        reply.count(pubsub.publish(topic, channel, payload));
    }
    Ok(())
}

/// Lists the channels that have subscribers.
#[command(pubsub, name = "pubsub|channels", arity = -2, pubsub, loading, stale, syntax = "[pattern]")]
fn channels(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    list(call, args, reply, Topic::Channel)
}

/// Lists the shard channels that have subscribers.
#[command(pubsub, name = "pubsub|shardchannels", arity = -2, pubsub, loading, stale, syntax = "[pattern]")]
fn shard_channels(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    list(call, args, reply, Topic::ShardChannel)
}

fn list(call: &mut Call, args: &mut Args, reply: &mut Reply, topic: Topic) -> Result {
    let pattern = args.optional()?.unwrap_or(b"*".as_slice());
    args.finish().map_err(|_| args.bad_subcommand_syntax())?;
    let mut names = call.server().pubsub.names(topic);
    names.retain(|name| glob::matches(pattern, name));
    reply.bulks(names);
    Ok(())
}

/// Counts the subscribers of each channel.
#[command(pubsub, name = "pubsub|numsub", arity = -2, pubsub, loading, stale, syntax = "[channel ...]")]
fn numsub(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    count_subscribers(call, args, reply, Topic::Channel)
}

/// Counts the subscribers of each shard channel.
#[command(pubsub, name = "pubsub|shardnumsub", arity = -2, pubsub, loading, stale, syntax = "[shardchannel ...]")]
fn shard_numsub(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    count_subscribers(call, args, reply, Topic::ShardChannel)
}

fn count_subscribers(call: &mut Call, args: &mut Args, reply: &mut Reply, topic: Topic) -> Result {
    reply.array(args.len() * 2);
    for name in args.rest() {
        reply.bulk(name);
        reply.count(call.server().pubsub.subscriber_count(topic, name));
    }
    Ok(())
}

/// Counts the patterns that have subscribers.
#[command(pubsub, name = "pubsub|numpat", arity = 2, pubsub, loading, stale)]
fn numpat(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.count(call.server().pubsub.name_count(Topic::Pattern));
    Ok(())
}
