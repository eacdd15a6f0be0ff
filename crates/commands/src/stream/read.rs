//! `XREAD` and `XREADGROUP`: reading on from a position in several streams, and waiting for more.

use minium_collections::stream::StreamId;
use minium_collections::{Stream, UnixMillis, ValueType};
use minium_keyspace::Wait;
use minium_resp::{Aggregate, Argv, Deferred, Protocol, Request};
use smallvec::SmallVec;

use super::delivery::{Delivery, Recipient, USUAL_BATCH, idle_time, one_more};
use super::{
    id, parse_int_or, peek_stream, read_stream, write_each, write_entry, write_id_and_fields,
};
use crate::Timeout;
use crate::pop::Patience;
use crate::prelude::*;

/// A blocked `CLAIM` with nothing pending looks again no more often than this.
const MIN_CLAIM_RECHECK_MILLIS: i64 = 100;

/// Returns the entries after given ids in several streams, waiting for some if asked to.
#[command(stream, arity = -4, readonly, blocking, keys = read(1).found_by(find_keys),
    syntax = "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]")]
fn xread(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let options = Options::parse(txn, args, false)?;
    let mut starts = SmallVec::<(Key, StreamId), 4>::new();
    for (key, text) in sources(args)? {
        if txn.holds(key) {
            starts.push((key, parse_plain_start(read_stream(txn, key)?, text)?));
        }
    }

    let mut results = Results::default();
    for &(key, start) in &starts {
        let Some(stream) = peek_stream(txn, key)? else {
            continue;
        };
        let mut entries = stream.after(start).take(options.count).peekable();
        if entries.peek().is_some() {
            results.begin(reply, key);
            write_each(reply, entries, write_entry);
        }
    }
    results.finish(reply, options.patience, |deadline| {
        // While it waits, `$` keeps the meaning that it has now.
        let mut retry: Request = args
            .argv()
            .iter()
            .take(args.argv().len() - args.len() / 2)
            .collect();
        for (key, text) in sources(args)? {
            match text {
                b"$" => retry.push(&parse_plain_start(peek_stream(txn, key)?, text)?.text()),
                _ => retry.push(text),
            }
        }
        let wait = txn.wait(
            sources(args)?.map(|(key, _)| key),
            ValueType::Stream,
            deadline,
        );
        Ok(Wait {
            retry: Some(retry),
            ..wait
        })
    })
}

/// Hands new entries to a consumer of a group, or returns those that it has not acknowledged.
#[command(stream, arity = -7, write, blocking, keys = read(1).found_by(find_keys),
    syntax = "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] \
              STREAMS key [key ...] id [id ...]")]
fn xreadgroup(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let options = Options::parse(txn, args, true)?;
    let (group, consumer) = options
        .member
        .ok_or(Error::Fixed("ERR Missing GROUP option for XREADGROUP"))?;
    let mut starts = SmallVec::<(Key, Option<StreamId>), 4>::new();
    for (key, text) in sources(args)? {
        if !txn.holds(key) {
            continue;
        }
        if read_stream(txn, key)?
            .and_then(|stream| stream.group(group))
            .is_none()
        {
            let end = b"' in XREADGROUP with GROUP option";
            return Err(Error::concat(&[
                b"NOGROUP No such key '",
                &key,
                b"' or consumer group '",
                group,
                end,
            ]));
        }
        starts.push((key, parse_group_start(text)?));
    }

    let mut results = Results::default();
    let mut retry_at = None;
    for (key, start) in starts {
        Recipient {
            key,
            group,
            consumer,
        }
        .serve(txn, txn.now(), |delivery| {
            if let Some(start) = start {
                results.begin(reply, key);
                return write_history(reply, delivery, start, options.count);
            }
            let (idle, next_idle_at) = find_idle(delivery, &options);
            retry_at = retry_at.into_iter().chain(next_idle_at).min();
            if !idle.is_empty()
                || delivery
                    .stream
                    .last()
                    .is_some_and(|last| last.id > delivery.group.last_id)
            {
                results.begin(reply, key);
                write_deliveries(reply, delivery, &idle, &options);
            }
        })?;
    }
    results.finish(reply, options.patience, |deadline| {
        let wait = txn.wait(
            sources(args)?.map(|(key, _)| key),
            ValueType::Stream,
            deadline,
        );
        Ok(Wait {
            wakes_on_loss: true,
            retry_at,
            ..wait
        })
    })
}

/// The consumer's own pending entries after `start`. Each that still exists is delivered again.
fn write_history(reply: &mut Reply, delivery: &mut Delivery, start: StreamId, count: usize) {
    let consumer = delivery.group.consumer(delivery.consumer).into_iter();
    let held = consumer.flat_map(|consumer| consumer.pending_from(start));
    let ids: Vec<_> = held.skip_while(|&id| id == start).take(count).collect();
    reply.array(ids.len());
    for id in ids {
        if let (Some(entry), Some(pending)) = (delivery.stream.get(id), delivery.group.pending(id))
        {
            write_entry(reply, entry);
            delivery.hand_out(id, one_more(pending.deliveries));
        } else {
            reply.array(2);
            reply.bulk(id.text());
            reply.null_array();
        }
    }
}

type Ids = SmallVec<StreamId, USUAL_BATCH>;

/// The entries that `CLAIM` takes now, and the earliest time at which it could take another.
fn find_idle(delivery: &mut Delivery, options: &Options) -> (Ids, Option<UnixMillis>) {
    let mut ids = Ids::new();
    let Some(min_idle) = options.claim else {
        return (ids, None);
    };
    let (stream, now) = (delivery.stream, delivery.now);
    for (id, pending) in delivery.group.pending_by_age() {
        if ids.len() == options.count || idle_time(pending, now) < min_idle {
            return (ids, pending.delivered_at.checked_add(min_idle));
        }
        if stream.get(id).is_some() {
            ids.push(id);
        }
    }
    // Whatever another consumer is handed from now on takes this long to fall idle.
    (ids, now.checked_add(min_idle.max(MIN_CLAIM_RECHECK_MILLIS)))
}

/// Delivers the `idle` entries again, then new ones up to the count.
fn write_deliveries(
    reply: &mut Reply,
    delivery: &mut Delivery,
    idle: &[StreamId],
    options: &Options,
) {
    let stream = delivery.stream;
    let array = reply.open(Aggregate::Array);
    let mut count = 0;
    let mut write = |entry, idle_time, deliveries: u64| {
        count += 1;
        if options.claim.is_none() {
            return write_entry(reply, entry);
        }
        reply.array(4);
        write_id_and_fields(reply, entry);
        reply.int(idle_time);
        reply.int(deliveries as i64);
    };

    for &id in idle {
        if let (Some(entry), Some(pending)) = (stream.get(id), delivery.group.pending(id)) {
            write(entry, idle_time(pending, delivery.now), pending.deliveries);
            delivery.hand_out(id, one_more(pending.deliveries));
            delivery.active = true;
        }
    }
    for entry in stream
        .after(delivery.group.last_id)
        .take(options.count - idle.len())
    {
        stream.advance(delivery.group, entry.id);
        if options.awaits_ack {
            delivery.hand_out(entry.id, 1);
            delivery.active = true;
        }
        write(entry, 0, 0);
    }
    reply.close(array, count);
}

/// The reply: a map from keys to entries, or in RESP2 an array of pairs.
#[derive(Default)]
struct Results {
    open: Option<Deferred>,
    count: usize,
}

impl Results {
    /// Writes a stream's key, for its entries to follow.
    fn begin(&mut self, reply: &mut Reply, key: Key) {
        let is_map = reply.protocol() == Protocol::Resp3;
        self.open.get_or_insert_with(|| {
            reply.open(if is_map {
                Aggregate::Map
            } else {
                Aggregate::Array
            })
        });
        self.count += 1;
        if !is_map {
            reply.array(2);
        }
        reply.bulk(key);
    }

    fn finish(
        self,
        reply: &mut Reply,
        patience: Patience,
        wait: impl FnOnce(Option<UnixMillis>) -> Result<Wait>,
    ) -> Result {
        match (self.open, patience) {
            (Some(open), _) => reply.close(open, self.count),
            (None, Patience::None) => reply.null_array(),
            (None, Patience::Until(deadline)) => return Err(wait(deadline)?.into()),
        }
        Ok(())
    }
}

/// All that precedes the keys.
struct Options<'a> {
    count: usize,
    patience: Patience,
    /// The group and the consumer.
    member: Option<(&'a [u8], &'a [u8])>,
    claim: Option<i64>,
    awaits_ack: bool,
}

impl<'a> Options<'a> {
    fn parse(txn: &Txn, args: &mut Args<'a>, for_group: bool) -> Result<Self> {
        let mut options = Self {
            count: usize::MAX,
            patience: Patience::None,
            member: None,
            claim: None,
            awaits_ack: true,
        };
        let only_for_groups = |name| match for_group {
            true => Ok(()),
            false => Err(Error::message(format_args!(
                "The {name} option is only supported by XREADGROUP. You called XREAD instead."
            ))),
        };
        while let Some(option) = args.option() {
            match (&*option, args.len()) {
                (b"STREAMS", words @ 1..) if words % 2 == 0 => return Ok(options),
                (b"STREAMS", 1..) => {
                    let id = if for_group {
                        "an ID or '>'"
                    } else {
                        "an ID, '+', or '$'"
                    };
                    return Err(Error::message(format_args!(
                        "Unbalanced '{}' list of streams: for each stream key {id} must be specified.",
                        args.spec().name
                    )));
                }
                (b"COUNT", 1..) => {
                    options.count = match args.parse::<i64>()? {
                        ..=0 => usize::MAX,
                        count => count as usize,
                    };
                }
                (b"BLOCK", 1..) => {
                    options.patience =
                        Patience::Until(Timeout::parse_millis(args)?.deadline(txn.now())?);
                }
                (b"GROUP", 2..) => {
                    only_for_groups("GROUP")?;
                    options.member = Some(args.parse()?);
                }
                (b"CLAIM", 1..) => {
                    only_for_groups("CLAIM")?;
                    options.claim = match parse_int_or(
                        args,
                        "ERR min-idle-time is not an integer or out of range",
                    )? {
                        ..0 => {
                            return Err(Error::Fixed(
                                "ERR min-idle-time must be a positive integer",
                            ));
                        }
                        min_idle => Some(min_idle),
                    };
                }
                (b"NOACK", _) => {
                    only_for_groups("NOACK")?;
                    options.awaits_ack = false;
                }
                _ => break,
            }
        }
        Err(Error::SYNTAX)
    }
}

/// Each key with its id. `args` is at the first key.
fn sources<'a>(args: &Args<'a>) -> Result<impl Iterator<Item = (Key<'a>, &'a [u8])> + use<'a>> {
    let mut args = args.clone();
    let keys = args.keys(args.len() / 2)?;
    Ok(keys.zip(args.rest()))
}

/// The keys are the first half of what follows `STREAMS`.
fn find_keys(argv: Argv, visit: &mut dyn FnMut(usize)) {
    let mut at = 1;
    while let Some(word) = argv.get(at) {
        let is = |option: &str| word.eq_ignore_ascii_case(option.as_bytes());
        at += 1;
        if is("STREAMS") {
            return (at..at + (argv.len() - at) / 2).for_each(visit);
        } else if is("GROUP") {
            at += 2;
        } else if !is("NOACK") {
            at += 1;
        }
    }
}

/// The id after which `XREAD` reads.
fn parse_plain_start(stream: Option<&Stream>, text: &[u8]) -> Result<StreamId> {
    match text {
        b"$" => Ok(stream.map_or(StreamId::MIN, |stream| stream.last_id)),
        b"+" => Ok(stream
            .and_then(|stream| stream.last()?.id.previous())
            .unwrap_or(StreamId::MIN)),
        b">" => Err(Error::Fixed(
            "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> \
             <consumer> option.",
        )),
        _ => id::parse(text),
    }
}

/// The id after which `XREADGROUP` reads the consumer's history, or `None` for new entries.
fn parse_group_start(text: &[u8]) -> Result<Option<StreamId>> {
    match text {
        b">" => Ok(None),
        [sign @ (b'$' | b'+')] => Err(Error::message(format_args!(
            "The {0} ID is meaningless in the context of XREADGROUP: you want to read the history \
             of this consumer by specifying a proper ID, or use the > ID to get new messages. \
             The {0} ID would just return an empty result set.",
            char::from(*sign)
        ))),
        _ => Ok(Some(id::parse(text)?).filter(|&id| id != StreamId::MAX)),
    }
}
