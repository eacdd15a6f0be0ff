//! Sorted sets: distinct members in the order of their scores, then of their bytes.
//!
//! Every kind of range is first turned into ranks, and is then read or removed by rank.

mod arena;
mod branch;
mod index;
mod leaf;
mod score;
mod small;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;

use minium_allocator::Compactor;

use self::index::MemberHash;
pub use self::score::{Cut, Scored, compare};
use self::small::{Records, Span};
use self::tree::Tree;
use crate::batch::{Repeated, check_distinct};
use crate::buffer::Buffer;
use crate::deadlines::{Deadlines, Expiring};
use crate::{Collection, Edit, UnixMillis, ValueType, View, hash_bytes};

/// The large form of a sorted set. Scores are never NaN.
#[derive(Clone)]
pub struct SortedSet {
    tree: Tree,
    deadlines: Deadlines,
}

/// What [`Edit::update`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Added,
    Rescored,
    Unchanged,
}

impl Collection for SortedSet {
    const TYPE: ValueType = ValueType::SortedSet;

    #[inline]
    fn count(view: View<'_, Self>) -> usize {
        match view {
            View::Packed(bytes) => small::len(bytes),
            View::Large(set) => set.tree.len(),
        }
    }

    fn encoding(view: View<'_, Self>) -> &'static str {
        match view {
            View::Packed(_) => "listpack",
            View::Large(_) => "skiplist",
        }
    }

    fn compact_part(&mut self, part: usize, compactor: &mut Compactor) -> bool {
        self.tree.compact_part(part, compactor)
    }

    fn memory_usage(&self) -> usize {
        self.tree.memory_usage() + self.deadlines.memory_usage()
    }

    #[inline]
    fn prefetch(&self, member: &[u8], step: usize) -> bool {
        self.tree.prefetch(member, step)
    }

    #[inline]
    fn next_deadline(&self) -> Option<UnixMillis> {
        self.deadlines.earliest()
    }
}

impl Expiring for SortedSet {
    const REMOVE_COMMAND: &'static str = "ZREM";

    fn has_member(view: View<'_, Self>, member: &[u8]) -> bool {
        view.score(member).is_some()
    }

    fn remove_member(edit: &mut Edit<'_, Self>, member: &[u8]) -> bool {
        edit.remove(member)
    }

    fn deadlines(&self) -> &Deadlines {
        &self.deadlines
    }

    fn deadlines_mut<'a>(edit: &'a mut Edit<'_, Self>) -> &'a mut Deadlines {
        &mut edit.make_large().deadlines
    }
}

impl<'a> View<'a, SortedSet> {
    #[inline]
    pub fn score(self, member: &[u8]) -> Option<f64> {
        Some(match self {
            Self::Packed(bytes) => small::find(bytes, member)?.1,
            Self::Large(set) => set.tree.find(MemberHash::of(member), member)?.1,
        })
    }

    /// The number of members before `member`, and its score.
    #[inline]
    pub fn rank(self, member: &[u8]) -> Option<(usize, f64)> {
        match self {
            Self::Packed(bytes) => {
                let (span, score) = small::find(bytes, member)?;
                Some((span.ranks.start, score))
            }
            Self::Large(set) => {
                let (place, score) = set.tree.find(MemberHash::of(member), member)?;
                Some((set.tree.rank(place), score))
            }
        }
    }

    /// The ranks of the members between two cuts; none if the cuts are in the wrong order.
    #[inline]
    pub fn ranks_between(self, from: Cut, to: Cut) -> Range<usize> {
        let start = self.count_before(from);
        start..self.count_before(to).max(start)
    }

    /// The members of these ranks, which must exist.
    #[inline]
    pub fn range(self, ranks: Range<usize>) -> Iter<'a> {
        assert!(ranks.start <= ranks.end && ranks.end <= self.len());
        Iter(match self {
            Self::Packed(bytes) => Source::Packed(Records::within(bytes, ranks)),
            Self::Large(set) => Source::Large(set.tree.range(ranks)),
        })
    }

    #[inline]
    pub fn iter(self) -> Iter<'a> {
        Iter(match self {
            Self::Packed(bytes) => Source::Packed(Records::new(bytes)),
            Self::Large(set) => Source::Large(set.tree.range(0..set.tree.len())),
        })
    }

    /// The member of this rank.
    #[inline]
    pub fn get(self, rank: usize) -> Option<Scored<'a>> {
        (rank < self.len()).then(|| self.range(rank..rank + 1).next())?
    }

    /// Visits about `count` members and returns the cursor to go on from, or 0 at the end. A scan
    /// from 0 to 0 visits each member that is there throughout, whatever else changes.
    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(Scored<'a>)) -> u64 {
        let Self::Large(set) = self else {
            self.iter().for_each(visit);
            return 0;
        };
        let (mut cursor, mut visited) = (cursor as u32, 0);
        loop {
            cursor = set.tree.scan(cursor, |scored| {
                visited += 1;
                visit(scored);
            });
            if cursor == 0 || visited >= count {
                return cursor.into();
            }
        }
    }

    fn count_before(self, cut: Cut) -> usize {
        match (self, cut) {
            (_, Cut::Start | Cut::BeforeScore(f64::NEG_INFINITY)) => 0,
            (_, Cut::End | Cut::AfterScore(f64::INFINITY)) => self.len(),
            (Self::Packed(bytes), _) => small::seek(bytes, cut).0,
            (Self::Large(set), _) => set.tree.count_before(cut),
        }
    }
}

impl Edit<'_, SortedSet> {
    /// Adds `member` or changes its score. A member keeps its deadline.
    #[inline]
    pub fn insert(&mut self, member: &[u8], score: f64) -> Outcome {
        self.update(member, |_| Some(score))
    }

    /// Gives `member` the score, if any, that `decide` returns for its present one.
    #[inline]
    pub fn update(
        &mut self,
        member: &[u8],
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Outcome {
        let decide = |old| {
            let new = decide(old).filter(|&new| old != Some(new))?;
            assert!(!new.is_nan(), "scores are never NaN");
            Some(new)
        };
        let existed = if let Some(SortedSet { tree, .. }) = self.large_mut() {
            let hash = MemberHash::of(member);
            let (place, old) = tree.find(hash, member).unzip();
            let Some(score) = decide(old) else {
                return Outcome::Unchanged;
            };
            match place {
                Some(place) => tree.rescore(hash, place, (member, score)),
                None => tree.insert(hash, (member, score)),
            }
            old.is_some()
        } else {
            let (span, old) = small::find(self.bytes(), member).unzip();
            let Some(score) = decide(old) else {
                return Outcome::Unchanged;
            };
            if let Some(span) = span {
                small::remove(self, span);
            }
            self.add_to_packed(member, score);
            old.is_some()
        };
        self.mark_changed();
        if existed {
            Outcome::Rescored
        } else {
            Outcome::Added
        }
    }

    /// Fills an empty set with distinct members, which is quickest if they come in order.
    pub fn fill<'m>(&mut self, members: impl ExactSizeIterator<Item = Scored<'m>>) {
        let loaded = self.load(&mut members.collect::<Vec<_>>());
        loaded.expect("distinct members");
    }

    /// Fills an empty set at once. No score may be NaN.
    pub fn load(&mut self, members: &mut [Scored]) -> Result<(), Repeated> {
        assert!(self.view().is_empty());
        if members.is_empty() {
            return Ok(());
        }
        members.sort_unstable_by(|&left, &right| compare(left, right));

        let is_short = |(member, _): &Scored| member.len() <= small::MAX_MEMBER_BYTES;
        if members.len() <= small::MAX_MEMBERS && members.iter().all(is_short) {
            let member = |rank: usize| members[rank].0;
            check_distinct(
                members.len(),
                |rank| hash_bytes(member(rank)) as u16,
                member,
            )?;
            small::fill(self, members);
        } else {
            self.set_large(SortedSet {
                tree: Tree::from_sorted(members)?,
                deadlines: Deadlines::default(),
            });
        }
        self.mark_changed();
        Ok(())
    }

    /// True if the member was there.
    #[inline]
    pub fn remove(&mut self, member: &[u8]) -> bool {
        if let Some(set) = self.large_mut() {
            let hash = MemberHash::of(member);
            let Some((place, _)) = set.tree.find(hash, member) else {
                return false;
            };
            set.tree.remove(hash, place);
            set.deadlines.remove(member);
        } else {
            let Some((span, _)) = small::find(self.bytes(), member) else {
                return false;
            };
            small::remove(self, span);
        }
        self.mark_changed();
        true
    }

    /// Removes the members of these ranks, which must exist.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        if ranks.is_empty() {
            return;
        }
        let (len, has_deadlines) = (self.view().len(), self.view().has_member_deadlines());
        assert!(ranks.end <= len);
        if ranks.len() == len {
            self.set_packed(&[]);
        } else if let Some(set) = self.large_mut() {
            if has_deadlines {
                for (member, _) in set.tree.range(ranks.clone()) {
                    set.deadlines.remove(member);
                }
            }
            set.tree.remove_range(ranks);
        } else {
            small::remove(self, Span::of_ranks(self.bytes(), ranks));
        }
        self.mark_changed();
    }

    /// Adds an absent member to a packed set, which may outgrow that form.
    fn add_to_packed(&mut self, member: &[u8], score: f64) {
        if small::len(self.bytes()) < small::MAX_MEMBERS && member.len() <= small::MAX_MEMBER_BYTES
        {
            small::insert(self, member, score);
        } else {
            let tree = &mut self.make_large().tree;
            tree.insert(MemberHash::of(member), (member, score));
        }
    }

    fn make_large(&mut self) -> &mut SortedSet {
        if let View::Packed(bytes) = self.view() {
            let mut tree = Tree::new();
            for scored in Records::new(bytes) {
                tree.insert(MemberHash::of(scored.0), scored);
            }
            let deadlines = Deadlines::default();
            return self.set_large(SortedSet { tree, deadlines });
        }
        self.large_mut().expect("a large set")
    }
}

/// Members with their scores, in order.
#[derive(Clone)]
pub struct Iter<'a>(Source<'a>);

#[derive(Clone)]
enum Source<'a> {
    Packed(Records<'a>),
    Large(tree::Members<'a>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Scored<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Scored<'a>> {
        match &mut self.0 {
            Source::Packed(records) => records.next(),
            Source::Large(members) => members.next(),
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.0 {
            Source::Packed(records) => records.size_hint(),
            Source::Large(members) => members.size_hint(),
        }
    }
}

impl<'a> DoubleEndedIterator for Iter<'a> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Scored<'a>> {
        match &mut self.0 {
            Source::Packed(records) => records.next_back(),
            Source::Large(members) => members.next_back(),
        }
    }
}

impl ExactSizeIterator for Iter<'_> {}
