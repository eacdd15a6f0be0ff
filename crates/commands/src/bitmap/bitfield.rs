//! Reading and changing the integers packed into a string.

use minium_collections::{Edit, Text};
use smallvec::SmallVec;

use super::field::{Field, Overflow};
use super::{SETBIT, parse_offset};
use crate::prelude::*;

#[derive(Clone, Copy)]
enum Action {
    Get,
    Set(i64, Overflow),
    Increment(i64, Overflow),
}

type Steps = SmallVec<(Field, Action), 8>;

/// Reads, sets and increments integers of any width at any bit offset.
#[command(bitmap, arity = -2, write, denyoom, keys = update(1).varying(bitfield_access),
    syntax = "key [GET encoding offset | [OVERFLOW WRAP | SAT | FAIL] SET encoding offset value | \
              INCRBY encoding offset increment ...]")]
fn bitfield(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, steps) = (args.parse()?, parse_steps(txn, args)?);
    let Some(len) = written_len(&steps) else {
        return read(txn, key, &steps, reply);
    };
    txn.update(key, SETBIT, |text: &mut Edit<Text>| {
        // The string grows even for a step that then fails.
        if text.text().len() < len {
            text.padded_mut(len);
        }
        reply.array(steps.len());
        for &(field, action) in &steps {
            match perform(text, field, action) {
                Some(value) => reply.int(value),
                None => reply.null(),
            }
        }
        Ok(())
    })
}

/// Reads integers of any width at any bit offset.
#[command(bitmap, arity = -2, readonly, fast, keys = read(1),
    syntax = "key [GET encoding offset ...]")]
fn bitfield_ro(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, steps) = (args.parse()?, parse_steps(txn, args)?);
    if written_len(&steps).is_some() {
        return Err(Error::Fixed(
            "ERR BITFIELD_RO only supports the GET subcommand",
        ));
    }
    read(txn, key, &steps, reply)
}

fn read(txn: &mut Txn, key: Key, steps: &Steps, reply: &mut Reply) -> Result {
    let text = txn.text(key)?;
    reply.array(steps.len());
    for (field, _) in steps {
        reply.int(field.read(text.as_deref().unwrap_or_default()));
    }
    Ok(())
}

/// Returns the step's answer, or `None` if it overflowed and was to fail.
fn perform(text: &mut Edit<Text>, field: Field, action: Action) -> Option<i64> {
    let old = field.read(&text.text());
    let (new, answer) = match action {
        Action::Get => (old, old),
        Action::Set(value, overflow) => (field.assigned(value, overflow)?, old),
        Action::Increment(increment, overflow) => {
            let new = field.incremented(old, increment, overflow)?;
            (new, new)
        }
    };
    if new != old {
        field.write(text.padded_mut(0), new);
    }
    Some(answer)
}

/// How long the string must be for the steps that write, if any does.
fn written_len(steps: &Steps) -> Option<usize> {
    let writes = steps.iter().filter(|step| !matches!(step.1, Action::Get));
    writes.map(|(field, _)| field.end_byte()).max()
}

fn parse_steps(txn: &Txn, args: &mut Args) -> Result<Steps> {
    let mut steps = Steps::new();
    let mut overflow = Overflow::Wrap;
    while let Some(word) = args.option() {
        match (&*word, args.len()) {
            (b"GET", 2..) => steps.push((parse_field(txn, args)?, Action::Get)),
            (b"SET", 3..) => {
                let field = parse_field(txn, args)?;
                steps.push((field, Action::Set(args.parse()?, overflow)));
            }
            (b"INCRBY", 3..) => {
                let field = parse_field(txn, args)?;
                steps.push((field, Action::Increment(args.parse()?, overflow)));
            }
            (b"OVERFLOW", 1..) => {
                overflow = match args.option().as_deref() {
                    Some(b"WRAP") => Overflow::Wrap,
                    Some(b"SAT") => Overflow::Saturate,
                    Some(b"FAIL") => Overflow::Fail,
                    _ => return Err(Error::Fixed("ERR Invalid OVERFLOW type specified")),
                };
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok(steps)
}

/// An offset that starts with `#` counts in fields instead of bits.
fn parse_field(txn: &Txn, args: &mut Args) -> Result<Field> {
    let mut field = Field::of_type(args.parse()?).ok_or(Error::Fixed(
        "ERR Invalid bitfield type. Use something like i16 u8. \
         Note that u64 is not supported but i64 is.",
    ))?;
    field.offset = match args.parse::<&[u8]>()? {
        [b'#', fields @ ..] => parse_offset(txn, fields, field.bits)?,
        bits => parse_offset(txn, bits, 1)?,
    };
    Ok(field)
}

/// With nothing but `GET`, the key is only read.
fn bitfield_access(argv: minium_resp::Argv) -> crate::KeyAccess {
    let writes =
        |word: &[u8]| word.eq_ignore_ascii_case(b"SET") || word.eq_ignore_ascii_case(b"INCRBY");
    let spec = if argv.iter().skip(2).any(writes) {
        crate::key_spec::update
    } else {
        crate::key_spec::read
    };
    spec(1).access
}
