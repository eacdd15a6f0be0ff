//! Random members, as `HRANDFIELD`, `SRANDMEMBER`, `ZRANDMEMBER` and `SPOP` choose them.

use std::hash::Hash;

use ahash::AHashSet;
use fastrand::Rng;

use crate::FromArgs;
use crate::prelude::*;

/// A negative count asks for any number of repeats, so only this bounds the reply.
const MAX_REPEATED_BYTES: usize = 512 << 20;
/// Listing this many members costs about as much as drawing one.
const MEMBERS_PER_DRAW: usize = 4;

const OUT_OF_RANGE: Error = Error::Fixed("ERR value is out of range");

/// A collection to draw from.
pub(crate) trait Population: Copy {
    type Item: Copy + Eq + Hash;

    fn size(self) -> usize;

    fn items(self) -> impl Iterator<Item = Self::Item>;

    /// An item chosen evenly, or `None` if there are none.
    fn draw(self, rng: &mut Rng) -> Option<Self::Item>;

    /// Whether [`Self::draw`] walks through the items.
    fn draws_by_walking(self) -> bool;

    /// The bytes that an item refers to.
    fn item_bytes(item: Self::Item) -> usize;
}

/// How many members to draw. As an argument, a negative count allows repeats.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    count: usize,
    repeats: bool,
}

impl FromArgs<'_> for Sample {
    fn from_args(args: &mut Args) -> Result<Self> {
        match args.parse()? {
            i64::MIN => Err(Error::Fixed(
                "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807",
            )),
            count => Ok(Self {
                count: count.unsigned_abs() as usize,
                repeats: count < 0,
            }),
        }
    }
}

impl Sample {
    /// Reads a count that `keyword` may follow, to ask for pairs, and tells whether it did.
    pub(crate) fn parse_with_pairs(args: &mut Args, keyword: &str) -> Result<(Self, bool)> {
        let sample: Self = args.parse()?;
        let pairs = args.keyword(keyword);
        args.finish()?;
        if pairs && sample.count > i64::MAX as usize / 2 {
            return Err(OUT_OF_RANGE);
        }
        Ok((sample, pairs))
    }

    pub(crate) fn draw<P: Population>(self, from: P, rng: &mut Rng) -> Result<Vec<P::Item>> {
        if self.repeats && from.size() > 0 {
            repeated(from, self.count, rng)
        } else {
            Ok(distinct(from, self.count, rng))
        }
    }
}

/// `count` different items, or all if there are no more.
pub(crate) fn distinct<P: Population>(from: P, count: usize, rng: &mut Rng) -> Vec<P::Item> {
    if count >= from.size() {
        return list(from);
    }
    if is_listing_quicker(from, count) {
        let mut items = list(from);
        for index in 0..count {
            let chosen = rng.usize(index..items.len());
            items.swap(index, chosen);
        }
        items.truncate(count);
        return items;
    }
    let mut seen = AHashSet::with_capacity(count);
    let draws = std::iter::from_fn(|| from.draw(rng));
    draws
        .filter(|item| seen.insert(*item))
        .take(count)
        .collect()
}

fn repeated<P: Population>(from: P, count: usize, rng: &mut Rng) -> Result<Vec<P::Item>> {
    let mut budget = MAX_REPEATED_BYTES
        .checked_sub(count.saturating_mul(size_of::<P::Item>()))
        .ok_or(OUT_OF_RANGE)?;
    let listed = is_listing_quicker(from, count).then(|| list(from));
    let draws = std::iter::from_fn(|| match &listed {
        Some(items) => rng.choice(items).copied(),
        None => from.draw(rng),
    });
    let charge = |item| {
        budget = budget
            .checked_sub(P::item_bytes(item))
            .ok_or(OUT_OF_RANGE)?;
        Ok(item)
    };
    draws.take(count).map(charge).collect()
}

fn is_listing_quicker(from: impl Population, count: usize) -> bool {
    count >= from.size() / MEMBERS_PER_DRAW || (count > 1 && from.draws_by_walking())
}

fn list<P: Population>(from: P) -> Vec<P::Item> {
    let mut items = Vec::with_capacity(from.size());
    items.extend(from.items());
    items
}
