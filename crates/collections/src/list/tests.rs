use std::collections::VecDeque;

use fastrand::Rng;

use super::*;
use crate::{Entry, Tag};

type Model = VecDeque<Vec<u8>>;

fn empty_list() -> Entry {
    Entry::new(Tag::from_index(0), b"list", ValueType::List)
}

fn assert_same(entry: &Entry, model: &Model) {
    let view = entry.view::<List>().unwrap();
    assert_eq!(view.len(), model.len());
    assert!(view.iter().eq(model));
    assert!(view.iter_from(End::Right).eq(model.iter().rev()));
}

fn change_at_random(rng: &mut Rng, list: &mut Edit<'_, List>, model: &mut Model, longest: usize) {
    let element = match rng.u8(..8) {
        0 => vec![b'x'; rng.usize(..=longest)],
        _ => vec![rng.u8(..4); rng.usize(..6)],
    };
    let end = if rng.bool() { End::Left } else { End::Right };
    let len = model.len();
    match rng.u8(..100) {
        0..60 => {
            assert_eq!(list.push(end, &element), len + 1);
            model.insert(if end == End::Left { 0 } else { len }, element);
        }
        60..75 => {
            let most = if rng.u8(..100) == 0 { len + 1 } else { 3 };
            let count = rng.usize(..=most);
            list.discard(end, count);
            match end {
                End::Left => drop(model.drain(..count.min(len))),
                End::Right => model.truncate(len.saturating_sub(count)),
            }
        }
        75..85 => {
            let index = rng.usize(..=len);
            list.insert(index, &element);
            model.insert(index, element);
        }
        85..95 if len > 0 => {
            let index = rng.usize(..len);
            list.set(index, &element);
            model[index] = element;
        }
        _ => {
            let limit = rng.usize(1..8);
            let mut found: Vec<_> = (0..len).filter(|&at| model[at] == element).collect();
            match end {
                End::Left => found.truncate(limit),
                End::Right => drop(found.drain(..found.len().saturating_sub(limit))),
            }
            assert_eq!(list.remove(&element, end, limit), found.len());
            for index in found.into_iter().rev() {
                model.remove(index);
            }
        }
    }
}

#[test]
fn a_list_behaves_like_a_deque_and_its_clones_stay_as_they_were() {
    for (seed, longest) in [3, 40, 260, 300, 700, 5000].into_iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        let (mut entry, mut model) = (empty_list(), Model::new());
        for _ in 0..40 {
            let (clone, cloned_model) = (entry.clone(), model.clone());
            for _ in 0..100 {
                let mut list = Edit::new(&mut entry).unwrap();
                change_at_random(&mut rng, &mut list, &mut model, longest);

                let start = rng.usize(..model.len() + 2);
                let expected = model.iter().skip(start).take(5);
                assert!(list.view().range(start..start + 5).eq(expected));
                assert_eq!(list.view().peek(End::Right), model.back().map(|e| &e[..]));
            }
            assert_same(&entry, &model);
            assert_same(&clone, &cloned_model);
        }
    }
}

#[test]
fn a_long_list_spends_little_more_than_a_byte_on_each_element() {
    const LEN: usize = 100_000;
    for end in [End::Left, End::Right] {
        let mut entry = empty_list();
        let mut list = Edit::<List>::new(&mut entry).unwrap();
        for _ in 0..LEN {
            list.push(end, &[7; 16]);
        }
        assert!(entry.memory_usage() < LEN * 18);
    }
}

#[test]
fn a_list_that_shrinks_is_packed_again() {
    let mut entry = empty_list();
    let mut list = Edit::<List>::new(&mut entry).unwrap();
    for number in 0..1000_u32 {
        list.push(End::Right, &number.to_le_bytes());
    }
    list.trim(500..502);
    assert!(list.view().iter().eq([500, 501].map(u32::to_le_bytes)));
    assert!(!entry.is_large());
}
