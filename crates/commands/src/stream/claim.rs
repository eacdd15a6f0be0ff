//! Taking over entries that other consumers have not acknowledged.

use minium_collections::UnixMillis;
use minium_collections::stream::StreamId;

use super::delivery::{Delivery, Recipient, one_more};
use super::{find_group, id, parse_int_or, peek_stream, write_entry};
use crate::prelude::*;

/// `XAUTOCLAIM` looks at this many pending entries for each that it may claim.
const ATTEMPTS_PER_CLAIM: usize = 10;
const DEFAULT_CLAIMS: usize = 100;
/// The greatest `COUNT` that Redis takes.
const MAX_CLAIMS: i64 = i64::MAX / 16;

/// Gives pending entries that have been idle long enough to a consumer.
#[command(stream, arity = -6, write, fast, keys = modify(1),
    syntax = "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-milliseconds] \
              [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]")]
fn xclaim(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, group, consumer) = args.parse()?;
    find_group(peek_stream(txn, key)?, key, group)?;
    let min_idle = parse_int_or(args, "ERR Invalid min-idle-time argument for XCLAIM")?;
    let id_count = args
        .clone()
        .rest()
        .take_while(|word| id::parse(word).is_ok())
        .count();
    let ids = args.repeated(id_count, 1)?;
    let options = ClaimOptions::parse(args, txn.now())?;

    Recipient {
        key,
        group,
        consumer,
    }
    .serve(txn, options.delivered_at, |delivery| {
        delivery.group.last_id = delivery.group.last_id.max(options.last_id);
        let claimed: Vec<_> = ids
            .filter(|&id| options.claim(delivery, id, min_idle) == Claim::Taken)
            .collect();
        options.write_claimed(reply, delivery, &claimed);
    })
}

/// Scans a group's pending entries, and gives those that have been idle long enough to a consumer.
#[command(stream, arity = -6, write, fast, keys = delete(1),
    syntax = "key group consumer min-idle-time start [COUNT count] [JUSTID]")]
fn xautoclaim(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, group, consumer) = args.parse()?;
    let min_idle = parse_int_or(args, "ERR Invalid min-idle-time argument for XAUTOCLAIM")?;
    let start = id::parse_start(args.parse()?)?;
    let (mut options, mut count) = (ClaimOptions::new(txn.now()), DEFAULT_CLAIMS);
    while let Some(option) = args.option() {
        match &*option {
            b"COUNT" => {
                count = args.int_in(1..=MAX_CLAIMS, Error::Fixed("ERR COUNT must be > 0"))? as usize
            }
            b"JUSTID" => options.just_ids = true,
            _ => return Err(Error::SYNTAX),
        }
    }

    Recipient {
        key,
        group,
        consumer,
    }
    .serve(txn, options.delivered_at, |delivery| {
        let first_from = |delivery: &Delivery, id| Some(delivery.group.pending_from(id).next()?.0);
        let (mut claimed, mut deleted) = (Vec::new(), Vec::new());
        let mut cursor = first_from(delivery, start);
        for _ in 0..count * ATTEMPTS_PER_CLAIM {
            let Some(id) = cursor.filter(|_| claimed.len() + deleted.len() < count) else {
                break;
            };
            match options.claim(delivery, id, min_idle) {
                Claim::Taken => claimed.push(id),
                Claim::Deleted => deleted.push(id),
                Claim::Refused => {}
            }
            cursor = id.next().and_then(|next| first_from(delivery, next));
        }

        reply.array(3);
        reply.bulk(cursor.unwrap_or(StreamId::MIN).text());
        options.write_claimed(reply, delivery, &claimed);
        reply.bulks(deleted.iter().map(|id| id.text()));
    })
}

#[derive(PartialEq, Eq)]
enum Claim {
    Taken,
    Refused,
    /// The entry is not in the stream, and is no longer pending.
    Deleted,
}

#[derive(Default)]
struct ClaimOptions {
    delivered_at: UnixMillis,
    deliveries: Option<u64>,
    /// Also take entries that are not pending.
    force: bool,
    /// Reply with ids only, and count no delivery.
    just_ids: bool,
    last_id: StreamId,
}

impl ClaimOptions {
    fn new(now: UnixMillis) -> Self {
        Self {
            delivered_at: now,
            ..Self::default()
        }
    }

    fn parse(args: &mut Args, now: UnixMillis) -> Result<Self> {
        let mut options = Self::new(now);
        while let Some(option) = args.option() {
            match (&*option, args.len()) {
                (b"FORCE", _) => options.force = true,
                (b"JUSTID", _) => options.just_ids = true,
                (b"IDLE", 1..) => {
                    let idle = parse_int_or(args, "ERR Invalid IDLE option argument for XCLAIM")?;
                    options.delivered_at = now.saturating_sub(idle);
                }
                (b"TIME", 1..) => {
                    options.delivered_at =
                        parse_int_or(args, "ERR Invalid TIME option argument for XCLAIM")?;
                }
                (b"RETRYCOUNT", 1..) => {
                    let count =
                        parse_int_or(args, "ERR Invalid RETRYCOUNT option argument for XCLAIM")?;
                    options.deliveries = count.try_into().ok();
                }
                (b"LASTID", 1..) => options.last_id = args.parse()?,
                _ => {
                    return Err(Error::concat(&[
                        b"ERR Unrecognized XCLAIM option '",
                        option.original,
                        b"'",
                    ]));
                }
            }
        }
        // The client's clock may differ from ours, so an impossible time is no error.
        if !(0..=now).contains(&options.delivered_at) {
            options.delivered_at = now;
        }
        Ok(options)
    }

    fn claim(&self, delivery: &mut Delivery, id: StreamId, min_idle: i64) -> Claim {
        if delivery.stream.get(id).is_none() {
            delivery.drop_deleted(id);
            return Claim::Deleted;
        }
        let so_far = match delivery.group.pending(id) {
            Some(pending) if pending.is_idle_for(min_idle, delivery.now) => pending.deliveries,
            None if self.force => 1,
            _ => return Claim::Refused,
        };
        let counted = if self.just_ids {
            so_far
        } else {
            one_more(so_far)
        };
        delivery.hand_out(id, self.deliveries.unwrap_or(counted));
        delivery.active = true;
        Claim::Taken
    }

    fn write_claimed(&self, reply: &mut Reply, delivery: &Delivery, ids: &[StreamId]) {
        reply.array(ids.len());
        for &id in ids {
            match delivery.stream.get(id) {
                Some(entry) if !self.just_ids => write_entry(reply, entry),
                _ => reply.bulk(id.text()),
            }
        }
    }
}
