//! The inner nodes of the tree, which route by key and count the members below each child.

use smallvec::SmallVec;

use super::arena::Id;
use super::score::{self, Cut, Scored};
use crate::prefetch::{CACHE_LINE_BYTES, prefetch_lines};

/// The most children of a branch. This many fill one of the allocator's size classes.
pub(super) const FANOUT: usize = 61;

/// As much of a member as it takes to break a tie of scores.
type Prefix = SmallVec<u8, 16>;

/// A key above all that lies to its left, and at or below all that lies to its right.
#[derive(Clone, Default)]
pub(super) struct Separator {
    score: f64,
    prefix: Prefix,
}

impl Separator {
    /// The prefix parts the two members even if their scores do, so that ranges of members work
    /// in any set whose members are in byte order.
    pub(super) fn between((left, _): Scored, (right, score): Scored) -> Self {
        let shared = left.iter().zip(right).take_while(|(a, b)| a == b).count();
        let len = if left < right { shared + 1 } else { 0 };
        Self {
            score,
            prefix: Prefix::from(&right[..len]),
        }
    }
}

/// A child, with the separator before it and the number of members below it.
pub(super) struct Link {
    pub(super) separator: Separator,
    pub(super) child: Id,
    pub(super) count: u32,
}

/// The separator of the first child is never consulted.
#[derive(Clone)]
#[repr(C)]
pub(super) struct Branch {
    prefixes: Vec<Prefix>,
    pub(super) parent: Option<Id>,
    pub(super) above_leaves: bool,
    children: [Id; FANOUT],
    counts: [u32; FANOUT],
    scores: [f64; FANOUT],
}

impl Branch {
    pub(super) fn new(parent: Option<Id>, above_leaves: bool) -> Self {
        Self {
            prefixes: Vec::new(),
            parent,
            above_leaves,
            children: [0; FANOUT],
            counts: [0; FANOUT],
            scores: [0.0; FANOUT],
        }
    }

    /// A branch with no parent and one child.
    pub(super) fn root(child: Id, count: u32, above_leaves: bool) -> Self {
        let mut root = Self::new(None, above_leaves);
        let link = Link {
            separator: Separator::default(),
            child,
            count,
        };
        root.insert(0, link);
        root
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.prefixes.len()
    }

    #[inline]
    pub(super) fn children(&self) -> &[Id] {
        &self.children[..self.len()]
    }

    #[inline]
    pub(super) fn counts(&self) -> &[u32] {
        &self.counts[..self.len()]
    }

    #[inline]
    pub(super) fn position(&self, child: Id) -> usize {
        // A sum vectorises, and has no exit to mispredict.
        let places = self.children().iter().zip(1u32..);
        let place: u32 = places
            .map(|(&other, place)| u32::from(other == child) * place)
            .sum();
        place.checked_sub(1).expect("a parent lists its child") as usize
    }

    /// The members below the children before position `at`.
    #[inline]
    pub(super) fn count_before(&self, at: usize) -> u32 {
        self.counts[..at].iter().sum()
    }

    /// The position of the child in which `cut` falls.
    #[inline(always)]
    pub(super) fn route(&self, cut: Cut) -> usize {
        score::partition_point(self.len() - 1, |at| {
            cut.follows(self.scores[at + 1], || &self.prefixes[at + 1])
        })
    }

    /// The position of the child that holds `rank` of `total` members, and the rank within it.
    #[inline]
    pub(super) fn route_rank(&self, rank: u32, total: u32) -> (usize, u32) {
        let counts = self.counts();
        let (mut at, mut before);
        if rank < total / 2 {
            (at, before) = (0, 0);
            while before + counts[at] <= rank {
                before += counts[at];
                at += 1;
            }
        } else {
            (at, before) = (counts.len(), total);
            while before > rank {
                at -= 1;
                before -= counts[at];
            }
        }
        (at, rank - before)
    }

    #[inline]
    pub(super) fn count_mut(&mut self, at: usize) -> &mut u32 {
        &mut self.counts[at]
    }

    pub(super) fn replace_child(&mut self, old: Id, new: Id) {
        self.children[self.position(old)] = new;
    }

    pub(super) fn insert(&mut self, at: usize, link: Link) {
        const GROWTH_STEP: usize = 8;
        let len = self.len();
        if len == self.prefixes.capacity() {
            self.prefixes.reserve_exact(GROWTH_STEP);
        }
        self.prefixes.insert(at, link.separator.prefix);
        self.scores.copy_within(at..len, at + 1);
        self.children.copy_within(at..len, at + 1);
        self.counts.copy_within(at..len, at + 1);
        self.scores[at] = link.separator.score;
        self.children[at] = link.child;
        self.counts[at] = link.count;
    }

    pub(super) fn remove(&mut self, at: usize) -> Link {
        let len = self.len();
        let link = Link {
            separator: Separator {
                score: self.scores[at],
                prefix: self.prefixes.remove(at),
            },
            child: self.children[at],
            count: self.counts[at],
        };
        self.scores.copy_within(at + 1..len, at);
        self.children.copy_within(at + 1..len, at);
        self.counts.copy_within(at + 1..len, at);
        link
    }

    /// Moves the children from position `from` on to the end of `other`.
    pub(super) fn move_tail(&mut self, from: usize, other: &mut Self) {
        let end = other.len();
        while self.len() > from {
            other.insert(end, self.remove(self.len() - 1));
        }
        self.prefixes.shrink_to_fit();
    }

    /// Exchanges the separator of the first child.
    pub(super) fn replace_first_separator(&mut self, separator: Separator) -> Separator {
        Separator {
            score: std::mem::replace(&mut self.scores[0], separator.score),
            prefix: std::mem::replace(&mut self.prefixes[0], separator.prefix),
        }
    }

    /// Starts loading the children and their counts, without touching the branch.
    #[inline]
    pub(super) fn prefetch(&self) {
        let bytes = std::mem::offset_of!(Self, scores);
        prefetch_lines(self, bytes.div_ceil(CACHE_LINE_BYTES));
    }

    /// Starts loading what [`Self::route`] reads, whose misses would otherwise come one by one.
    #[inline]
    pub(super) fn prefetch_scores(&self) {
        prefetch_lines(
            &self.scores,
            size_of_val(&self.scores).div_ceil(CACHE_LINE_BYTES),
        );
    }

    pub(super) fn memory_usage(&self) -> usize {
        let spilled = self.prefixes.iter().filter(|prefix| prefix.spilled());
        size_of::<Self>()
            + self.prefixes.capacity() * size_of::<Prefix>()
            + spilled.map(Prefix::capacity).sum::<usize>()
    }
}
