//! Sorted sets.

mod add;
mod algebra;
mod bounds;
mod lookup;
mod pop;
mod random;
mod range;
mod remove;
mod scan;

use minium_collections::sorted_set::Scored;
use minium_collections::{Edit, Entry, SortedSet, ValueType, View};

pub(crate) use self::add::{Conditions, add_members};
use crate::prelude::*;

/// Reads a sorted set, which is empty if the key is missing.
#[inline]
pub(crate) fn read<'t>(txn: &'t mut Txn, key: Key) -> Result<View<'t, SortedSet>> {
    Ok(txn.read(key)?.unwrap_or_default())
}

/// A new sorted set for a key. It is made while its sources are borrowed, and stored afterwards.
pub(crate) struct Destination<'k> {
    key: Key<'k>,
    entry: Entry,
}

impl<'k> Destination<'k> {
    /// `members` are distinct.
    pub(crate) fn new<'m>(
        key: Key<'k>,
        members: impl ExactSizeIterator<Item = Scored<'m>>,
    ) -> Self {
        let mut entry = Entry::new(key.tag(), &key, ValueType::SortedSet);
        Edit::<SortedSet>::of_new(&mut entry).fill(members);
        Self { key, entry }
    }

    /// Replaces the key's value, or deletes the key if there are no members. Replies with the size.
    pub(crate) fn store(self, txn: &mut Txn, event: &'static str, reply: &mut Reply) {
        let len = self.entry.member_count();
        if len == 0 {
            txn.delete(self.key);
        } else {
            txn.put(self.key, self.entry, Event::sorted_set(event));
        }
        reply.count(len);
    }
}

#[inline]
fn reply_with_members<'m>(
    reply: &mut Reply,
    members: impl ExactSizeIterator<Item = Scored<'m>>,
    with_scores: bool,
) {
    if !with_scores {
        return reply.bulks(members.map(|(member, _)| member));
    }
    reply.pairs(members.len());
    for (member, score) in members {
        reply.pair();
        reply.bulk(member);
        reply.double(score);
    }
}

#[inline]
fn reply_with_score(reply: &mut Reply, score: Option<f64>) {
    match score {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}
