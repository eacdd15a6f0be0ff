use std::collections::BTreeSet;

use super::*;
use crate::{Entry, Tag};

type Model = BTreeSet<Vec<u8>>;

fn texts<'a>(members: impl IntoIterator<Item = Member<'a>>) -> Vec<Vec<u8>> {
    let mut texts: Vec<_> = members
        .into_iter()
        .map(|member| member.bytes().to_vec())
        .collect();
    texts.sort();
    texts
}

/// A set of any form, checked against its model as it is built.
fn random_set(rng: &mut fastrand::Rng) -> (Entry, Model) {
    let ids = rng.choice([1, 6, 40, 150, 400]).unwrap();
    let kinds = rng.u8(1..6);
    let mut entry = Entry::new(Tag::default(), b"key", ValueType::Set);
    let mut set = Edit::<Set>::new(&mut entry).unwrap();
    let mut model = Model::new();
    for _ in 0..ids * 3 {
        let id = rng.i64(..).rem_euclid(ids);
        let member = match rng.u8(..kinds) {
            0 => (id - 20).to_string(),
            1 => ((id - 3) << (id % 55)).to_string(),
            2 => [i64::MAX - id, i64::MIN + id][id as usize % 2].to_string(),
            3 => format!("0{id}"),
            _ => "x".repeat(id as usize),
        }
        .into_bytes();
        assert_eq!(set.view().contains(&member), model.contains(&member));
        if rng.u8(..4) == 0 {
            assert_eq!(set.remove(&member), model.remove(&member));
        } else {
            assert_eq!(set.insert(&member), model.insert(member));
        }
        assert_eq!(set.view().len(), model.len());
        assert_eq!(Set::is_vacant(set.view()), model.is_empty());
    }
    (entry, model)
}

#[test]
fn sets_of_every_form_agree_with_a_model() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (entry, model) = random_set(&mut rng);
        let set = entry.view::<Set>().unwrap();
        let expected = Vec::from_iter(model.clone());
        assert_eq!(texts(set.members()), expected);
        assert_eq!(
            set.random(&mut rng)
                .is_some_and(|member| model.contains(&*member.bytes())),
            !model.is_empty()
        );

        let (mut scanned, mut cursor) = (Vec::new(), 0);
        loop {
            cursor = set.scan(cursor, 3, |member| scanned.push(member));
            assert!(cursor < 1 << 53);
            if cursor == 0 {
                break;
            }
        }
        assert_eq!(texts(scanned.clone()), expected);

        let mut copy = entry.clone();
        let mut copy = Edit::<Set>::new(&mut copy).unwrap();
        copy.assign(&scanned);
        assert!(model.iter().all(|member| copy.remove(member)));
        assert!(Set::is_vacant(copy.view()));
    }
}

#[test]
fn set_algebra_agrees_with_a_model() {
    let mut rng = fastrand::Rng::with_seed(2);
    let pool: Vec<_> = (0..30).map(|_| random_set(&mut rng)).collect();
    for _ in 0..200 {
        let count = rng.choice([1, 2, 2, 2, 3, 7]).unwrap();
        let chosen: Vec<_> = (0..count).map(|_| rng.choice(&pool).unwrap()).collect();
        let mut sets: Vec<_> = chosen
            .iter()
            .map(|(entry, _)| entry.view().unwrap())
            .collect();
        let fold = |operation: fn(&Model, &Model) -> Model| {
            let others = chosen[1..].iter();
            Vec::from_iter(others.fold(chosen[0].1.clone(), |all, (_, set)| operation(&all, set)))
        };
        assert_eq!(texts(union(&sets)), fold(|a, b| a | b));
        assert_eq!(texts(difference(&sets)), fold(|a, b| a - b));
        let shared = fold(|a, b| a & b);
        assert_eq!(texts(intersection(&mut sets, usize::MAX)), shared);
        assert_eq!(intersection(&mut sets, 5).len(), shared.len().min(5));
    }
}
