//! Taking elements on lease.

use minium_collections::list::{Receipt, Terms};
use minium_collections::{Edit, List, ValueType};
use minium_keyspace::{EmptyReply, LEASE_EFFECT, Wait};
use minium_resp::Argv;
use minium_text::NumberText;

use super::{parse_count, parse_dead, parse_lease};
use crate::Timeout;
use crate::pop::Patience;
use crate::prelude::*;

/// The position of the first option. From there on, words come in pairs.
const FIRST_OPTION: usize = 4;

/// Leases elements of a list, which return to it unless they are acknowledged in time.
#[command(list, name = "queue.take", arity = -4, write, blocking,
    keys = [take(1), insert(FIRST_OPTION).found_by(dead_list)],
    syntax = "key LEFT|RIGHT lease-ms [COUNT count] [BLOCK ms] [DEAD key AFTER deliveries]")]
fn queue_take(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, end) = args.parse::<(Key, _)>()?;
    let mut terms = Terms {
        end,
        taken_at: txn.now(),
        deadline: parse_lease(txn, args)?,
        dead: None,
    };
    let (mut count, mut patience) = (1, Patience::None);
    while let Some(option) = args.option() {
        match &*option {
            b"COUNT" => count = parse_count(args)?,
            b"BLOCK" => {
                patience = Patience::Until(Timeout::parse_millis(args)?.deadline(txn.now())?);
            }
            b"DEAD" => terms.dead = Some(parse_dead(args)?),
            _ => return Err(Error::SYNTAX),
        }
    }
    if let Some((dead_list, _)) = terms.dead {
        check_dead_list(txn, key, Key::new(dead_list))?;
    }

    let nonce = txn.rng().u64(..);
    let taken = txn.update_existing(key, Event::list("queue.take"), |list: &mut Edit<List>| {
        let count = count.min(list.view().len());
        if count == 0 {
            return Ok(None);
        }
        let first = list.view().next_receipt(terms.taken_at, nonce);
        reply.array(count);
        list.lease(terms, first, count, |receipt, held| {
            reply.array(3);
            reply.bulk(receipt.text());
            reply.bulk(&held.element);
            reply.int(held.lease.deliveries.into());
        });
        Ok(Some((first, count)))
    })?;

    match (taken.flatten(), patience) {
        (Some((first, count)), _) => log_take(txn, key, terms, first, count),
        (None, Patience::None) => reply.array(0),
        (None, Patience::Until(deadline)) => {
            return Err(Wait {
                empty_reply: EmptyReply::Array,
                ..txn.wait([key], ValueType::List, deadline)
            }
            .into());
        }
    }
    Ok(())
}

fn dead_list(argv: Argv, visit: &mut dyn FnMut(usize)) {
    for (position, option) in argv.iter().enumerate().skip(FIRST_OPTION).step_by(2) {
        if option.eq_ignore_ascii_case(b"DEAD") {
            visit(position + 1);
        }
    }
}

fn check_dead_list(txn: &mut Txn, source: Key, dead_list: Key) -> Result {
    if dead_list == source {
        return Err(Error::Fixed("ERR a list cannot be its own dead list"));
    }
    // A client that has waited is served without it, and was checked when it came.
    if txn.holds(dead_list) {
        txn.peek_as::<List>(dead_list)?;
    }
    Ok(())
}

fn log_take(txn: &mut Txn, key: Key, terms: Terms, first: Receipt, count: usize) {
    let (first, count) = (first.text(), NumberText::int(count));
    let [taken_at, deadline] = [terms.taken_at, terms.deadline].map(NumberText::int);
    let head: &[&[u8]] = &[
        LEASE_EFFECT,
        &key,
        b"TAKE",
        terms.end.name().as_bytes(),
        &first,
        &count,
        &taken_at,
        &deadline,
    ];
    match terms.dead {
        Some((list, limit)) => txn.log_with(head, [list, b"AFTER", &NumberText::int(limit)]),
        None => txn.log(head),
    }
}
