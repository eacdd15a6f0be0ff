//! Intersection, union and difference. Results borrow their members from the sets.

use ahash::AHashSet;

use super::{Form, Member, Set};
use crate::View;

/// Members are tested against another set this many at a time, so their cache misses overlap.
const BATCH_MEMBERS: usize = 128;
/// Walking through sorted integers beats searching them unless they are this many times more.
const MAX_MERGE_RATIO: usize = 8;
/// A paged map with fewer members than this is likely to be in cache.
const MIN_PREFETCHED_MEMBERS: usize = 4096;
/// Adding a member to a union costs about as much as this many lookups.
const UNION_COST: usize = 4;

/// At most `limit` of the members that are in all of `sets`.
pub fn intersection<'a>(sets: &mut [View<'a, Set>], limit: usize) -> Vec<Member<'a>> {
    sets.sort_by_key(|set| set.len());
    filter(sets, true, limit)
}

/// The members of the first set that are in none of the others.
pub fn difference<'a>(sets: &[View<'a, Set>]) -> Vec<Member<'a>> {
    if let [first, others @ ..] = sets
        && others.len() > UNION_COST
        && others.len() * first.len()
            > UNION_COST * others.iter().map(|set| set.len()).sum::<usize>()
    {
        let excluded: AHashSet<_> = others.iter().flat_map(|set| set.members()).collect();
        return first
            .members()
            .filter(|member| !excluded.contains(member))
            .collect();
    }
    filter(sets, false, usize::MAX)
}

/// The members of any of `sets`, the integers last and in order.
pub fn union<'a>(sets: &[View<'a, Set>]) -> Vec<Member<'a>> {
    let longest = sets.iter().map(|set| set.len()).max().unwrap_or(0);
    let mut members = Vec::with_capacity(longest);
    let (mut integers, mut seen) = (Vec::new(), AHashSet::new());
    for member in sets.iter().flat_map(|set| set.members()) {
        match member {
            Member::Integer(integer) => integers.push(integer),
            Member::Text(text) => {
                if seen.is_empty() {
                    seen.reserve(longest * sets.len().min(2));
                }
                if seen.insert(text) {
                    members.push(member);
                }
            }
        }
    }
    // The stable sort merges the runs that the sets contributed.
    integers.sort();
    integers.dedup();
    members.extend(integers.into_iter().map(Member::Integer));
    members
}

/// At most `limit` members of the first set whose presence in each of the others is `wanted`.
fn filter<'a>(sets: &[View<'a, Set>], wanted: bool, limit: usize) -> Vec<Member<'a>> {
    let Some((source, others)) = sets.split_first() else {
        return Vec::new();
    };
    let mut members = source.members();
    let mut kept = Vec::with_capacity(source.len().min(BATCH_MEMBERS));
    while kept.len() < limit {
        let start = kept.len();
        kept.extend(members.by_ref().take(BATCH_MEMBERS));
        if kept.len() == start {
            break;
        }
        for other in others {
            let merge = other.len() <= source.len() * MAX_MERGE_RATIO;
            let count = sift(&mut kept[start..], other.form(), merge, wanted);
            kept.truncate(start + count);
        }
    }
    kept.truncate(limit);
    kept
}

/// Moves the members whose presence in `set` is `wanted` to the front, and counts them.
fn sift(batch: &mut [Member], set: Form, merge: bool, wanted: bool) -> usize {
    if merge
        && let [Member::Integer(least), .., Member::Integer(_)] = *batch
        && batch.is_sorted()
    {
        match set {
            Form::Integers(integers) => return sift_by_merging(batch, integers.iter(), wanted),
            Form::Large(set) => {
                return sift_by_merging(batch, set.integers.iter_from(least), wanted);
            }
            Form::Strings(_) => {}
        }
    }
    if let Form::Large(set) = set
        && set.strings.len() >= MIN_PREFETCHED_MEMBERS
    {
        for member in &*batch {
            if let Member::Text(text) = member {
                set.strings.prefetch(text, 1);
            }
        }
    }
    keep_if(batch, |member| set.contains(member) == wanted)
}

fn sift_by_merging(
    batch: &mut [Member],
    mut sorted: impl Iterator<Item = i64>,
    wanted: bool,
) -> usize {
    let mut next = sorted.next();
    keep_if(batch, |member| {
        let integer = member.integer();
        while next.is_some() && next < integer {
            next = sorted.next();
        }
        (next == integer) == wanted
    })
}

#[inline]
fn keep_if(batch: &mut [Member], mut keep: impl FnMut(Member) -> bool) -> usize {
    let mut count = 0;
    for index in 0..batch.len() {
        let member = batch[index];
        batch[count] = member;
        count += usize::from(keep(member));
    }
    count
}
