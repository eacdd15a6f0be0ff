//! Looking at a queue.

use minium_collections::List;
use minium_collections::list::Stage;
use minium_text::NumberText;

use super::parse_count;
use crate::prelude::*;
use crate::scan::{Cursor, DEFAULT_COUNT};

/// Counts the ready, leased and delayed elements of a list.
#[command(list, name = "queue.info", arity = 2, readonly, fast, keys = inspect(1), syntax = "key")]
fn queue_info(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let now = txn.now();
    let list = txn.read::<List>(args.parse()?)?.unwrap_or_default();
    let ledger = list.ledger();
    let leased = ledger.map_or(0, |ledger| ledger.count(Stage::Leased));
    let oldest = ledger.and_then(|ledger| ledger.iter_from(Stage::Leased, 0).next());
    let age = oldest.map_or(0, |(_, held)| (now - held.lease.taken_at).max(0));
    let redeliveries = ledger.map_or(0, |ledger| ledger.redeliveries());

    reply.map(5);
    reply.field("ready").count(list.len());
    reply.field("leased").count(leased);
    reply.field("delayed").count(list.held_count() - leased);
    reply.field("oldest-lease-ms").int(age);
    reply.field("redeliveries").count(redeliveries as usize);
    Ok(())
}

/// Walks the leased or the delayed elements of a list, in the order in which they were taken.
#[command(list, name = "queue.leases", arity = -3, readonly, keys = read(1),
    syntax = "key cursor [COUNT count] [DELAYED]")]
fn queue_leases(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, Cursor(cursor)) = args.parse()?;
    let (mut count, mut stage) = (DEFAULT_COUNT, Stage::Leased);
    while let Some(option) = args.option() {
        match &*option {
            b"COUNT" => count = parse_count(args)?,
            b"DELAYED" => stage = Stage::Delayed,
            _ => return Err(Error::SYNTAX),
        }
    }

    let now = txn.now();
    let ledger = txn.read::<List>(key)?.unwrap_or_default().ledger();
    let leases = ledger.map(|ledger| ledger.iter_from(stage, cursor));
    let mut leases = leases.into_iter().flatten();
    let page: Vec<_> = leases.by_ref().take(count).collect();
    let next = leases.next().map_or(0, |(receipt, _)| receipt.serial);

    reply.array(2);
    reply.bulk(&*NumberText::int(next));
    reply.array(page.len());
    for (receipt, held) in page {
        reply.array(5);
        reply.bulk(receipt.text());
        reply.bulk(&held.element);
        reply.int(held.lease.deliveries.into());
        reply.int((now - held.lease.taken_at).max(0));
        reply.int((held.lease.deadline - now).max(0));
    }
    Ok(())
}
