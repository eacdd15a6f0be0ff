//! What a consumer does with a lease.

use minium_collections::list::{Receipt, Stage};
use minium_collections::{Edit, List};
use minium_keyspace::LEASE_EFFECT;
use minium_text::NumberText;

use super::{after, parse_lease};
use crate::prelude::*;

/// Deletes leased elements, and returns how many were still leased.
#[command(list, name = "queue.ack", arity = -3, write, fast, keys = delete(1),
    syntax = "key receipt [receipt ...]")]
fn queue_ack(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let receipts = args.rest().filter_map(Receipt::parse);
    let done = txn.update_existing(key, Event::list("queue.ack"), |list: &mut Edit<List>| {
        let done = receipts.filter(|&receipt| list.drop_held(Stage::Leased, receipt));
        Ok(done.count())
    })?;
    reply.count(done.unwrap_or(0));
    Ok(())
}

/// Gives a leased element back, now or after a delay.
#[command(list, name = "queue.nack", arity = -3, write, fast, keys = modify(1),
    syntax = "key receipt [DELAY ms]")]
fn queue_nack(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, receipt) = args.parse::<(Key, &[u8])>()?;
    let mut delayed_until = None;
    if args.keyword("DELAY") {
        delayed_until = match args.parse()? {
            0 => None,
            millis @ 1.. => Some(after(txn, args, millis)?),
            _ => return Err(Error::Fixed("ERR delay is negative")),
        };
    }
    args.finish()?;

    let mut has_dead_letters = false;
    let failed = change_lease(txn, key, receipt, "queue.nack", |list, receipt| {
        let failed = list.fail_lease(receipt, delayed_until);
        let ledger = list.view().ledger();
        has_dead_letters = ledger.is_some_and(|ledger| ledger.count(Stage::Dead) > 0);
        failed
    })?;
    if failed {
        match delayed_until.map(NumberText::int) {
            Some(time) => txn.log(&[LEASE_EFFECT, &key, b"DELAY", receipt, &time]),
            None => txn.log(&[LEASE_EFFECT, &key, b"LAPSE", receipt]),
        }
    }
    if has_dead_letters {
        txn.forward_dead_letters(key);
    }
    reply.flag(failed);
    Ok(())
}

/// Makes a lease end some time from now.
#[command(list, name = "queue.extend", arity = 4, write, fast, keys = modify(1),
    syntax = "key receipt lease-ms")]
fn queue_extend(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, receipt) = args.parse::<(Key, &[u8])>()?;
    let deadline = parse_lease(txn, args)?;
    let extended = change_lease(txn, key, receipt, "queue.extend", |list, receipt| {
        list.extend_lease(receipt, deadline)
    })?;
    if extended {
        let deadline = NumberText::int(deadline);
        txn.log(&[LEASE_EFFECT, &key, b"EXTEND", receipt, &deadline]);
    }
    reply.flag(extended);
    Ok(())
}

/// Whether the lease was there. A text that is no receipt names no lease.
fn change_lease(
    txn: &mut Txn,
    key: Key,
    receipt: &[u8],
    event: &'static str,
    change: impl FnOnce(&mut Edit<List>, Receipt) -> bool,
) -> Result<bool> {
    let changed = txn.update_existing(key, Event::list(event), |list| {
        Ok(Receipt::parse(receipt).is_some_and(|receipt| change(list, receipt)))
    })?;
    Ok(changed == Some(true))
}
