//! Values as bytes that another server can take in.

use minium_collections::{Entry, List, UnixMillis};
use minium_rdb::{Fault, payload};
use minium_text::NumberText;

use crate::deadline::{TimeForm, invalid_expire_time};
use crate::prelude::*;

/// Returns a value in the form that `RESTORE` takes.
#[command(generic, arity = 2, readonly, keys = read(1), syntax = "key")]
fn dump(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(txn.get(args.parse()?).map(payload::dump));
    Ok(())
}

/// Creates a key from what `DUMP` returned, here or on Redis or Valkey.
#[command(generic, arity = -4, write, denyoom, acl = [dangerous], keys = overwrite(1),
    syntax = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]")]
#[command(generic, name = "restore-asking", arity = -4, write, denyoom, acl = [dangerous],
    keys = overwrite(1),
    syntax = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]")]
fn restore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, ttl, dumped) = args.parse::<(Key, &[u8], &[u8])>()?;
    let options = Options::parse(args)?;
    if !options.replace && txn.peek(key).is_some() {
        return Err(Error::Fixed("BUSYKEY Target key name already exists."));
    }
    let deadline = match minium_text::parse_int(ttl).ok_or(Error::NOT_INTEGER)? {
        ..0 => return Err(Error::Fixed("ERR Invalid TTL value, must be >= 0")),
        0 => None,
        ttl => {
            let deadline = options.time_form.deadline(ttl, txn.now());
            Some(deadline.ok_or_else(|| invalid_expire_time(args))?)
        }
    };
    let mut entry = payload::restore(&key, dumped).map_err(refusal)?;
    check_dead_lists(txn, &entry)?;

    if deadline.is_some_and(|deadline| txn.has_passed(deadline)) {
        if txn.delete(key) {
            txn.log(&[b"DEL", &key]);
        }
    } else {
        // One peer's payload may mean nothing to the other, even when the value would.
        let portable = (!payload::is_portable(dumped)).then(|| payload::dump(&entry));
        log_restore(txn, key, deadline, portable.as_deref().unwrap_or(dumped));
        entry.set_deadline(deadline);
        txn.put(key, entry, Event::generic("restore"));
        txn.restore_usage(key, options.idle_seconds, options.frequency);
    }
    reply.ok();
    Ok(())
}

struct Options {
    replace: bool,
    time_form: TimeForm,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

impl Options {
    fn parse(args: &mut Args) -> Result<Self> {
        let mut options = Self {
            replace: false,
            time_form: TimeForm::Millis,
            idle_seconds: None,
            frequency: None,
        };
        while let Some(option) = args.option() {
            match &*option {
                b"REPLACE" => options.replace = true,
                b"ABSTTL" => options.time_form = TimeForm::UnixMillis,
                b"IDLETIME" if options.frequency.is_none() => {
                    let negative = Error::Fixed("ERR Invalid IDLETIME value, must be >= 0");
                    let seconds = u64::try_from(args.parse::<i64>()?);
                    options.idle_seconds = Some(seconds.map_err(|_| negative)?);
                }
                // As in Redis, it means nothing unless keys are evicted by frequency.
                b"FREQ" if options.idle_seconds.is_none() => {
                    let invalid = Error::Fixed("ERR Invalid FREQ value, must be >= 0 and <= 255");
                    let count = u8::try_from(args.parse::<i64>()?);
                    options.frequency = Some(count.map_err(|_| invalid)?);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }
}

/// A lease writes to its dead list later, so a payload may name only those that the user may write.
fn check_dead_lists(txn: &Txn, entry: &Entry) -> Result {
    let ledger = entry.view::<List>().unwrap_or_default().ledger();
    if let (Some(permit), Some(ledger)) = (&txn.permit, ledger)
        && ledger
            .iter()
            .filter_map(|(_, _, held)| held.lease.dead_list.as_deref())
            .any(|key| !permit.may_write("restore", key))
    {
        return Err(Error::Fixed("NOPERM No permissions to access a key"));
    }
    Ok(())
}

fn log_restore(txn: &mut Txn, key: Key, deadline: Option<UnixMillis>, dumped: &[u8]) {
    let deadline = NumberText::int(deadline.unwrap_or(0));
    txn.log(&[b"RESTORE", &key, &deadline, dumped, b"REPLACE", b"ABSTTL"]);
}

fn refusal(fault: Fault) -> Error {
    match fault {
        Fault::Version(_) | Fault::Checksum => {
            Error::Fixed("ERR DUMP payload version or checksum are wrong")
        }
        Fault::Module(_) | Fault::Unsupported(_) => {
            Error::message(format_args!("Bad data format: {fault}"))
        }
        _ => Error::Fixed("ERR Bad data format"),
    }
}
