//! Fields chosen at random.

use fastrand::Rng;
use minium_collections::{Hash, View};

use crate::prelude::*;
use crate::sample::{Population, Sample};

/// Returns fields chosen at random. A negative count allows repeats.
#[command(hash, arity = -2, readonly, keys = read(1), syntax = "key [count [WITHVALUES]]")]
fn hrandfield(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, mut rng) = (args.parse()?, txn.rng());
    if args.is_empty() {
        let field = txn
            .read::<Hash>(key)?
            .and_then(|hash| hash.random(&mut rng));
        reply.bulk_or_null(field.map(|(name, _)| name));
        return Ok(());
    }

    let (sample, with_values) = Sample::parse_with_pairs(args, "WITHVALUES")?;
    let fields = sample.draw(txn.read::<Hash>(key)?.unwrap_or_default(), &mut rng)?;
    if with_values {
        reply.pairs(fields.len());
        for (name, value) in fields {
            reply.pair();
            reply.bulk(name);
            reply.bulk(value);
        }
    } else {
        reply.bulks(fields.iter().map(|(name, _)| name));
    }
    Ok(())
}

impl<'a> Population for View<'a, Hash> {
    type Item = (&'a [u8], &'a [u8]);

    fn size(self) -> usize {
        self.len()
    }

    fn items(self) -> impl Iterator<Item = Self::Item> {
        self.iter()
    }

    fn draw(self, rng: &mut Rng) -> Option<Self::Item> {
        self.random(rng)
    }

    fn draws_by_walking(self) -> bool {
        matches!(self, Self::Packed(_))
    }

    fn item_bytes((name, value): Self::Item) -> usize {
        name.len() + value.len()
    }
}
