use std::collections::{BTreeSet, HashMap, HashSet};

use fastrand::Rng;

use super::*;
use crate::{Entry, Tag};

/// A sorted set beside a plain model of it.
#[derive(Clone)]
struct Pair {
    entry: Entry,
    scores: HashMap<Vec<u8>, f64>,
}

impl Pair {
    fn new() -> Self {
        Self {
            entry: Entry::new(Tag::from_index(0), b"key", ValueType::SortedSet),
            scores: HashMap::new(),
        }
    }

    fn view(&self) -> View<'_, SortedSet> {
        self.entry.view().unwrap()
    }

    fn edit(&mut self) -> Edit<'_, SortedSet> {
        Edit::new(&mut self.entry).unwrap()
    }

    fn insert(&mut self, member: &[u8], score: f64) {
        let expected = match self.scores.insert(member.to_vec(), score) {
            None => Outcome::Added,
            Some(old) if old == score => Outcome::Unchanged,
            Some(_) => Outcome::Rescored,
        };
        let mut edit = self.edit();
        assert_eq!(edit.insert(member, score), expected);
        assert_eq!(edit.changed(), expected != Outcome::Unchanged);
    }

    fn remove(&mut self, member: &[u8]) {
        let existed = self.scores.remove(member).is_some();
        assert_eq!(self.edit().remove(member), existed);
    }

    fn remove_range(&mut self, ranks: Range<usize>) {
        let view = self.entry.view::<SortedSet>().unwrap();
        for (member, score) in view.range(ranks.clone()) {
            assert_eq!(self.scores.remove(member), Some(score));
        }
        self.edit().remove_range(ranks);
    }

    fn check(&self, rng: &mut Rng) {
        let mut sorted: Vec<Scored> = self.scores.iter().map(|(m, &s)| (&m[..], s)).collect();
        sorted.sort_by(|&a, &b| compare(a, b));
        let view = self.view();
        assert!(view.iter().eq(sorted.iter().copied()));
        for (rank, &(member, score)) in sorted.iter().enumerate() {
            assert_eq!(view.rank(member), Some((rank, score)));
        }
        for _ in 0..sorted.len().min(20) {
            let ranks = random_ranks(rng, sorted.len(), 100);
            let backwards = sorted[ranks.clone()].iter().rev().copied();
            assert!(view.range(ranks).rev().eq(backwards));

            let score = rng.choice(&sorted).unwrap().1;
            let equal = sorted.partition_point(|other| other.1 < score)
                ..sorted.partition_point(|other| other.1 <= score);
            let cuts = (Cut::BeforeScore(score), Cut::AfterScore(score));
            assert_eq!(view.ranks_between(cuts.0, cuts.1), equal);
        }
    }
}

fn random_ranks(rng: &mut Rng, len: usize, max: usize) -> Range<usize> {
    let start = rng.usize(0..=len);
    start..len.min(start + rng.usize(0..=max))
}

fn member(number: usize) -> Vec<u8> {
    format!("member:{number:07}").into_bytes()
}

fn random_score(rng: &mut Rng) -> f64 {
    match rng.u8(0..20) {
        0 => f64::INFINITY,
        1 => f64::NEG_INFINITY,
        2..10 => rng.i32(-3..3).into(),
        10..15 => rng.i32(..).into(),
        _ => rng.f64(),
    }
}

/// Random changes to a set of up to `members` members, each padded to one of `lengths`.
fn follows_the_model(seed: u64, members: usize, lengths: &[usize], steps: usize) {
    let rng = &mut Rng::with_seed(seed);
    let mut pair = Pair::new();
    let mut earlier = pair.clone();
    for step in 1..=steps {
        let number = rng.usize(0..members);
        let name = [
            &b"x".repeat(lengths[number % lengths.len()])[..],
            &number.to_le_bytes()[..2],
        ]
        .concat();
        let shrinking = step * 4 / steps % 2 == 1;
        match rng.u8(0..100) {
            0 if shrinking => pair.remove_range(random_ranks(rng, pair.scores.len(), 150)),
            roll if roll < if shrinking { 70 } else { 10 } => pair.remove(&name),
            90.. => pair.insert(&name, pair.scores.get(&name).map_or(0.0, |old| old + 1.0)),
            _ => pair.insert(&name, random_score(rng)),
        }
        if step % (steps / 6) == 0 {
            pair.check(rng);
            earlier.check(rng);
            earlier = pair.clone();
        }
    }
}

#[test]
fn a_packed_set_follows_the_model() {
    for seed in 0..8 {
        follows_the_model(seed, 4 + 20 * seed as usize, &[0, 5, 28, 29, 30, 62], 1200);
    }
}

#[test]
fn a_tree_follows_the_model_and_leaves_its_clones_alone() {
    follows_the_model(1, 6000, &[0, 12, 40], 24_000);
}

#[test]
fn members_longer_than_a_leaf_follow_the_model() {
    follows_the_model(2, 4000, &[0, 3000, 8180, 9000, 70_000, 9000], 9000);
}

#[test]
fn ranges_of_members_are_found_among_equal_scores() {
    let mut pair = Pair::new();
    for number in 0..3000 {
        pair.insert(&member(number * 7 % 3000), 0.0);
    }
    for number in (0..2900).step_by(7) {
        let (from, to) = (member(number), member(number + 50));
        let between = |from, to| pair.view().ranks_between(from, to);
        let closed = between(Cut::BeforeMember(&from), Cut::AfterMember(&to));
        let open = between(Cut::AfterMember(&from), Cut::BeforeMember(&to));
        assert_eq!(
            (closed, open),
            (number..number + 51, number + 1..number + 50)
        );
    }
}

#[test]
fn a_scan_sees_each_lasting_member_once_while_the_set_grows_and_shrinks() {
    let rng = &mut Rng::with_seed(3);
    let mut pair = Pair::new();
    (0..1000).for_each(|number| pair.insert(&member(number), 0.0));
    let (mut cursor, mut seen) = (0, HashSet::new());
    for round in 0.. {
        cursor = pair.view().scan(cursor, 10, |(member, _)| {
            assert!(seen.insert(member.to_vec()));
        });
        if cursor == 0 {
            break;
        }
        for number in (1000..1300).map(|number| number + 300 * (round % 10)) {
            match round / 10 % 2 {
                0 => pair.insert(&member(number), rng.f64()),
                _ => pair.remove(&member(number)),
            }
        }
        pair.insert(&member(rng.usize(0..1000)), rng.f64());
    }
    assert!((0..1000).all(|number| seen.contains(&member(number))));
}

#[test]
fn memory_is_within_budget_and_follows_the_set_down() {
    let rng = &mut Rng::with_seed(4);
    let mut pair = Pair::new();
    for number in 0..20_000 {
        pair.insert(&member(number), rng.f64());
        if number == 19 {
            assert!(pair.entry.memory_usage() <= 20 * 25);
        }
    }
    assert!(pair.entry.memory_usage() <= 20_000 * 43);
    pair.remove_range(100..19_900);
    pair.check(rng);
    assert!(pair.entry.memory_usage() <= 200 * 100);
}

#[test]
fn a_removed_member_loses_its_deadline() {
    let mut pair = Pair::new();
    for number in 0..5 {
        pair.insert(&member(number), number as f64);
        pair.edit().set_member_deadline(&member(number), Some(100));
    }
    pair.remove(&member(0));
    pair.remove_range(0..2);
    pair.insert(&member(3), 9.0);
    let left: BTreeSet<_> = pair.view().member_deadlines().collect();
    assert_eq!(left, [(&member(3)[..], 100), (&member(4), 100)].into());
}
