//! Reading or setting fields together with their deadlines.

use minium_collections::{Edit, Hash, View};
use minium_keyspace::Lifetime;
use minium_text::NumberText;

use super::HSET;
use crate::deadline::{DeadlineCondition, TimeForm};
use crate::member_expiry::{
    Family, Members, check_type, clear_deadlines, parse_deadline, set_deadlines,
};
use crate::prelude::*;

/// Returns the values of fields, and sets or removes their deadlines.
#[command(hash, arity = -5, write, fast, keys = update(1),
    syntax = "key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST] FIELDS count field [field ...]")]
fn hgetex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    check_type::<Hash>(txn, key)?;
    let mut lifetime = LifetimeOption::new("PERSIST", Lifetime::Forever);
    let names = Members::parse_among_options::<Hash>(args, 1, parse_count, |option, args| {
        lifetime.parse(txn, option, args)
    })?;

    reply.array(names.len());
    let mut show = |hash: View<Hash>, name: &[u8], _| reply.bulk_or_null(hash.get(name));
    match lifetime.chosen.unwrap_or(Lifetime::Unchanged) {
        Lifetime::Until(deadline) => set_deadlines(
            txn,
            key,
            names.words(),
            deadline,
            DeadlineCondition::default(),
            show,
        ),
        Lifetime::Forever => clear_deadlines(txn, key, names, &mut show),
        Lifetime::Unchanged => {
            let hash = txn.read::<Hash>(key)?.unwrap_or_default();
            names
                .words()
                .for_each(|name| reply.bulk_or_null(hash.get(name)));
            Ok(())
        }
    }
}

/// Sets fields with a deadline. `FNX` and `FXX` ask that none or all of them exist, and `NX` and
/// `XX` ask that of the key.
#[command(hash, arity = -6, write, denyoom, fast, keys = modify(1),
    syntax = "key [NX|XX] [FNX|FXX] [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL] FIELDS count field value [field value ...]")]
fn hsetex(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let mut lifetime = LifetimeOption::new("KEEPTTL", Lifetime::Unchanged);
    let mut wanted = Existence::default();
    let fields = Members::parse_among_options::<Hash>(args, 2, parse_count, |option, args| {
        Ok(wanted.parse(option)? || lifetime.parse(txn, option, args)?)
    })?;
    let lifetime = lifetime.chosen.unwrap_or(Lifetime::Forever);

    let allowed = txn.update(key, HSET, |hash: &mut Edit<Hash>| {
        if !wanted.holds(hash.view(), fields) {
            return Ok(false);
        }
        if lifetime == Lifetime::Forever {
            hash.insert_all(fields.pairs());
        } else {
            for (name, value) in fields.pairs() {
                hash.insert_keeping_deadline(name, value);
            }
        }
        Ok(true)
    })?;
    if allowed {
        record_and_set_deadlines(txn, key, fields, lifetime)?;
    }
    reply.flag(allowed);
    Ok(())
}

fn record_and_set_deadlines(
    txn: &mut Txn,
    key: Key,
    fields: Members,
    lifetime: Lifetime,
) -> Result {
    if lifetime == Lifetime::Forever {
        txn.log_with(&[b"HSET", &key], fields.words());
    } else {
        let count = NumberText::int(fields.len() / 2);
        txn.log_with(
            &[
                b"HSETEX",
                &key,
                b"KEEPTTL",
                Hash::KEYWORD.as_bytes(),
                &count,
            ],
            fields.words(),
        );
    }
    if let Lifetime::Until(deadline) = lifetime {
        let names = fields.words().step_by(2);
        set_deadlines::<Hash>(
            txn,
            key,
            names,
            deadline,
            DeadlineCondition::default(),
            |_, _, _| {},
        )?;
    }
    Ok(())
}

fn parse_count(args: &mut Args) -> Result<usize> {
    Members::parse_count(args, "invalid number of fields")
}

/// One of `EX`, `PX`, `EXAT`, `PXAT`, and a keyword that differs between the commands.
struct LifetimeOption {
    keyword: &'static str,
    meaning: Lifetime,
    chosen: Option<Lifetime>,
}

impl LifetimeOption {
    fn new(keyword: &'static str, meaning: Lifetime) -> Self {
        Self {
            keyword,
            meaning,
            chosen: None,
        }
    }

    /// False if `option` is none of them.
    fn parse(&mut self, txn: &Txn, option: &[u8], args: &mut Args) -> Result<bool> {
        let form = TimeForm::of_option(option);
        if form.is_none() && option != self.keyword.as_bytes() {
            return Ok(false);
        }
        if self.chosen.is_some() {
            return Err(Error::message(format_args!(
                "Only one of EX, PX, EXAT, PXAT or {} arguments can be specified",
                self.keyword
            )));
        }
        self.chosen = Some(match form {
            Some(_) if args.is_empty() => return Err(Error::Fixed("ERR missing expire time")),
            Some(form) => Lifetime::Until(parse_deadline(txn, args, form)?),
            None => self.meaning,
        });
        Ok(true)
    }
}

/// Whether the key, and all the fields, must exist or must be missing.
#[derive(Default)]
struct Existence {
    key: Option<bool>,
    fields: Option<bool>,
}

impl Existence {
    /// False if `option` is not such a condition.
    fn parse(&mut self, option: &[u8]) -> Result<bool> {
        let (condition, conflict) = match option {
            b"NX" | b"XX" => (&mut self.key, Error::SYNTAX),
            b"FNX" | b"FXX" => (
                &mut self.fields,
                Error::Fixed("ERR Only one of FXX or FNX arguments can be specified"),
            ),
            _ => return Ok(false),
        };
        match condition.replace(option.ends_with(b"XX")) {
            Some(_) => Err(conflict),
            None => Ok(true),
        }
    }

    fn holds(&self, hash: View<Hash>, fields: Members) -> bool {
        self.key.is_none_or(|wanted| wanted != hash.is_empty())
            && self.fields.is_none_or(|wanted| {
                fields
                    .pairs()
                    .all(|(name, _)| hash.get(name).is_some() == wanted)
            })
    }
}
