//! Taking the members with the lowest or highest scores, at once or by waiting.

use minium_collections::sorted_set::Scored;
use minium_collections::{Edit, SortedSet};
use minium_text::NumberText;

use crate::FromArgs;
use crate::pop::{MultiPop, Sources};
use crate::prelude::*;

#[derive(Clone, Copy)]
enum End {
    Min,
    Max,
}

impl FromArgs<'_> for End {
    fn from_args(args: &mut Args) -> Result<Self> {
        match args.option().as_deref() {
            Some(b"MIN") => Ok(Self::Min),
            Some(b"MAX") => Ok(Self::Max),
            _ => Err(Error::SYNTAX),
        }
    }
}

/// How the popped members are laid out in the reply.
#[derive(Clone, Copy)]
enum Layout {
    /// `[member, score]`
    Single,
    /// `[[member, score], ...]`, flattened in RESP2
    Pairs,
    /// `[key, member, score]`
    KeyAndSingle,
    /// `[key, [[member, score], ...]]`
    KeyAndList,
}

/// Removes and returns the members with the lowest scores.
#[command(sorted_set, arity = -2, write, fast, keys = take(1), syntax = "key [count]")]
fn zpopmin(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    pop_from_one(txn, args, reply, End::Min)
}

/// Removes and returns the members with the highest scores.
#[command(sorted_set, arity = -2, write, fast, keys = take(1), syntax = "key [count]")]
fn zpopmax(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    pop_from_one(txn, args, reply, End::Max)
}

/// Removes and returns the lowest member of one of several sets, waiting for it if need be.
#[command(sorted_set, arity = -3, write, blocking, fast, keys = take(1).to(-2),
          syntax = "key [key ...] timeout")]
fn bzpopmin(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    blocking_pop(txn, args, reply, End::Min)
}

/// Removes and returns the highest member of one of several sets, waiting for it if need be.
#[command(sorted_set, arity = -3, write, blocking, fast, keys = take(1).to(-2),
          syntax = "key [key ...] timeout")]
fn bzpopmax(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    blocking_pop(txn, args, reply, End::Max)
}

/// Removes and returns members from the first of several sets that has any.
#[command(sorted_set, arity = -4, write, keys = take(1).counted(),
          syntax = "numkeys key [key ...] MIN|MAX [COUNT count]")]
fn zmpop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    pop_from_first(txn, args.parse()?, Layout::KeyAndList, reply)
}

/// Removes and returns members from one of several sets, waiting for them if need be.
#[command(sorted_set, arity = -5, write, blocking, keys = take(2).counted(),
          syntax = "timeout numkeys key [key ...] MIN|MAX [COUNT count]")]
fn bzmpop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let request = MultiPop::parse_blocking(txn, args)?;
    pop_from_first(txn, request, Layout::KeyAndList, reply)
}

fn blocking_pop(txn: &mut Txn, args: &mut Args, reply: &mut Reply, end: End) -> Result {
    let sources = Sources::parse_blocking(txn, args)?;
    pop_from_first(
        txn,
        MultiPop {
            sources,
            end,
            count: 1,
        },
        Layout::KeyAndSingle,
        reply,
    )
}

fn pop_from_first(
    txn: &mut Txn,
    request: MultiPop<End>,
    layout: Layout,
    reply: &mut Reply,
) -> Result {
    if let Some(key) = request.sources.choose::<SortedSet>(txn, reply)?
        && let Some(count) = pop(txn, key, request.end, request.count, layout, reply)?
    {
        txn.log(&[request.end.command(), &key, &NumberText::int(count)]);
    }
    Ok(())
}

#[inline]
fn pop_from_one(txn: &mut Txn, args: &mut Args, reply: &mut Reply, end: End) -> Result {
    let key = args.parse()?;
    let (count, layout) = match args.len() {
        0 => (1, Layout::Single),
        1 => (args.parse()?, Layout::Pairs),
        _ => return Err(Error::SYNTAX),
    };
    if pop(txn, key, end, count, layout, reply)?.is_none() {
        reply.array(0);
    }
    Ok(())
}

/// Pops, replies, and returns the number popped. For a missing key it does nothing.
#[inline]
fn pop(
    txn: &mut Txn,
    key: Key,
    end: End,
    count: usize,
    layout: Layout,
    reply: &mut Reply,
) -> Result<Option<usize>> {
    let event = end.event();
    txn.update_existing(key, event, |set: &mut Edit<SortedSet>| {
        let len = set.view().len();
        let count = count.min(len);
        let ranks = match end {
            End::Min => 0..count,
            End::Max => len - count..len,
        };
        let members = set.view().range(ranks.clone());
        match end {
            End::Min => layout.write(reply, key, members),
            End::Max => layout.write(reply, key, members.rev()),
        }
        set.remove_range(ranks);
        Ok(count)
    })
}

impl End {
    fn command(self) -> &'static [u8] {
        match self {
            Self::Min => b"ZPOPMIN",
            Self::Max => b"ZPOPMAX",
        }
    }

    fn event(self) -> Event {
        match self {
            Self::Min => Event::sorted_set("zpopmin"),
            Self::Max => Event::sorted_set("zpopmax"),
        }
    }
}

impl Layout {
    #[inline]
    fn write<'m>(
        self,
        reply: &mut Reply,
        key: Key,
        members: impl ExactSizeIterator<Item = Scored<'m>>,
    ) {
        match self {
            Self::Single => reply.array(2),
            Self::Pairs => reply.pairs(members.len()),
            Self::KeyAndSingle => {
                reply.array(3);
                reply.bulk(key);
            }
            Self::KeyAndList => {
                reply.array(2);
                reply.bulk(key);
                reply.array(members.len());
            }
        }
        for (member, score) in members {
            match self {
                Self::Single | Self::KeyAndSingle => {}
                Self::Pairs => reply.pair(),
                Self::KeyAndList => reply.array(2),
            }
            reply.bulk(member);
            reply.double(score);
        }
    }
}
