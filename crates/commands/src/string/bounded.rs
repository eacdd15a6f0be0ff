//! Counters with bounds and a deadline, for rate limits.

use minium_collections::{Edit, Entry, Text};
use minium_keyspace::Lifetime;
use minium_text::parse_int;

use super::set::{LifetimeOption, log_set};
use crate::extended_float::ExtendedFloat;
use crate::generic::expire_at;
use crate::prelude::*;

#[derive(Default)]
struct Options<'a> {
    by_integer: Option<i128>,
    by_float: Option<ExtendedFloat>,
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturates: bool,
    lifetime: LifetimeOption<'a>,
    keeps_deadline: bool,
}

/// The number after the command and the increment that was applied, as text.
struct Outcome {
    value: String,
    applied: String,
    /// False if a bound refused the increment.
    accepted: bool,
}

/// Adds to a number within bounds, and sets its deadline.
#[command(string, arity = -2, write, denyoom, fast, keys = update(1),
    syntax = "key [BYFLOAT float|BYINT integer] [SATURATE] [LBOUND lower] [UBOUND upper] \
              [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST] [ENX]")]
fn increx(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let options = parse_options(args)?;
    match options.by_float {
        Some(amount) => increase(txn, args, reply, key, amount, &options),
        None => {
            let amount = options.by_integer.unwrap_or(1);
            increase(txn, args, reply, key, amount, &options)
        }
    }
}

fn increase<N: Number>(
    txn: &mut Txn,
    args: &Args,
    reply: &mut Reply,
    key: Key,
    amount: N,
    options: &Options,
) -> Result {
    let bounds = bounds(options)?;
    if options.keeps_deadline && matches!(options.lifetime, LifetimeOption::Absent) {
        return Err(Error::Fixed("ERR ENX flag requires an expiration"));
    }
    let mut lifetime = options
        .lifetime
        .resolve(args, txn.now(), Lifetime::Unchanged)?;
    let current = txn.peek(key);
    let deadline = current.and_then(Entry::deadline);
    let outcome = add(current, amount, bounds, options.saturates)?;

    reply.array(2);
    for text in [&outcome.value, &outcome.applied] {
        match parse_int(text.as_bytes()) {
            Some(integer) if options.by_float.is_none() => reply.int(integer),
            _ => reply.double_text(text.as_bytes()),
        }
    }
    if !outcome.accepted {
        return Ok(());
    }

    let event = Event::string(if options.by_float.is_some() {
        "incrbyfloat"
    } else {
        "incrby"
    });
    txn.update(key, event, |text: &mut Edit<Text>| {
        text.set(outcome.value.as_bytes());
        Ok(())
    })?;
    if options.keeps_deadline && deadline.is_some() {
        lifetime = Lifetime::Unchanged;
    }
    let logged = if lifetime == Lifetime::Forever {
        lifetime
    } else {
        Lifetime::Unchanged
    };
    log_set(txn, key, outcome.value.as_bytes(), logged);
    match lifetime {
        Lifetime::Until(deadline) => expire_at(txn, key, deadline),
        Lifetime::Forever if deadline.is_some() => txn.set_deadline(key, None),
        _ => {}
    }
    Ok(())
}

fn parse_options<'a>(args: &mut Args<'a>) -> Result<Options<'a>> {
    let mut options = Options::default();
    while let Some(option) = args.option() {
        let has_increment = options.by_integer.is_some() || options.by_float.is_some();
        match &*option {
            b"BYINT" if !has_increment => options.by_integer = Some(increment(args)?),
            b"BYFLOAT" if !has_increment => options.by_float = Some(increment(args)?),
            b"LBOUND" if options.lower.is_none() => options.lower = Some(args.parse()?),
            b"UBOUND" if options.upper.is_none() => options.upper = Some(args.parse()?),
            b"SATURATE" if !options.saturates => options.saturates = true,
            b"ENX" if !options.keeps_deadline => options.keeps_deadline = true,
            other if matches!(options.lifetime, LifetimeOption::Absent) => {
                options.lifetime.add(other, args, b"PERSIST")?
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    match options.lifetime {
        LifetimeOption::Opposite if options.keeps_deadline => Err(Error::SYNTAX),
        _ => Ok(options),
    }
}

fn number<N: Number>(name: &str, text: Option<&[u8]>, default: N) -> Result<N> {
    let invalid = || Error::message(format_args!("{name} is not {}", N::KIND));
    text.map_or(Some(default), N::parse).ok_or_else(invalid)
}

fn increment<N: Number>(args: &mut Args) -> Result<N> {
    let amount = number("Increment", Some(args.parse()?), N::ZERO)?;
    if !amount.is_storable() {
        return Err(Error::Fixed("ERR BYFLOAT increment cannot be Infinity"));
    }
    Ok(amount)
}

fn bounds<N: Number>(options: &Options) -> Result<(N, N)> {
    let smallest = N::ZERO.minus(N::largest()).minus(N::ASYMMETRY);
    let lower = number("LBOUND", options.lower, smallest)?;
    let upper = number("UBOUND", options.upper, N::largest())?;
    if lower > upper {
        return Err(Error::Fixed("ERR LBOUND can't be greater than UBOUND"));
    }
    Ok((lower, upper))
}

fn add<N: Number>(
    current: Option<&Entry>,
    increment: N,
    (lower, upper): (N, N),
    saturates: bool,
) -> Result<Outcome> {
    let text = current
        .map(|entry| entry.text().ok_or(Error::WRONG_TYPE))
        .transpose()?;
    let old = number("value", text.as_deref(), N::ZERO)?;
    if !old.is_storable() {
        return Err(Error::Fixed("ERR value cannot be Infinity"));
    }

    let sum = old.minus(N::ZERO.minus(increment));
    let (new, accepted) = match (sum < lower, sum > upper || !sum.is_storable()) {
        (false, false) => (sum, true),
        _ if !saturates => (old, false),
        (true, _) => (lower, true),
        (false, true) => (upper, true),
    };
    let applied = new.minus(old);
    if !applied.is_storable() {
        return Err(Error::Fixed("ERR applied increment would overflow"));
    }
    Ok(Outcome {
        value: new.to_text(),
        applied: applied.to_text(),
        accepted,
    })
}

/// Arithmetic that may leave the storable range without failing.
trait Number: Copy + PartialOrd {
    const KIND: &str;
    const ZERO: Self;
    /// How much further the range reaches below zero than above it.
    const ASYMMETRY: Self;

    fn largest() -> Self;
    fn parse(text: &[u8]) -> Option<Self>;
    fn minus(self, other: Self) -> Self;
    fn is_storable(self) -> bool;
    fn to_text(self) -> String;
}

impl Number for i128 {
    const KIND: &str = "an integer or out of range";
    const ZERO: Self = 0;
    const ASYMMETRY: Self = 1;

    fn largest() -> Self {
        i64::MAX.into()
    }

    fn parse(text: &[u8]) -> Option<Self> {
        parse_int(text).map(Self::from)
    }

    fn minus(self, other: Self) -> Self {
        self - other
    }

    fn is_storable(self) -> bool {
        i64::try_from(self).is_ok()
    }

    fn to_text(self) -> String {
        self.to_string()
    }
}

impl Number for ExtendedFloat {
    const KIND: &str = "a valid float";
    const ZERO: Self = Self::ZERO;
    const ASYMMETRY: Self = Self::ZERO;

    fn largest() -> Self {
        Self::largest()
    }

    fn parse(text: &[u8]) -> Option<Self> {
        Self::parse(text)
    }

    fn minus(self, other: Self) -> Self {
        self.minus(other)
    }

    fn is_storable(self) -> bool {
        self.is_finite()
    }

    fn to_text(self) -> String {
        self.to_text()
    }
}
