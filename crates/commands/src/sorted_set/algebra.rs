//! Unions, intersections and differences. A plain set is accepted too, with every score 1.

use hashbrown::hash_table::{Entry as Slot, HashTable};
use minium_collections::sorted_set::compare;
use minium_collections::{Bytes, Entry, Set, SortedSet, View, hash_bytes};
use minium_text::parse_float;

use super::{Destination, reply_with_members};
use crate::prelude::*;

/// Returns the members of any of the sets.
#[command(sorted_set, arity = -3, readonly, keys = read(1).counted(),
          syntax = "numkeys key [key ...] [WEIGHTS weight [weight ...]] \
                    [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]")]
fn zunion(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show(txn, args, reply, Operation::Union)
}

/// Returns the members that all the sets have.
#[command(sorted_set, arity = -3, readonly, keys = read(1).counted(),
          syntax = "numkeys key [key ...] [WEIGHTS weight [weight ...]] \
                    [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]")]
fn zinter(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show(txn, args, reply, Operation::Intersection)
}

/// Returns the members that only the first set has.
#[command(sorted_set, arity = -3, readonly, keys = read(1).counted(),
          syntax = "numkeys key [key ...] [WITHSCORES]")]
fn zdiff(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    show(txn, args, reply, Operation::Difference)
}

/// Stores the members of any of the sets.
#[command(sorted_set, arity = -4, write, denyoom, keys = [overwrite(1), read(2).counted()],
          syntax = "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] \
                    [AGGREGATE SUM|MIN|MAX|COUNT]")]
fn zunionstore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    store(txn, args, reply, Operation::Union)
}

/// Stores the members that all the sets have.
#[command(sorted_set, arity = -4, write, denyoom, keys = [overwrite(1), read(2).counted()],
          syntax = "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] \
                    [AGGREGATE SUM|MIN|MAX|COUNT]")]
fn zinterstore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    store(txn, args, reply, Operation::Intersection)
}

/// Stores the members that only the first set has.
#[command(sorted_set, arity = -4, write, denyoom, keys = [overwrite(1), read(2).counted()],
          syntax = "destination numkeys key [key ...]")]
fn zdiffstore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    store(txn, args, reply, Operation::Difference)
}

/// Counts the members that all the sets have.
#[command(sorted_set, arity = -3, readonly, keys = read(1).counted(),
          syntax = "numkeys key [key ...] [LIMIT limit]")]
fn zintercard(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let mut inputs = read_inputs(txn, args)?;
    let mut limit = 0;
    while args.keyword("LIMIT") {
        limit = args.int_in(0..=i64::MAX, Error::Fixed("ERR LIMIT can't be negative"))? as usize;
    }
    args.finish()?;
    let common = intersection(&mut inputs, Aggregate::Sum);
    reply.count(
        common
            .take(if limit == 0 { usize::MAX } else { limit })
            .count(),
    );
    Ok(())
}

fn show(txn: &mut Txn, args: &mut Args, reply: &mut Reply, operation: Operation) -> Result {
    let mut with_scores = false;
    let members = operation.run(txn, args, |args| {
        let found = args.keyword("WITHSCORES");
        with_scores |= found;
        found
    })?;
    let members = members.iter().map(|(member, score)| (&**member, *score));
    reply_with_members(reply, members, with_scores);
    Ok(())
}

fn store(txn: &mut Txn, args: &mut Args, reply: &mut Reply, operation: Operation) -> Result {
    let key = args.parse()?;
    let members = operation.run(txn, args, |_| false)?;
    let members = members.iter().map(|(member, score)| (&**member, *score));
    Destination::new(key, members).store(txn, args.spec().name, reply);
    Ok(())
}

type Member<'t> = (Bytes<'t>, f64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

impl Operation {
    /// The result, in order. `own_option` consumes an option that only this command has.
    fn run<'t>(
        self,
        txn: &'t mut Txn,
        args: &mut Args,
        mut own_option: impl FnMut(&mut Args) -> bool,
    ) -> Result<Vec<Member<'t>>> {
        let mut inputs = read_inputs(txn, args)?;
        let mut aggregate = Aggregate::Sum;
        while !args.is_empty() {
            let combines = self != Self::Difference;
            if combines && args.len() > inputs.len() && args.keyword("WEIGHTS") {
                for input in &mut inputs {
                    let weight = parse_float(args.parse()?);
                    input.weight = weight.ok_or(Error::Fixed("ERR weight value is not a float"))?;
                }
            } else if combines && args.keyword("AGGREGATE") {
                aggregate = Aggregate::parse(args)?;
            } else if !own_option(args) {
                return Err(Error::SYNTAX);
            }
        }

        let mut members = match self {
            Self::Union => union(&mut inputs, aggregate),
            Self::Intersection => intersection(&mut inputs, aggregate).collect(),
            Self::Difference => difference(&inputs),
        };
        // The inputs leave long sorted runs, which the stable sort merges.
        members.sort_by(|a, b| compare((&a.0, a.1), (&b.0, b.1)));
        Ok(members)
    }
}

fn union<'t>(inputs: &mut [Input<'t>], aggregate: Aggregate) -> Vec<Member<'t>> {
    // Sums round alike only if they are added in the order that Redis uses.
    inputs.sort_by_key(Input::len);
    let largest = inputs.last().map_or(0, Input::len);
    let mut members: Vec<Member> = Vec::with_capacity(largest);
    let mut positions: HashTable<(u64, usize)> = HashTable::with_capacity(largest);
    for input in inputs {
        for (member, score) in input.members() {
            let score = zero_if_nan(aggregate.weigh(score, input.weight));
            let hash = hash_bytes(&member);
            let is_same = |&(other, at): &(u64, usize)| other == hash && *members[at].0 == *member;
            match positions.entry(hash, is_same, |&(hash, _)| hash) {
                Slot::Occupied(slot) => {
                    let total = &mut members[slot.get().1].1;
                    *total = aggregate.combine(*total, score);
                }
                Slot::Vacant(slot) => {
                    slot.insert((hash, members.len()));
                    members.push((member, score));
                }
            }
        }
    }
    members
}

fn intersection<'t>(
    inputs: &mut [Input<'t>],
    aggregate: Aggregate,
) -> impl Iterator<Item = Member<'t>> {
    inputs.sort_by_key(Input::len);
    let (smallest, others) = inputs.split_first().expect("at least one input");
    let candidates = looking_ahead(smallest, others);
    candidates.filter_map(move |(member, score)| {
        let first = zero_if_nan(aggregate.weigh(score, smallest.weight));
        let total = others.iter().try_fold(first, |total, input| {
            Some(aggregate.combine(total, aggregate.weigh(input.score(&member)?, input.weight)))
        })?;
        Some((member, total))
    })
}

/// The members of `input`, each batch of them prefetched in the first of `others`.
fn looking_ahead<'t>(
    input: &Input<'t>,
    others: &[Input<'t>],
) -> impl Iterator<Item = Member<'t>> + use<'t> {
    const BATCH_MEMBERS: usize = 32;
    let (mut members, next) = (input.members(), others.first().copied());
    let batches = std::iter::from_fn(move || {
        let batch: Vec<Member> = members.by_ref().take(BATCH_MEMBERS).collect();
        if let Some(next) = next {
            let names = batch.iter().map(|(member, _)| &**member);
            next.sorted.prefetch_members(names.clone());
            next.plain.prefetch_members(names);
        }
        (!batch.is_empty()).then_some(batch)
    });
    batches.flatten()
}

fn difference<'t>(inputs: &[Input<'t>]) -> Vec<Member<'t>> {
    let (first, others) = inputs.split_first().expect("at least one input");
    // Small sets are pooled, or each of many would cost a pass over the whole first set.
    let (large, small): (Vec<Input>, Vec<Input>) = others
        .iter()
        .partition(|other| other.len() > first.len() / 2);
    let mut pooled = HashTable::with_capacity(small.iter().map(Input::len).max().unwrap_or(0));
    for (member, _) in small.iter().flat_map(Input::members) {
        let slot = pooled.entry(
            hash_bytes(&member),
            |other: &Bytes| **other == *member,
            |other| hash_bytes(other),
        );
        slot.or_insert(member);
    }
    let is_unshared = |(member, _): &Member| {
        let is_same = |other: &Bytes| **other == **member;
        (pooled.is_empty() || pooled.find(hash_bytes(member), is_same).is_none())
            && large.iter().all(|other| other.score(member).is_none())
    };
    looking_ahead(first, &large).filter(is_unshared).collect()
}

#[derive(Clone, Copy)]
enum Aggregate {
    Sum,
    Min,
    Max,
    Count,
}

impl Aggregate {
    fn parse(args: &mut Args) -> Result<Self> {
        match args.option().as_deref() {
            Some(b"SUM") => Ok(Self::Sum),
            Some(b"MIN") => Ok(Self::Min),
            Some(b"MAX") => Ok(Self::Max),
            Some(b"COUNT") => Ok(Self::Count),
            _ => Err(Error::SYNTAX),
        }
    }

    fn weigh(self, score: f64, weight: f64) -> f64 {
        match self {
            Self::Count => weight,
            _ => score * weight,
        }
    }

    fn combine(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

/// Infinity times zero, or less infinity, counts as zero.
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// One of the two views is empty.
#[derive(Clone, Copy)]
struct Input<'t> {
    sorted: View<'t, SortedSet>,
    plain: View<'t, Set>,
    weight: f64,
}

impl<'t> Input<'t> {
    fn new(entry: Option<&'t Entry>) -> Result<Self> {
        let (sorted, plain) = (entry.and_then(Entry::view), entry.and_then(Entry::view));
        if entry.is_some() && sorted.is_none() && plain.is_none() {
            return Err(Error::WRONG_TYPE);
        }
        Ok(Self {
            sorted: sorted.unwrap_or_default(),
            plain: plain.unwrap_or_default(),
            weight: 1.0,
        })
    }

    fn len(&self) -> usize {
        self.sorted.len() + self.plain.len()
    }

    fn score(&self, member: &[u8]) -> Option<f64> {
        if self.sorted.is_empty() {
            self.plain.contains(member).then_some(1.0)
        } else {
            self.sorted.score(member)
        }
    }

    fn members(&self) -> impl Iterator<Item = Member<'t>> + use<'t> {
        let sorted = self
            .sorted
            .iter()
            .map(|(member, score)| (Bytes::Stored(member), score));
        sorted.chain(self.plain.iter().map(|member| (member, 1.0)))
    }
}

/// Reads `numkeys key [key ...]`.
fn read_inputs<'t>(txn: &'t mut Txn, args: &mut Args) -> Result<Vec<Input<'t>>> {
    let count @ 1.. = args.parse::<i64>()? else {
        let name = args.spec().name;
        return Err(Error::message(format_args!(
            "at least 1 input key is needed for '{name}' command"
        )));
    };
    let keys: Vec<Key> = args.keys(count as usize)?.collect();
    txn.get_all(&keys).into_iter().map(Input::new).collect()
}
