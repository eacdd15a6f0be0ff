//! Appending entries, and setting the counters that appending keeps.

use minium_collections::stream::{StreamId, Trim};
use minium_collections::{Edit, Stream};
use smallvec::SmallVec;

use super::id::NewId;
use super::idempotence::{Token, TokenOption};
use super::trim::{TRIM_EVENT, TrimOptions, Trimmed};
use super::{peek_stream, update_stream};
use crate::prelude::*;

/// Appends an entry to a stream, and returns its id.
#[command(stream, arity = -5, write, denyoom, fast, keys = modify(1),
    syntax = "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [IDMPAUTO pid|IDMP pid iid] \
              [MAXLEN|MINID [=|~] threshold [LIMIT count]] *|id field value [field value ...]")]
fn xadd(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let options = AddOptions::parse(txn, args)?;
    if args.is_empty() {
        return Err(args.wrong_arity());
    }
    let words = args.clone().rest();
    let fields = args.pairs::<&[u8]>()?;
    if options.id == NewId::Exact(StreamId::MIN) {
        return Err(Error::Fixed(
            "ERR The ID specified in XADD must be greater than 0-0",
        ));
    }
    if !options.creates && peek_stream(txn, key)?.is_none() {
        reply.null();
        return Ok(());
    }
    let token = options.token.map(|option| option.token(fields.clone()));
    // Redis records a new entry with its id, and a repeat with `*`. That holds at any later time,
    // though the token has lapsed.
    if let (Some(token), NewId::Automatic) = (&token, options.id) {
        let repeated = token.find_repeat(txn, key)?;
        if repeated.is_some() || txn.is_replaying() {
            reply.bulk_or_null(repeated.map(StreamId::text));
            return Ok(());
        }
    }

    let (now, blocks) = (txn.now(), txn.policy.stream_blocks);
    let (id, trimmed) = txn.update(key, Event::stream("xadd"), |edit: &mut Edit<Stream>| {
        let id = options
            .id
            .resolve(edit.view().stream().last_id, now as u64)?;
        edit.mark_changed();
        let stream = edit.stream_mut();
        stream.append(id, fields, blocks);
        let trim = options.trim.filter(|&trim| stream.trim(trim) > 0);
        Ok((id, trim.map(|trim| Trimmed::new(stream.len(), trim))))
    })?;
    if trimmed.is_some() {
        txn.notify(key, TRIM_EVENT);
    }
    reply.bulk(id.text());
    settle(txn, key, id, words, trimmed, token)
}

/// Logs an append with its id, and records its token if it has one.
#[inline]
fn settle<'a>(
    txn: &mut Txn,
    key: Key,
    id: StreamId,
    words: impl ExactSizeIterator<Item = &'a [u8]>,
    trimmed: Option<Trimmed>,
    token: Option<Token>,
) -> Result {
    if txn.policy.records_effects {
        let id = id.text();
        let mut head = SmallVec::<&[u8], 6>::from([b"XADD", key.bytes()]);
        if let (Some(trimmed), None) = (&trimmed, &token) {
            head.extend(trimmed.options());
        }
        head.push(&id);
        txn.log_with(&head, words);
    }
    // A token is replayed only while its entry exists, so the trim is logged after it.
    if let Some(token) = token {
        token.record(txn, key, id)?;
        if let Some(trimmed) = trimmed {
            trimmed.log(txn, key);
        }
    }
    Ok(())
}

/// What precedes the fields of `XADD`.
struct AddOptions<'a> {
    creates: bool,
    trim: Option<Trim>,
    token: Option<TokenOption<'a>>,
    id: NewId,
}

impl<'a> AddOptions<'a> {
    #[inline]
    fn parse(txn: &Txn, args: &mut Args<'a>) -> Result<Self> {
        let (mut creates, mut token, mut id) = (true, None, NewId::Automatic);
        let mut trim = TrimOptions::default();
        while !args.keyword("*")
            && let Some(option) = args.option()
        {
            if &*option == b"NOMKSTREAM" {
                creates = false;
            } else if !trim.accept(&option, args)?
                && !TokenOption::accept(&mut token, &option, args)?
            {
                id = NewId::parse(option.original)?;
                break;
            }
        }
        if token.is_some() && id != NewId::Automatic && !txn.is_replaying() {
            return Err(Error::Fixed(
                "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs",
            ));
        }
        Ok(Self {
            creates,
            trim: trim.finish(txn)?,
            token,
            id,
        })
    }
}

/// Sets a stream's last id and its counters.
#[command(stream, arity = -3, write, denyoom, fast, keys = modify(1),
    syntax = "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]")]
fn xsetid(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let too_small = |than| {
        Error::message(format_args!(
            "The ID specified in XSETID is smaller than {than}"
        ))
    };
    let (key, last_id) = args.parse::<(Key, StreamId)>()?;
    let (mut entries_added, mut max_deleted_id) = (None, StreamId::MIN);
    while let Some(option) = args.option() {
        match &*option {
            b"ENTRIESADDED" => {
                let added = u64::try_from(args.parse::<i64>()?);
                entries_added =
                    Some(added.or(Err(Error::Fixed("ERR entries_added must be positive")))?);
            }
            b"MAXDELETEDID" => max_deleted_id = args.parse()?,
            _ => return Err(Error::SYNTAX),
        }
        if last_id < max_deleted_id {
            return Err(too_small("the provided max_deleted_entry_id"));
        }
    }

    update_stream(txn, key, Event::stream("xsetid"), |stream, changed| {
        if last_id < stream.max_deleted_id {
            return Err(too_small("current max_deleted_entry_id"));
        }
        if stream.last().is_some_and(|entry| last_id < entry.id) {
            return Err(too_small("the target stream top item"));
        }
        if entries_added.is_some_and(|added| added < stream.len() as u64) {
            return Err(Error::Fixed(
                "ERR The entries_added specified in XSETID is smaller than the target stream length",
            ));
        }
        stream.last_id = last_id;
        stream.entries_added = entries_added.unwrap_or(stream.entries_added);
        if max_deleted_id != StreamId::MIN {
            stream.max_deleted_id = max_deleted_id;
        }
        *changed = true;
        Ok(())
    })?
    .ok_or(Error::NO_SUCH_KEY)?;
    reply.ok();
    Ok(())
}
