//! Splits nodes that are full and merges those that are sparse.

use triomphe::Arc;

use super::{Place, Tree};
use crate::sorted_set::arena::Id;
use crate::sorted_set::branch::{Branch, FANOUT, Link, Separator};
use crate::sorted_set::leaf::{LEAF_MEMBERS, Leaf};
use crate::sorted_set::score::Scored;

/// Neighbours merge only if the result has room left, so that it does not split straight away.
const MAX_MERGED_MEMBERS: usize = LEAF_MEMBERS * 7 / 8;
const MAX_MERGED_CHILDREN: usize = FANOUT * 7 / 8;

impl Tree {
    /// Splits the leaf that has no room for `newcomer` at `place`.
    pub(super) fn split_leaf(&mut self, place: Place, newcomer: Scored, is_last_leaf: bool) {
        let leaf = &self.leaves[place.leaf];
        let (len, parent) = (leaf.len(), leaf.parent);
        // Members that arrive in order leave full leaves behind them.
        let appending = is_last_leaf && place.at == len;
        let cut = if appending || len == 1 {
            place.at
        } else {
            len / 2
        };
        let separator = Separator::between(
            if cut > 0 { leaf.get(cut - 1) } else { newcomer },
            if cut < len { leaf.get(cut) } else { newcomer },
        );

        let mut right = Leaf::new(parent);
        right.extend(leaf, cut);
        self.leaves[place.leaf].remove(cut..len);
        let child = self.leaves.insert(right);
        self.relink_members(child, place.leaf, child);
        let link = Link {
            separator,
            child,
            count: (len - cut) as u32,
        };
        self.link_after(parent, place.leaf, link);
    }

    /// Restores the shape of the tree after `leaf` lost members. Any leaf may be renumbered.
    #[inline]
    pub(super) fn rebalance(&mut self, leaf: Id) {
        if self.leaves[leaf].len() <= MAX_MERGED_MEMBERS / 2 && self.leaves.len() > 1 {
            self.dissolve_sparse_leaf(leaf);
        }
    }

    fn dissolve_sparse_leaf(&mut self, id: Id) {
        let parent = self.leaves[id].parent;
        let branch = &self.branches[parent];
        let (at, children, counts) = (branch.position(id), branch.children(), branch.counts());
        if counts[at] == 0 {
            self.leaves.remove(id);
            self.branch_mut(parent).remove(at);
        } else {
            let Some(left) = pairs_around(at, branch.len()).find(|&left| {
                (counts[left] + counts[left + 1]) as usize <= MAX_MERGED_MEMBERS
                    && self.leaves[children[left]].is_light_with(&self.leaves[children[left + 1]])
            }) else {
                return;
            };
            let (kept, link) = self.unlink_after(parent, left);
            self.relink_members(link.child, link.child, kept);
            let right = self.leaves.remove(link.child);
            self.leaves[kept].extend(&right, 0);
        }
        self.dissolve_sparse_branches(parent);

        while let Some((old, new)) = self.leaves.compact_one() {
            self.relink_members(new, old, new);
            let parent = self.leaves[new].parent;
            self.branch_mut(parent).replace_child(old, new);
        }
    }

    /// Works upwards from a branch that lost a child.
    fn dissolve_sparse_branches(&mut self, mut id: Id) {
        while let Some(parent) = self.branches[id].parent {
            let above = &self.branches[parent];
            let at = above.position(id);
            let len_at = |at: usize| self.branches[above.children()[at]].len();
            if len_at(at) == 0 {
                self.branches.remove(id);
                self.branch_mut(parent).remove(at);
            } else if let Some(left) = pairs_around(at, above.len())
                .find(|&left| len_at(left) + len_at(left + 1) <= MAX_MERGED_CHILDREN)
            {
                let (kept, link) = self.unlink_after(parent, left);
                let mut right = Arc::unwrap_or_clone(self.branches.remove(link.child));
                right.replace_first_separator(link.separator);
                self.adopt_children(&right, kept);
                right.move_tail(0, self.branch_mut(kept));
            } else {
                return;
            }
            id = parent;
        }

        while let root = &self.branches[self.root]
            && let &[child] = root.children()
            && !root.above_leaves
        {
            self.branches.remove(self.root);
            self.branch_mut(child).parent = None;
            self.root = child;
        }
    }

    /// Adds a node that was split off `left`, a child of the branch `id`.
    fn link_after(&mut self, id: Id, left: Id, link: Link) {
        let branch = self.branch_mut(id);
        let at = branch.position(left);
        *branch.count_mut(at) -= link.count;
        branch.insert(at + 1, link);
        if branch.len() == FANOUT {
            self.split_branch(id);
        }
    }

    /// Credits the child at position `at` with the members of the next, which it unlinks.
    fn unlink_after(&mut self, id: Id, at: usize) -> (Id, Link) {
        let branch = self.branch_mut(id);
        let link = branch.remove(at + 1);
        *branch.count_mut(at) += link.count;
        (branch.children()[at], link)
    }

    fn split_branch(&mut self, id: Id) {
        let parent = self.branches[id].parent.unwrap_or_else(|| {
            let root = Branch::root(id, self.len, false);
            self.root = self.branches.insert(Arc::new(root));
            self.root
        });
        let left = self.branch_mut(id);
        left.parent = Some(parent);
        let mut right = Branch::new(left.parent, left.above_leaves);
        left.move_tail(FANOUT / 2, &mut right);
        let separator = right.replace_first_separator(Separator::default());

        let right = Arc::new(right);
        let link = Link {
            separator,
            child: self.branches.insert(right.clone()),
            count: right.count_before(right.len()),
        };
        self.adopt_children(&right, link.child);
        self.link_after(parent, id, link);
    }

    fn adopt_children(&mut self, of: &Branch, parent: Id) {
        for &child in of.children() {
            if of.above_leaves {
                self.leaves[child].parent = parent;
            } else {
                self.branch_mut(child).parent = Some(parent);
            }
        }
    }

    /// Tells the index that the members now in `leaf` move between two leaves.
    fn relink_members(&mut self, leaf: Id, from: Id, to: Id) {
        for hash in self.hashes(leaf, 0..self.leaves[leaf].len()) {
            self.index.relink(hash, from, to);
        }
    }
}

/// The left positions of the neighbouring pairs, among `len` children, that include `at`.
fn pairs_around(at: usize, len: usize) -> impl Iterator<Item = usize> {
    at.saturating_sub(1)..(at + 1).min(len - 1)
}
