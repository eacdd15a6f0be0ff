//! Tokens, which let a producer retry `XADD` without adding its entry twice.

use minium_collections::Stream;
use minium_collections::stream::{Idempotence, Retention, StreamId};
use minium_text::NumberText;
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::{peek_stream, update_stream};
use crate::prelude::*;

/// Sets how long, and how many of each producer's tokens, a stream remembers.
#[command(stream, arity = -2, write, fast, keys = modify(1),
    syntax = "key [IDMP-DURATION seconds] [IDMP-MAXSIZE tokens]")]
fn xcfgset(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let stream = peek_stream(txn, key)?.ok_or(Error::NO_SUCH_KEY)?;
    let old = stream.idempotence.as_deref().map(Idempotence::retention);
    if args.is_empty() {
        return Err(Error::Fixed("ERR At least one parameter must be specified"));
    }

    let (mut seconds, mut tokens) = (None, None);
    while let Some(option) = args.option() {
        let (setting, name, max, unit) = match &*option {
            _ if args.is_empty() => return Err(Error::SYNTAX),
            b"IDMP-DURATION" => (
                &mut seconds,
                "IDMP-DURATION",
                Retention::MAX.seconds,
                "seconds",
            ),
            b"IDMP-MAXSIZE" => (
                &mut tokens,
                "IDMP-MAXSIZE",
                Retention::MAX.tokens as u64,
                "entries",
            ),
            _ => return Err(Error::SYNTAX),
        };
        if setting.is_some() {
            return Err(Error::message(format_args!(
                "{name} specified multiple times"
            )));
        }
        let value = args.parse::<i64>()? as u64;
        if !(1..=max).contains(&value) {
            return Err(Error::message(format_args!(
                "{name} must be between 1 and {max} {unit}"
            )));
        }
        *setting = Some(value);
    }

    let old = old.unwrap_or(txn.policy.stream_retention);
    let retention = Retention {
        seconds: seconds.unwrap_or(old.seconds),
        tokens: tokens.map_or(old.tokens, |tokens| tokens as usize),
    };
    configure(txn, key, retention)?;
    reply.ok();
    Ok(())
}

/// Records that a producer's token made an entry. Replication and recovery use this.
#[command(stream, arity = 5, write, denyoom, fast, keys = modify(1), syntax = "key pid iid stream-id")]
fn xidmprecord(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, producer, token, id) = args.parse::<(Key, &[u8], &[u8], StreamId)>()?;
    if producer.is_empty() {
        return Err(Error::Fixed("ERR producer ID must be non-empty"));
    }
    if token.is_empty() {
        return Err(Error::Fixed("ERR idempotent ID must be non-empty"));
    }
    // What had lapsed when the entry was made has lapsed here too, even if this clock is behind.
    let now = txn.now().max(id.ms.try_into().unwrap_or(i64::MAX));
    let stream = peek_stream(txn, key)?.ok_or(Error::NO_SUCH_KEY)?;
    stream
        .get(id)
        .ok_or(Error::Fixed("ERR No such message in stream"))?;

    let token = Token {
        producer,
        bytes: token.into(),
    };
    match token.find(stream, now) {
        None => token.record(txn, key, id)?,
        Some(known) if known == id => {}
        Some(_) => {
            return Err(Error::Fixed(
                "ERR IID already exists for this producer with a different stream ID",
            ));
        }
    }
    reply.ok();
    Ok(())
}

/// The log names both settings, as a replay may run with other defaults.
fn configure(txn: &mut Txn, key: Key, retention: Retention) -> Result {
    update_stream(txn, key, Event::SILENT, |stream, changed| {
        let known = stream
            .idempotence
            .get_or_insert_with(|| Box::new(Idempotence::new(retention)));
        known.set_retention(retention);
        *changed = true;
        Ok(())
    })?;
    let (seconds, tokens) = (
        NumberText::int(retention.seconds),
        NumberText::int(retention.tokens),
    );
    txn.log(&[
        b"XCFGSET",
        &key,
        b"IDMP-DURATION",
        &seconds,
        b"IDMP-MAXSIZE",
        &tokens,
    ]);
    Ok(())
}

/// `IDMP pid iid`, or `IDMPAUTO pid`.
#[derive(Clone, Copy)]
pub(super) struct TokenOption<'a> {
    producer: &'a [u8],
    given: Option<&'a [u8]>,
}

impl<'a> TokenOption<'a> {
    /// Reads what follows `option`. False if that is neither `IDMP` nor `IDMPAUTO`.
    pub(super) fn accept(
        found: &mut Option<Self>,
        option: &[u8],
        args: &mut Args<'a>,
    ) -> Result<bool> {
        let name = match (option, args.len()) {
            (b"IDMP", 2..) => "IDMP",
            (b"IDMPAUTO", 1..) => "IDMPAUTO",
            _ => return Ok(false),
        };
        if found.is_some() {
            return Err(Error::Fixed(
                "ERR syntax error, IDMP/IDMPAUTO specified multiple times",
            ));
        }
        let mut non_empty = |what| match args.parse::<&[u8]>()? {
            [] => Err(Error::message(format_args!(
                "syntax error, {name} requires a non-empty {what} ID"
            ))),
            word => Ok(word),
        };
        let producer = non_empty("producer")?;
        let given = (name == "IDMP")
            .then(|| non_empty("idempotent"))
            .transpose()?;
        *found = Some(Self { producer, given });
        Ok(true)
    }

    /// An automatic token is a hash of the fields, whatever their order.
    pub(super) fn token<'f>(self, fields: impl Iterator<Item = (&'f [u8], &'f [u8])>) -> Token<'a> {
        let bytes = match self.given {
            Some(given) => given.into(),
            None => {
                let hashes = fields.map(|(name, value)| xxh3_128_with_seed(value, xxh3_64(name)));
                SmallVec::from(hashes.fold(0, u128::wrapping_add).to_le_bytes())
            }
        };
        Token {
            producer: self.producer,
            bytes,
        }
    }
}

pub(super) struct Token<'a> {
    producer: &'a [u8],
    bytes: SmallVec<u8, 64>,
}

impl Token<'_> {
    /// The entry that this token has made already. That counts as a duplicate.
    pub(super) fn find_repeat(&self, txn: &mut Txn, key: Key) -> Result<Option<StreamId>> {
        let now = txn.now();
        let found = update_stream(txn, key, Event::SILENT, |stream, _| {
            let id = self.find(stream, now);
            if let (Some(_), Some(known)) = (id, &mut stream.idempotence) {
                known.duplicates = known.duplicates.saturating_add(1);
            }
            Ok(id)
        })?;
        Ok(found.flatten())
    }

    pub(super) fn record(&self, txn: &mut Txn, key: Key, id: StreamId) -> Result {
        if peek_stream(txn, key)?.is_some_and(|stream| stream.idempotence.is_none()) {
            configure(txn, key, txn.policy.stream_retention)?;
        }
        update_stream(txn, key, Event::SILENT, |stream, changed| {
            if let Some(known) = &mut stream.idempotence {
                known.record(self.producer, &self.bytes, id);
                *changed = true;
            }
            Ok(())
        })?;
        txn.log(&[b"XIDMPRECORD", &key, self.producer, &self.bytes, &id.text()]);
        Ok(())
    }

    fn find(&self, stream: &Stream, now: i64) -> Option<StreamId> {
        stream
            .idempotence
            .as_ref()?
            .find(self.producer, &self.bytes, now)
    }
}
