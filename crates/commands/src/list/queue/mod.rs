//! Leases on the elements of a list, which make it a queue with acknowledgements.

mod apply;
mod inspect;
mod settle;
mod take;

use minium_collections::UnixMillis;

use crate::deadline::invalid_expire_time;
use crate::prelude::*;

/// Reads the length of a lease, and returns when it would end.
fn parse_lease(txn: &Txn, args: &mut Args) -> Result<UnixMillis> {
    match args.parse()? {
        millis @ 1.. => after(txn, args, millis),
        _ => Err(Error::Fixed("ERR lease must be greater than 0")),
    }
}

fn after(txn: &Txn, args: &Args, millis: i64) -> Result<UnixMillis> {
    let deadline = txn.now().checked_add(millis);
    deadline.ok_or_else(|| invalid_expire_time(args))
}

fn parse_count(args: &mut Args) -> Result<usize> {
    let error = Error::Fixed("ERR count should be greater than 0");
    Ok(args.int_in(1..=i64::MAX, error)? as usize)
}

/// Reads `key AFTER deliveries`.
fn parse_dead<'a>(args: &mut Args<'a>) -> Result<(&'a [u8], u32)> {
    let key = args.parse()?;
    if !args.keyword("AFTER") {
        return Err(Error::SYNTAX);
    }
    let error = Error::Fixed("ERR deliveries must be between 1 and 4294967295");
    Ok((key, args.int_in(1..=u32::MAX.into(), error)? as u32))
}
