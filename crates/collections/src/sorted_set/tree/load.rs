//! Builds a whole tree at once: the leaves from left to right, and then the index.

use super::{Place, Tree};
use crate::batch::Repeated;
use crate::sorted_set::arena::Id;
use crate::sorted_set::index::{MemberHash, MemberIndex};
use crate::sorted_set::score::Scored;

impl Tree {
    pub(in crate::sorted_set) fn from_sorted(members: &[Scored]) -> Result<Self, Repeated> {
        let mut tree = Self::new();
        let mut homes = Vec::with_capacity(members.len());
        let mut leaf: Id = 0;
        let mut rest = members;
        while !rest.is_empty() {
            let at = tree.leaves[leaf].fill(rest, |member| {
                let hash = MemberHash::of(member);
                homes.push((hash, leaf));
                hash.tag()
            });
            tree.add_to_counts(leaf, at as i32);
            rest = &rest[at..];
            if let Some(&next) = rest.first() {
                tree.split_leaf(Place { leaf, at }, next, true);
                // No leaf has been removed, so ids are given out in order.
                leaf += 1;
            }
        }
        tree.index = MemberIndex::from_homes(&homes, |rank| members[rank].0)?;
        Ok(tree)
    }
}
