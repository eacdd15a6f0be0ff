//! Members chosen at random.

use fastrand::Rng;
use minium_collections::{SortedSet, View};

use super::{read, reply_with_members};
use crate::prelude::*;
use crate::sample::{Population, Sample};

/// Returns members chosen at random. A negative count allows repeats.
#[command(sorted_set, arity = -2, readonly, keys = read(1), syntax = "key [count [WITHSCORES]]")]
fn zrandmember(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, mut rng) = (args.parse()?, txn.rng());
    if args.is_empty() {
        reply.bulk_or_null(read(txn, key)?.draw(&mut rng).map(|(member, _)| member));
        return Ok(());
    }

    let (sample, with_scores) = Sample::parse_with_pairs(args, "WITHSCORES")?;
    let members = sample.draw(read(txn, key)?, &mut rng)?.into_iter();
    let members = members.map(|(member, bits)| (member, f64::from_bits(bits)));
    reply_with_members(reply, members, with_scores);
    Ok(())
}

impl<'a> Population for View<'a, SortedSet> {
    /// A member, and the bits of its score, which unlike a float can be hashed.
    type Item = (&'a [u8], u64);

    fn size(self) -> usize {
        self.len()
    }

    /// Highest first, which is how Redis lists a whole set here.
    fn items(self) -> impl Iterator<Item = Self::Item> {
        self.iter()
            .rev()
            .map(|(member, score)| (member, score.to_bits()))
    }

    fn draw(self, rng: &mut Rng) -> Option<Self::Item> {
        let (member, score) = self.get(rng.choice(0..self.len())?)?;
        Some((member, score.to_bits()))
    }

    fn draws_by_walking(self) -> bool {
        matches!(self, View::Packed(_))
    }

    fn item_bytes((member, _): Self::Item) -> usize {
        member.len()
    }
}
