//! Deadlines of keys.

use minium_collections::{Entry, UnixMillis};
use minium_text::{NumberText, parse_int};

use crate::deadline::{DeadlineCondition, TimeForm, invalid_expire_time};
use crate::prelude::*;

/// Makes a key expire after some seconds.
#[command(generic, arity = -3, write, fast, keys = modify(1), syntax = "key seconds [NX|XX|GT|LT]")]
fn expire(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    set_deadline(txn, args, reply, TimeForm::Seconds)
}

/// Makes a key expire after some milliseconds.
#[command(generic, arity = -3, write, fast, keys = modify(1), syntax = "key milliseconds [NX|XX|GT|LT]")]
fn pexpire(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    set_deadline(txn, args, reply, TimeForm::Millis)
}

/// Makes a key expire at a Unix time in seconds.
#[command(generic, arity = -3, write, fast, keys = modify(1), syntax = "key unix-seconds [NX|XX|GT|LT]")]
fn expireat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    set_deadline(txn, args, reply, TimeForm::UnixSeconds)
}

/// Makes a key expire at a Unix time in milliseconds.
#[command(generic, arity = -3, write, fast, keys = modify(1),
    syntax = "key unix-milliseconds [NX|XX|GT|LT]")]
fn pexpireat(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    set_deadline(txn, args, reply, TimeForm::UnixMillis)
}

fn set_deadline(txn: &mut Txn, args: &mut Args, reply: &mut Reply, form: TimeForm) -> Result {
    let (key, amount) = args.parse()?;
    let condition = parse_condition(args)?;
    let amount = parse_int(amount).ok_or(Error::NOT_INTEGER)?;
    let deadline = form
        .deadline(amount, txn.now())
        .ok_or_else(|| invalid_expire_time(args))?;

    let allowed = txn
        .peek(key)
        .is_some_and(|entry| condition.allows(entry.deadline(), deadline));
    if allowed {
        expire_at(txn, key, deadline);
    }
    reply.flag(allowed);
    Ok(())
}

fn parse_condition(args: &mut Args) -> Result<DeadlineCondition> {
    let mut condition = DeadlineCondition::default();
    while let Some(option) = args.option() {
        if !condition.add(&option) {
            return Err(Error::concat(&[
                b"ERR Unsupported option ",
                option.original,
            ]));
        }
    }
    if condition.if_none && (condition.if_some || condition.if_later || condition.if_earlier) {
        return Err(Error::Fixed(
            "ERR NX and XX, GT or LT options at the same time are not compatible",
        ));
    }
    if condition.if_later && condition.if_earlier {
        return Err(Error::Fixed(
            "ERR GT and LT options at the same time are not compatible",
        ));
    }
    Ok(condition)
}

/// Gives an existing key a deadline, or deletes it if that has passed.
pub(crate) fn expire_at(txn: &mut Txn, key: Key, deadline: UnixMillis) {
    if txn.has_passed(deadline) {
        txn.delete(key);
        txn.log(&[b"DEL", &key]);
    } else {
        txn.set_deadline(key, Some(deadline));
        txn.log(&[b"PEXPIREAT", &key, &NumberText::int(deadline)]);
    }
}

/// Removes a key's deadline.
#[command(generic, arity = 2, write, fast, keys = modify(1), syntax = "key")]
fn persist(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let expiring = txn.peek(key).and_then(Entry::deadline).is_some();
    if expiring {
        txn.set_deadline(key, None);
    }
    reply.flag(expiring);
    Ok(())
}

/// Returns the seconds that a key has left.
#[command(generic, arity = 2, readonly, fast, keys = read(1), syntax = "key")]
fn ttl(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    get_deadline(txn, args, reply, TimeForm::Seconds)
}

/// Returns the milliseconds that a key has left.
#[command(generic, arity = 2, readonly, fast, keys = read(1), syntax = "key")]
fn pttl(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    get_deadline(txn, args, reply, TimeForm::Millis)
}

/// Returns a key's deadline as a Unix time in seconds.
#[command(generic, arity = 2, readonly, fast, keys = read(1), syntax = "key")]
fn expiretime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    get_deadline(txn, args, reply, TimeForm::UnixSeconds)
}

/// Returns a key's deadline as a Unix time in milliseconds.
#[command(generic, arity = 2, readonly, fast, keys = read(1), syntax = "key")]
fn pexpiretime(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    get_deadline(txn, args, reply, TimeForm::UnixMillis)
}

fn get_deadline(txn: &mut Txn, args: &mut Args, reply: &mut Reply, form: TimeForm) -> Result {
    const TO_NEAREST: i64 = 500;
    reply.int(match txn.inspect(args.parse()?).map(Entry::deadline) {
        None => -2,
        Some(None) => -1,
        Some(Some(deadline)) => form.express(deadline, txn.now(), TO_NEAREST),
    });
    Ok(())
}
