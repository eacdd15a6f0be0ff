use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

type Content = Vec<(Vec<u8>, Vec<u8>)>;

fn owned(entry: StreamEntry<'_>) -> (StreamId, Content) {
    let fields = entry
        .fields
        .map(|(name, value)| (name.into(), value.into()));
    (entry.id, fields.collect())
}

fn random_content(rng: &mut Rng) -> Content {
    let longest = if rng.u8(..100) == 0 { 70_000 } else { 20 };
    (0..rng.u8(1..3))
        .map(|field| (vec![field + rng.u8(..8) / 7], vec![7; rng.usize(..longest)]))
        .collect()
}

#[test]
fn a_stream_behaves_like_an_ordered_map_and_its_clones_stay_as_they_were() {
    for (entries, bytes) in [(3, 4096), (100, 200), (0, 0)] {
        let mut rng = Rng::with_seed(entries as u64);
        let (mut stream, mut model) = (Stream::new(), BTreeMap::new());
        for _ in 0..10 {
            let (clone, cloned_model) = (stream.clone(), model.clone());
            for _ in 0..200 {
                let some_id = StreamId::new(rng.u64(..=stream.last_id.ms + 1), rng.u64(..2));
                let old_len = model.len();
                let mut trim = |threshold| {
                    stream.trim(Trim {
                        threshold,
                        approximate: false,
                        limit: usize::MAX,
                        references: References::Keep,
                    })
                };
                match rng.u8(..200) {
                    0 => {
                        model = model.split_off(&some_id);
                        assert_eq!(trim(Threshold::MinId(some_id)), old_len - model.len());
                    }
                    1..5 => {
                        let removed = (0..7).filter_map(|_| model.pop_first()).count();
                        assert_eq!(trim(Threshold::MaxLen(model.len())), removed);
                    }
                    5..60 => assert_eq!(stream.delete(some_id), model.remove(&some_id).is_some()),
                    _ => {
                        let later = StreamId::new(stream.last_id.ms + rng.u64(..2), 0);
                        let id = later.max(stream.last_id.next().unwrap());
                        let content = random_content(&mut rng);
                        let fields = content.iter().map(|(name, value)| (&name[..], &value[..]));
                        stream.append(id, fields, BlockLimits { entries, bytes });
                        model.insert(id, content);
                    }
                }

                let ids = some_id..=StreamId::new(some_id.ms + 3, 1);
                let expected = || model.range(ids.clone()).map(|(id, _)| *id);
                assert!(stream.range(ids.clone()).map(|e| e.id).eq(expected()));
                let reversed = stream.reverse_range(ids.clone()).map(|entry| entry.id);
                assert!(reversed.eq(expected().rev()));
                assert_eq!(stream.get(some_id).is_some(), model.contains_key(&some_id));
                assert_eq!(stream.len(), model.len());
            }
            assert!(stream.iter().map(owned).eq(model.clone()));
            assert!(clone.iter().map(owned).eq(cloned_model));
        }
    }
}

#[test]
fn the_indexes_of_a_group_agree_with_a_plain_list_of_deliveries() {
    let mut rng = Rng::with_seed(1);
    let mut group = Group::default();
    // In the order of their last change: the id, its owner and the time of delivery.
    let mut model: Vec<(StreamId, Option<[u8; 1]>, i64)> = Vec::new();
    for step in 0..3000 {
        let (id, name, time) = (
            StreamId::new(rng.u64(..150), 0),
            [rng.u8(..3)],
            rng.i64(..9),
        );
        let old_len = model.len();
        let action = rng.u8(..100);
        model.retain(|old| match action {
            0 => old.1 != Some(name),
            _ => old.0 != id,
        });
        let removed = old_len - model.len();
        match action {
            0 => assert_eq!(group.delete_consumer(&name).unwrap_or(0), removed),
            1..25 => assert_eq!(group.acknowledge(id), removed == 1),
            25..40 => {
                group.release(id, 1);
                model.push((id, None, 0));
            }
            _ => {
                group.create_consumer(&name, time);
                assert!(group.assign(id, &name, time, 1));
                model.push((id, Some(name), time));
            }
        }
        if step % 50 != 49 {
            continue;
        }

        let held_by = |owner| model.iter().filter(move |d| d.1 == owner).map(|d| d.0);
        assert!(group.released().into_iter().eq(held_by(None)));
        for consumer in group.consumers() {
            let mut held: Vec<_> = held_by(Some([consumer.name()[0]])).collect();
            held.sort();
            assert!(consumer.pending_from(StreamId::MIN).eq(held));
        }
        let mut by_age = model.clone();
        by_age.sort_by_key(|&(_, owner, time)| (owner.is_some(), time));
        let ids = group.pending_by_age().map(|(id, _)| id);
        assert!(ids.eq(by_age.iter().map(|delivery| delivery.0)));
    }
}

#[test]
fn tokens_are_forgotten_by_age_and_by_number() {
    let mut known = Idempotence::new(Retention {
        seconds: 1,
        tokens: 2,
    });
    let id = |ms| StreamId::new(ms, 0);
    for (token, ms) in [(b"a", 10), (b"b", 20), (b"c", 30)] {
        known.record(b"early", token, id(ms));
    }
    assert_eq!(known.find(b"early", b"a", 30), None);
    assert_eq!(known.find(b"early", b"b", 1019), Some(id(20)));
    assert_eq!(known.find(b"early", b"b", 1020), None);
    assert_eq!(known.find(b"late", b"b", 30), None);

    known.record(b"late", b"a", id(5000));
    let stored: Vec<_> = known.producers(0).collect();
    assert_eq!(stored, [(&b"late"[..], vec![(&b"a"[..], id(5000))])]);
}
