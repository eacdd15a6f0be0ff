//! The recorded form of changes to leases, which names every receipt and every time.

use minium_collections::list::{Receipt, Stage, Terms};
use minium_collections::{Edit, List};

use super::parse_dead;
use crate::prelude::*;
use crate::{FromArgs, Word};

/// Repeats a recorded change to leases. Only the log and a primary may send it.
#[command(list, name = "queue.apply", arity = -4, write, noscript, keys = modify(1),
    syntax = "key TAKE|EXTEND|DELAY|LAPSE|DROP argument [argument ...]")]
fn queue_apply(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    // A client could give a receipt out twice.
    if !txn.is_replaying() {
        return Err(Error::Fixed(
            "ERR QUEUE.APPLY is only for the log and for replication",
        ));
    }
    let (key, action) = args.parse::<(Key, Word)>()?;
    let event = Event::list(match &*action {
        b"TAKE" => "queue.take",
        b"EXTEND" => "queue.extend",
        b"DELAY" => "queue.nack",
        b"LAPSE" => "queue.return",
        b"DROP" => "queue.dead",
        _ => return Err(Error::SYNTAX),
    });
    let applied = txn.update_existing(key, event, |list: &mut Edit<List>| {
        Ok(match &*action {
            b"TAKE" => take(list, args)?,
            b"EXTEND" => list.extend_lease(args.parse()?, args.parse()?),
            b"DELAY" => list.fail_lease(args.parse()?, Some(args.parse()?)),
            b"DROP" => list.drop_held(Stage::Dead, args.parse()?),
            _ => args
                .repeated(args.len(), 1)?
                .all(|receipt| list.lapse(receipt)),
        })
    })?;
    if applied != Some(true) {
        return Err(Error::Fixed("ERR the list is not as it was recorded"));
    }
    reply.ok();
    Ok(())
}

/// Reads `end receipt count taken-at deadline [dead-list AFTER deliveries]`.
fn take(list: &mut Edit<List>, args: &mut Args) -> Result<bool> {
    let (end, first, count, taken_at, deadline) = args.parse()?;
    let terms = Terms {
        end,
        taken_at,
        deadline,
        dead: (!args.is_empty()).then(|| parse_dead(args)).transpose()?,
    };
    let has_enough = count <= list.view().len();
    list.lease(terms, first, count, |_, _| {});
    Ok(has_enough)
}

impl FromArgs<'_> for Receipt {
    fn from_args(args: &mut Args) -> Result<Self> {
        Self::parse(args.parse()?).ok_or(Error::SYNTAX)
    }
}
