use std::collections::BTreeMap;

use super::*;
use crate::{Entry, Tag};

fn empty_hash() -> Entry {
    Entry::new(Tag::default(), b"profile:12345", ValueType::Hash)
}

#[test]
fn a_hash_with_deadlines_agrees_with_a_map() {
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let names = [4, 200, 1000][seed as usize % 3];
        let longest_value = [10, 300][seed as usize % 2];
        let mut entry = empty_hash();
        let mut hash = Edit::<Hash>::new(&mut entry).unwrap();
        let mut model = BTreeMap::new();
        for _ in 0..2000 {
            let name = rng.u32(..names).to_string().into_bytes();
            let value = vec![rng.u8(..); rng.usize(..longest_value)];
            let deadline = model.get(&name).and_then(|(_, deadline)| *deadline);
            assert_eq!(hash.view().member_deadline(&name), deadline);
            assert_eq!(
                hash.view().get(&name),
                model.get(&name).map(|(v, _): &(Vec<u8>, _)| &v[..])
            );
            match rng.u8(..5) {
                0 => assert_eq!(hash.remove(&name), model.remove(&name).is_some()),
                1 => assert_eq!(
                    hash.insert_keeping_deadline(&name, &value),
                    model.insert(name, (value, deadline)).is_none()
                ),
                2 | 3 if seed >= 6 && model.contains_key(&name) => {
                    let deadline = (rng.u8(..4) > 0).then(|| rng.i64(..20));
                    hash.set_member_deadline(&name, deadline);
                    model.get_mut(&name).unwrap().1 = deadline;
                }
                _ => assert_eq!(
                    hash.insert(&name, &value),
                    model.insert(name, (value, None)).is_none()
                ),
            }
            assert_eq!(hash.view().len(), model.len());
        }

        let view = hash.view();
        let deadlines: BTreeMap<_, _> = view.member_deadlines().collect();
        let found = view.iter().map(|(name, value)| {
            (
                name.to_vec(),
                (value.to_vec(), deadlines.get(name).copied()),
            )
        });
        assert_eq!(found.collect::<BTreeMap<_, _>>(), model);
        assert!(
            view.member_deadlines()
                .is_sorted_by_key(|(_, deadline)| deadline)
        );
        assert_eq!(
            entry.next_member_deadline(),
            model.values().filter_map(|(_, deadline)| *deadline).min()
        );
    }
}

#[test]
fn a_packed_hash_keeps_insertion_order_and_empties_to_nothing() {
    let mut entry = empty_hash();
    let mut hash = Edit::<Hash>::new(&mut entry).unwrap();
    let names = (0..MAX_PACKED_FIELDS)
        .rev()
        .map(|id| id.to_string().into_bytes());
    names
        .clone()
        .for_each(|name| assert!(hash.insert(&name, b"old")));
    hash.insert(b"7", b"a longer value");
    assert!(
        hash.view()
            .iter()
            .map(|(name, _)| name.to_vec())
            .eq(names.clone())
    );
    names.for_each(|name| assert!(hash.remove(&name)));
    assert!(Hash::is_vacant(hash.view()));
}

#[test]
fn a_hash_of_five_fields_fits_112_bytes() {
    let mut entry = empty_hash();
    let mut hash = Edit::<Hash>::new(&mut entry).unwrap();
    for name in ["name", "email", "country", "visits", "joined"] {
        hash.insert(name.as_bytes(), &[b'x'; 11]);
    }
    assert!(entry.allocated_bytes() <= 112);
}
