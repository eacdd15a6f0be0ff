//! Replacing whole strings, and the conditions under which that happens.

use minium_collections::{Entry, UnixMillis};
use minium_keyspace::Lifetime;
use minium_text::{NumberText, parse_int};

use crate::deadline::{TimeForm, invalid_expire_time};
use crate::prelude::*;
use crate::{KeyAccess, key_spec};

/// Sets a string, replacing a value of any type.
#[command(string, arity = -3, write, denyoom, keys = update(1).varying(set_access),
    syntax = "key value [NX|XX|IFEQ value|IFNE value|IFDEQ digest|IFDNE digest] [GET] \
              [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]")]
fn set(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, value) = args.parse()?;
    if args.is_empty() {
        txn.set_text(key, value, Lifetime::Forever);
        reply.ok();
        return Ok(());
    }

    let (mut condition, mut lifetime, mut returns_old) =
        (Condition::Always, LifetimeOption::Absent, false);
    while let Some(option) = args.option() {
        if &*option == b"GET" {
            returns_old = true;
        } else if !condition.add(&option, args)? {
            lifetime.add(&option, args, b"KEEPTTL")?;
        }
    }
    let lifetime = lifetime.resolve(args, txn.now(), Lifetime::Forever)?;
    let allowed = condition.holds(txn, key)?;

    match (returns_old, allowed) {
        (true, _) => reply.bulk_or_null(txn.text(key)?),
        (false, true) => reply.ok(),
        (false, false) => reply.null(),
    }
    if allowed {
        write(txn, key, value, lifetime);
    }
    Ok(())
}

/// `GET` reveals the old value, and so do the conditions that compare with it.
fn set_access(argv: minium_resp::Argv) -> KeyAccess {
    let reveals = |word: &[u8]| {
        word.eq_ignore_ascii_case(b"GET") || word.to_ascii_uppercase().starts_with(b"IF")
    };
    let spec = if argv.iter().skip(3).any(reveals) {
        key_spec::update
    } else {
        key_spec::overwrite
    };
    spec(1).access
}

/// Sets a string if the key is missing.
#[command(string, arity = 3, write, denyoom, fast, keys = create(1), syntax = "key value")]
fn setnx(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    msetnx(txn, args, reply)
}

/// Sets a string that lives for some seconds.
#[command(string, arity = 4, write, denyoom, keys = overwrite(1), syntax = "key seconds value")]
fn setex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    set_expiring(txn, args, reply, TimeForm::Seconds)
}

/// Sets a string that lives for some milliseconds.
#[command(string, arity = 4, write, denyoom, keys = overwrite(1), syntax = "key milliseconds value")]
fn psetex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    set_expiring(txn, args, reply, TimeForm::Millis)
}

fn set_expiring(txn: &mut Txn, args: &mut Args, reply: &mut Reply, form: TimeForm) -> Result {
    let (key, amount, value) = args.parse()?;
    let lifetime =
        LifetimeOption::Timed(form, amount).resolve(args, txn.now(), Lifetime::Forever)?;
    write(txn, key, value, lifetime);
    reply.ok();
    Ok(())
}

/// Sets a string and returns the one that it replaces.
#[command(string, arity = 3, write, denyoom, fast, keys = update(1), syntax = "key value")]
fn getset(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, value) = args.parse()?;
    reply.bulk_or_null(txn.text(key)?);
    write(txn, key, value, Lifetime::Forever);
    Ok(())
}

/// Sets several strings at once.
#[command(string, arity = -3, write, denyoom, keys = overwrite(1).to(-1).step(2),
    syntax = "key value [key value ...]")]
fn mset(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    for (key, value) in args.pairs()? {
        txn.set_text(key, value, Lifetime::Forever);
    }
    reply.ok();
    Ok(())
}

/// Sets several strings at once, if all the keys are missing.
#[command(string, arity = -3, write, denyoom, keys = create(1).to(-1).step(2),
    syntax = "key value [key value ...]")]
fn msetnx(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let pairs = args.pairs()?;
    let allowed = pairs.clone().all(|(key, _)| txn.peek(key).is_none());
    if allowed {
        pairs.for_each(|(key, value)| txn.set_text(key, value, Lifetime::Forever));
    }
    reply.flag(allowed);
    Ok(())
}

/// Sets several strings at once, with one deadline.
#[command(string, arity = -4, write, denyoom, keys = overwrite(1).counted().step(2),
    syntax = "numkeys key value [key value ...] [NX|XX] \
              [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]")]
fn msetex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let count = args.int_in(
        1..=i32::MAX.into(),
        Error::Fixed("ERR invalid numkeys value"),
    )?;
    let pairs = args.repeated::<(Key, &[u8])>(count as usize, 2);
    let pairs = pairs.map_err(|_| Error::Fixed("ERR wrong number of key-value pairs"))?;
    let (mut condition, mut lifetime) = (Condition::Always, LifetimeOption::Absent);
    while let Some(option) = args.option() {
        if !(matches!(&*option, b"NX" | b"XX") && condition.add(&option, args)?) {
            lifetime.add(&option, args, b"KEEPTTL")?;
        }
    }
    let lifetime = lifetime.resolve(args, txn.now(), Lifetime::Forever)?;

    let allowed = pairs
        .clone()
        .all(|(key, _)| matches!(condition.holds(txn, key), Ok(true)));
    if allowed {
        pairs.for_each(|(key, value)| write(txn, key, value, lifetime));
    }
    reply.flag(allowed);
    Ok(())
}

/// Deletes a key, if its string or the string's digest is as expected.
#[command(string, arity = -2, write, fast, keys = delete(1),
    syntax = "key [IFEQ value|IFNE value|IFDEQ digest|IFDNE digest]")]
fn delex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    if !matches!(args.len(), 0 | 2) {
        return Err(args.wrong_arity());
    }
    let mut condition = Condition::Always;
    if let Some(entry) = txn.peek(key)
        && let Some(option) = args.option()
    {
        if entry.text().is_none() {
            return Err(Error::Fixed(
                "ERR Key should be of string type if conditions are specified",
            ));
        }
        if !option.starts_with(b"IF") || !condition.add(&option, args)? {
            return Err(Error::Fixed(
                "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE",
            ));
        }
    }
    delete_if(txn, key, condition, reply)
}

/// Deletes a string if it is as expected.
#[command(string, arity = 3, write, fast, keys = take(1), syntax = "key value")]
fn delifeq(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, value) = args.parse()?;
    delete_if(txn, key, Condition::Value { equal: true, value }, reply)
}

fn delete_if(txn: &mut Txn, key: Key, condition: Condition, reply: &mut Reply) -> Result {
    let deleted = condition.holds(txn, key)? && txn.delete(key);
    if deleted {
        txn.log(&[b"DEL", &key]);
    }
    reply.flag(deleted);
    Ok(())
}

/// Returns the XXH3 hash of a string, in hexadecimal.
#[command(string, arity = 2, readonly, fast, keys = read(1), syntax = "key")]
fn digest(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(txn.text(args.parse()?)?.map(|text| digest_of(&text)));
    Ok(())
}

fn digest_of(text: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text))
}

/// Sets a string, and logs that with no condition and an absolute deadline.
#[inline]
fn write(txn: &mut Txn, key: Key, value: &[u8], lifetime: Lifetime) {
    if let Lifetime::Until(deadline) = lifetime
        && txn.has_passed(deadline)
    {
        if txn.delete(key) {
            txn.log(&[b"DEL", &key]);
        }
        return;
    }
    txn.set_text(key, value, lifetime);
    if let Lifetime::Until(_) = lifetime {
        txn.notify(key, Event::generic("expire"));
    }
    log_set(txn, key, value, lifetime);
}

#[inline]
pub(super) fn log_set(txn: &mut Txn, key: Key, value: &[u8], lifetime: Lifetime) {
    match lifetime {
        _ if !txn.policy.records_effects => {}
        Lifetime::Forever => txn.log(&[b"SET", &key, value]),
        Lifetime::Unchanged => txn.log(&[b"SET", &key, value, b"KEEPTTL"]),
        Lifetime::Until(at) => txn.log(&[b"SET", &key, value, b"PXAT", &NumberText::int(at)]),
    }
}

#[derive(Clone, Copy)]
enum Condition<'a> {
    Always,
    Exists(bool),
    Value { equal: bool, value: &'a [u8] },
    Digest { equal: bool, digest: &'a [u8] },
}

impl<'a> Condition<'a> {
    /// False if `option` is not a condition. Only the same condition may be given twice.
    #[inline]
    fn add(&mut self, option: &[u8], args: &mut Args<'a>) -> Result<bool> {
        let new = match option {
            b"NX" | b"XX" => Self::Exists(option == b"XX"),
            b"IFEQ" | b"IFNE" => Self::Value {
                equal: option == b"IFEQ",
                value: args.parse()?,
            },
            b"IFDEQ" | b"IFDNE" => Self::Digest {
                equal: option == b"IFDEQ",
                digest: args.parse()?,
            },
            _ => return Ok(false),
        };
        match (std::mem::replace(self, new), new) {
            (Self::Always, _) => Ok(true),
            (Self::Exists(old), Self::Exists(new))
            | (Self::Value { equal: old, .. }, Self::Value { equal: new, .. })
            | (Self::Digest { equal: old, .. }, Self::Digest { equal: new, .. })
                if old == new =>
            {
                Ok(true)
            }
            _ => Err(Error::SYNTAX),
        }
    }

    #[inline]
    fn holds(self, txn: &mut Txn, key: Key) -> Result<bool> {
        fn text(entry: Option<&Entry>) -> Result<Option<minium_collections::Bytes<'_>>> {
            entry
                .map(|entry| entry.text().ok_or(Error::WRONG_TYPE))
                .transpose()
        }
        Ok(match self {
            Self::Always => true,
            Self::Exists(wanted) => txn.peek(key).is_some() == wanted,
            Self::Value { equal, value } => {
                (text(txn.peek(key))?.as_deref() == Some(value)) == equal
            }
            Self::Digest { equal, digest } => match text(txn.peek(key))? {
                None => !equal,
                Some(_) if digest.len() != 16 => {
                    return Err(Error::Fixed(
                        "ERR must be exactly 16 hexadecimal characters",
                    ));
                }
                Some(text) => digest_of(&text).as_bytes().eq_ignore_ascii_case(digest) == equal,
            },
        })
    }
}

/// A deadline option whose number is checked only after the whole syntax has been.
#[derive(Clone, Copy, Default)]
pub(super) enum LifetimeOption<'a> {
    #[default]
    Absent,
    /// `KEEPTTL` or `PERSIST`: the opposite of the command's default.
    Opposite,
    Timed(TimeForm, &'a [u8]),
}

impl<'a> LifetimeOption<'a> {
    /// Any word but a time form or `opposite` is a syntax error, and so is a mix of them.
    #[inline]
    pub(super) fn add(&mut self, option: &[u8], args: &mut Args<'a>, opposite: &[u8]) -> Result {
        *self = match (*self, TimeForm::of_option(option)) {
            (Self::Absent, Some(form)) => Self::Timed(form, args.parse()?),
            (Self::Timed(old, _), Some(form)) if old == form => Self::Timed(form, args.parse()?),
            (Self::Absent | Self::Opposite, None) if option == opposite => Self::Opposite,
            _ => return Err(Error::SYNTAX),
        };
        Ok(())
    }

    #[inline]
    pub(super) fn resolve(
        self,
        args: &Args,
        now: UnixMillis,
        default: Lifetime,
    ) -> Result<Lifetime> {
        match (self, default) {
            (Self::Absent, _) => Ok(default),
            (Self::Opposite, Lifetime::Forever) => Ok(Lifetime::Unchanged),
            (Self::Opposite, _) => Ok(Lifetime::Forever),
            (Self::Timed(form, amount), _) => {
                let amount = parse_int(amount).ok_or(Error::NOT_INTEGER)?;
                let deadline = form.deadline(amount, now).filter(|_| amount > 0);
                deadline
                    .map(Lifetime::Until)
                    .ok_or_else(|| invalid_expire_time(args))
            }
        }
    }
}
