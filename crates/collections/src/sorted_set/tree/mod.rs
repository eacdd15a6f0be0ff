//! The large form: a counted B+tree, and an index from each member's hash to its leaf.
//!
//! Nodes live in arenas and know their parents. So a score, a rank or a removal starts at the
//! member's leaf and compares no keys, however many scores are equal; only an insertion or a
//! range descends from the root. Each member's bytes are stored once.

mod balance;
mod load;

use std::ops::Range;

use minium_allocator::Compactor;
use smallvec::SmallVec;
use triomphe::Arc;

use super::arena::{Arena, Id};
use super::branch::Branch;
use super::index::{MemberHash, MemberIndex};
use super::leaf::{LEAF_MEMBERS, Leaf};
use super::score::{Cut, Scored};

#[derive(Clone)]
pub(super) struct Tree {
    index: MemberIndex,
    /// Between operations no leaf is empty, unless it is the only one.
    leaves: Arena<Leaf>,
    branches: Arena<Arc<Branch>>,
    root: Id,
    len: u32,
}

/// Where a member is, until the next change.
#[derive(Clone, Copy)]
pub(super) struct Place {
    leaf: Id,
    at: usize,
}

impl Tree {
    pub(super) fn new() -> Self {
        Self {
            index: MemberIndex::new(),
            leaves: Arena::new(Leaf::new(0)),
            branches: Arena::new(Arc::new(Branch::root(0, 0, true))),
            root: 0,
            len: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len as usize
    }

    /// The place and score of `member`.
    #[inline]
    pub(super) fn find(&self, hash: MemberHash, member: &[u8]) -> Option<(Place, f64)> {
        self.index.leaves(hash).find_map(|id| {
            let leaf = &self.leaves[id];
            leaf.tagged(hash.tag()).find_map(|at| {
                let (candidate, score) = leaf.get(at);
                (candidate == member).then_some((Place { leaf: id, at }, score))
            })
        })
    }

    #[inline]
    pub(super) fn rank(&self, place: Place) -> usize {
        let mut rank = place.at;
        let (mut child, mut parent) = (place.leaf, Some(self.leaves[place.leaf].parent));
        while let Some(id) = parent {
            let branch = &self.branches[id];
            rank += branch.count_before(branch.position(child)) as usize;
            (child, parent) = (id, branch.parent);
        }
        rank
    }

    /// How many members lie before `cut`.
    pub(super) fn count_before(&self, cut: Cut) -> usize {
        let mut count = 0;
        let place = self.descend(cut, |branch, at| count += branch.count_before(at));
        count as usize + place.at
    }

    #[inline]
    pub(super) fn range(&self, ranks: Range<usize>) -> Members<'_> {
        Members {
            tree: self,
            ranks,
            current: None,
        }
    }

    /// Visits the members of one bucket of the index, and returns the next cursor or 0.
    pub(super) fn scan<'a>(&'a self, cursor: u32, mut visit: impl FnMut(Scored<'a>)) -> u32 {
        let mut found = SmallVec::<_, LEAF_MEMBERS>::new();
        let next = self.index.scan(cursor, |hash, leaf| {
            self.leaves.prefetch(leaf);
            found.push((hash, &self.leaves[leaf]));
        });
        for (_, leaf) in &found {
            leaf.prefetch_records();
        }
        for (hash, leaf) in found {
            let candidates = leaf.tagged(hash.tag()).map(|at| leaf.get(at));
            candidates
                .filter(|(member, _)| MemberHash::of(member) == hash)
                .for_each(&mut visit);
        }
        next
    }

    /// Adds a member that is absent.
    pub(super) fn insert(&mut self, hash: MemberHash, scored: Scored) {
        let leaf = self.insert_unindexed(hash, scored);
        self.index.insert(hash, leaf);
    }

    /// Gives the member at `place` the score in `scored`.
    pub(super) fn rescore(&mut self, hash: MemberHash, place: Place, scored: Scored) {
        let leaf = &mut self.leaves[place.leaf];
        if leaf.rescore_in_place(place.at, scored.1) {
            return;
        }
        leaf.remove(place.at..place.at + 1);
        self.add_to_counts(place.leaf, -1);
        let leaf = self.insert_unindexed(hash, scored);
        if leaf != place.leaf {
            self.index.relink(hash, place.leaf, leaf);
            self.rebalance(place.leaf);
        }
    }

    pub(super) fn remove(&mut self, hash: MemberHash, place: Place) {
        self.index.remove(hash, place.leaf);
        self.remove_unindexed(place.leaf, place.at..place.at + 1);
    }

    pub(super) fn remove_range(&mut self, mut ranks: Range<usize>) {
        while !ranks.is_empty() {
            let Place { leaf, at } = self.locate(ranks.start);
            let run = at..self.leaves[leaf].len().min(at + ranks.len());
            for hash in self.hashes(leaf, run.clone()) {
                self.index.remove(hash, leaf);
            }
            self.prepare_next_pop(leaf, &run);
            ranks.end -= run.len();
            self.remove_unindexed(leaf, run);
        }
    }

    /// See [`crate::Collection::prefetch`].
    #[inline]
    pub(super) fn prefetch(&self, member: &[u8], step: usize) -> bool {
        let hash = MemberHash::of(member);
        match step {
            0 => self.index.prefetch_directory(hash),
            1 => self.index.prefetch_bucket(hash),
            _ => {
                let Some(id) = self.index.leaves(hash).next() else {
                    return false;
                };
                if step > 2 {
                    let leaf = &self.leaves[id];
                    leaf.prefetch_records();
                    self.branches[leaf.parent].prefetch();
                    return false;
                }
                self.leaves.prefetch(id);
            }
        }
        true
    }

    /// A part is a leaf and a bucket of the index.
    pub(super) fn compact_part(&mut self, part: usize, compactor: &mut Compactor) -> bool {
        let mut slot = self.leaves.slot_mut(part);
        if let Some(Some(leaf)) = &mut slot {
            leaf.compact(compactor);
        }
        self.index.compact_part(part, compactor) || slot.is_some()
    }

    pub(super) fn memory_usage(&self) -> usize {
        self.index.memory_usage()
            + self.leaves.memory_usage(Leaf::memory_usage)
            + self.branches.memory_usage(|branch| branch.memory_usage())
    }

    /// Finds the place of `cut`, telling `passing` the child taken at each branch.
    #[inline(always)]
    fn descend(&self, cut: Cut, mut passing: impl FnMut(&Branch, usize)) -> Place {
        let mut branch = &self.branches[self.root];
        loop {
            let at = branch.route(cut);
            passing(branch, at);
            let child = branch.children()[at];
            if branch.above_leaves {
                self.leaves.prefetch(child);
                let leaf = &self.leaves[child];
                leaf.prefetch_records();
                let at = leaf.count_before(cut);
                return Place { leaf: child, at };
            }
            branch = &self.branches[child];
            branch.prefetch_scores();
        }
    }

    #[inline]
    fn locate(&self, rank: usize) -> Place {
        let (mut id, mut rank, mut total) = (self.root, rank as u32, self.len);
        loop {
            let branch = &self.branches[id];
            let (at, within) = branch.route_rank(rank, total);
            (id, rank, total) = (branch.children()[at], within, branch.counts()[at]);
            if branch.above_leaves {
                let at = rank as usize;
                return Place { leaf: id, at };
            }
        }
    }

    /// Puts a member in its leaf, and returns that leaf.
    fn insert_unindexed(&mut self, hash: MemberHash, scored: Scored) -> Id {
        loop {
            let mut in_last_leaf = true;
            let place = self.descend(Cut::After(scored), |branch, at| {
                in_last_leaf &= at + 1 == branch.len();
            });
            let leaf = &mut self.leaves[place.leaf];
            if leaf.has_room_for(scored.0) {
                leaf.insert(place.at, hash.tag(), scored);
                self.add_to_counts(place.leaf, 1);
                return place.leaf;
            }
            self.split_leaf(place, scored, in_last_leaf);
        }
    }

    /// Pops come one after another, so this starts loading the bucket that a later one will need.
    #[inline]
    fn prepare_next_pop(&self, leaf: Id, popped: &Range<usize>) {
        const DISTANCE: usize = 2;
        let leaf = &self.leaves[leaf];
        let later = match popped.start {
            0 => Some(popped.end + DISTANCE - 1).filter(|&at| at < leaf.len()),
            start => start.checked_sub(DISTANCE),
        };
        if let Some(at) = later {
            self.index.prefetch_bucket(MemberHash::of(leaf.get(at).0));
        }
    }

    fn remove_unindexed(&mut self, leaf: Id, run: Range<usize>) {
        self.add_to_counts(leaf, -(run.len() as i32));
        self.leaves[leaf].remove(run);
        self.rebalance(leaf);
    }

    #[inline]
    fn add_to_counts(&mut self, leaf: Id, change: i32) {
        let len = self.len.checked_add_signed(change);
        self.len = len.expect("a set holds under 2^32 members");
        let (mut child, mut parent) = (leaf, Some(self.leaves[leaf].parent));
        while let Some(id) = parent {
            let branch = self.branch_mut(id);
            let count = branch.count_mut(branch.position(child));
            *count = count.wrapping_add_signed(change);
            (child, parent) = (id, branch.parent);
        }
    }

    /// The hashes of a run of members, whose buckets are then on their way into cache.
    #[inline]
    fn hashes(&self, leaf: Id, run: Range<usize>) -> SmallVec<MemberHash, LEAF_MEMBERS> {
        let leaf = &self.leaves[leaf];
        run.map(|at| MemberHash::of(leaf.get(at).0))
            .inspect(|&hash| self.index.prefetch_bucket(hash))
            .collect()
    }

    #[inline]
    fn branch_mut(&mut self, id: Id) -> &mut Branch {
        Arc::make_mut(&mut self.branches[id])
    }
}

/// The members of a range of ranks.
#[derive(Clone)]
pub(super) struct Members<'a> {
    tree: &'a Tree,
    ranks: Range<usize>,
    /// The leaf last read, and the rank of its first member.
    current: Option<(&'a Leaf, usize)>,
}

impl<'a> Members<'a> {
    #[inline(always)]
    fn get(&mut self, rank: usize) -> Scored<'a> {
        let (leaf, first) = match self.current {
            Some((leaf, first)) if rank.wrapping_sub(first) < leaf.len() => (leaf, first),
            _ => self.enter_leaf(rank),
        };
        leaf.get(rank - first)
    }

    #[inline(never)]
    fn enter_leaf(&mut self, rank: usize) -> (&'a Leaf, usize) {
        let place = self.tree.locate(rank);
        let leaf = &self.tree.leaves[place.leaf];
        if !self.ranks.is_empty() {
            leaf.prefetch_records();
        }
        *self.current.insert((leaf, rank - place.at))
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = Scored<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Scored<'a>> {
        let rank = self.ranks.next()?;
        Some(self.get(rank))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl<'a> DoubleEndedIterator for Members<'a> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Scored<'a>> {
        let rank = self.ranks.next_back()?;
        Some(self.get(rank))
    }
}
