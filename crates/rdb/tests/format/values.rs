//! Random values, and a description of a value by which two can be compared.

use fastrand::Rng;
use minium_collections::list::{End, Terms};
use minium_collections::stream::{BlockLimits, Group, Idempotence, Retention, StreamId};
use minium_collections::{
    Collection, Edit, Entry, Expiring, Hash, List, Set, SortedSet, Stream, Tag, ValueType, View,
    hash_bytes,
};

/// An entry of at most `size` members. Only with `extras` does it outgrow the portable dialect.
pub fn random(rng: &mut Rng, key: &[u8], size: usize, extras: bool) -> Entry {
    let value_type = rng.choice(ValueType::ALL).unwrap();
    let mut entry = Entry::new(Tag::of(hash_bytes(key)), key, value_type);
    entry.set_deadline(rng.bool().then(|| rng.i64(0..)));
    for step in 0..rng.usize(1..=size) {
        let member = word(rng);
        let deadline = (extras && rng.bool()).then(|| rng.i64(0..1 << 46));
        match value_type {
            ValueType::String => entry.set_text(&member),
            ValueType::List => {
                edit::<List>(&mut entry).push(End::Left, &member);
                if extras && rng.bool() {
                    lease(rng, &mut edit(&mut entry));
                }
            }
            ValueType::Hash => {
                edit::<Hash>(&mut entry).insert(&member, &word(rng));
                edit::<Hash>(&mut entry).set_member_deadline(&member, deadline);
            }
            ValueType::Set => {
                edit::<Set>(&mut entry).insert(&member);
                edit::<Set>(&mut entry).set_member_deadline(&member, deadline);
            }
            ValueType::SortedSet => {
                let score = rng.choice([0.1, -3.0, 1e300, f64::INFINITY]).unwrap();
                edit::<SortedSet>(&mut entry).insert(&member, score);
                edit::<SortedSet>(&mut entry).set_member_deadline(&member, deadline);
            }
            ValueType::Stream => {
                let id = StreamId::new(1 << 40 | step as u64, rng.u64(..) >> rng.u32(..64));
                grow(rng, edit::<Stream>(&mut entry).stream_mut(), id, extras);
            }
        }
    }
    entry
}

/// Takes an element, which may then be delayed, given back or left as a dead letter.
fn lease(rng: &mut Rng, list: &mut Edit<List>) {
    let terms = Terms {
        end: if rng.bool() { End::Left } else { End::Right },
        taken_at: rng.i64(0..1 << 46),
        deadline: rng.i64(0..),
        dead: rng.bool().then_some((b"dead", 2)),
    };
    let receipt = list.view().next_receipt(terms.taken_at, rng.u64(..));
    list.lease(terms, receipt, 1, |_, _| {});
    if rng.bool() {
        list.fail_lease(receipt, rng.bool().then_some(7));
    }
}

fn grow(rng: &mut Rng, stream: &mut Stream, id: StreamId, extras: bool) {
    let fields: Vec<_> = (0..rng.u8(1..3)).map(|at| ([at], word(rng))).collect();
    let fields = fields.iter().map(|(name, value)| (&name[..], &value[..]));
    stream.append(id, fields, BlockLimits::default());

    let name = [rng.u8(..2)];
    stream.create_group(&name, Group::new(id, rng.bool().then_some(1)));
    let group = stream.group_mut(&name).unwrap();
    let consumer = rng.choice([&b"released"[..], b"ann"]).unwrap();
    group.create_consumer(consumer, rng.i64(0..));
    group.consumer_mut(consumer).unwrap().active_at = rng.bool().then_some(7);
    match rng.u8(..4) {
        0 if extras => group.release(StreamId::new(rng.u64(..), 0), 2),
        1 if extras => stream
            .idempotence
            .get_or_insert_with(|| Box::new(Idempotence::new(Retention::DEFAULT)))
            .record(&name, &word(rng), id),
        _ => _ = group.assign(id, consumer, rng.i64(0..), rng.u64(..)),
    }
}

fn word(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..50) {
        0 => vec![b'x'; rng.usize(..5000)],
        1..20 => (rng.i64(..) >> rng.u32(..64)).to_string().into_bytes(),
        _ => (0..rng.u8(..12)).map(|_| rng.u8(..)).collect(),
    }
}

pub fn edit<T: Collection>(entry: &mut Entry) -> Edit<'_, T> {
    Edit::new(entry).unwrap()
}

/// One line for each member, and for each part of a stream's state.
pub fn describe(entry: &Entry) -> Vec<String> {
    match entry.value_type() {
        ValueType::String => vec![text(&entry.text().unwrap())],
        ValueType::List => describe_list(entry.view().unwrap()),
        ValueType::Hash => {
            let hash = entry.view::<Hash>().unwrap();
            let fields = hash.iter();
            sorted(fields.map(|(name, value)| member(hash, name) + "=" + &text(value)))
        }
        ValueType::Set => {
            let set = entry.view::<Set>().unwrap();
            sorted(set.iter().map(|name| member(set, &name)))
        }
        ValueType::SortedSet => {
            let set = entry.view::<SortedSet>().unwrap();
            let line = |(name, score)| format!("{}={score:?}", member(set, name));
            set.iter().map(line).collect()
        }
        ValueType::Stream => describe_stream(entry.view::<Stream>().unwrap().stream()),
    }
}

fn describe_list(list: View<List>) -> Vec<String> {
    let mut lines: Vec<_> = list.iter().map(text).collect();
    if let Some(ledger) = list.ledger() {
        for (stage, receipt, held) in ledger.iter() {
            let state = (stage, receipt, &held.lease);
            lines.push(format!("{} {state:?}", text(&held.element)));
        }
        lines.extend(ledger.returned().map(|returned| format!("{returned:?}")));
        if !ledger.is_blank() {
            lines.push(ledger.redeliveries().to_string());
        }
    }
    lines
}

fn describe_stream(stream: &Stream) -> Vec<String> {
    let counters = (stream.last_id, stream.max_deleted_id, stream.entries_added);
    let mut lines = vec![format!("{counters:?}")];
    for entry in stream.iter() {
        let fields: Vec<_> = entry.fields.map(|(a, b)| (text(a), text(b))).collect();
        lines.push(format!("{} {fields:?}", entry.id));
    }
    for (name, group) in stream.groups() {
        let state = (name, group.last_id, group.entries_read, group.released());
        lines.push(format!("{state:?}"));
        for consumer in group.consumers() {
            let state = (consumer.name(), consumer.seen_at, consumer.active_at);
            lines.push(format!("{state:?}"));
        }
        for (id, pending) in group.pending_from(StreamId::MIN) {
            let state = (pending.owner(), pending.delivered_at, pending.deliveries);
            lines.push(format!("{id} {state:?}"));
        }
    }
    if let Some(idempotence) = &stream.idempotence {
        let producers: Vec<_> = idempotence.producers(0).collect();
        let counters = (idempotence.added, idempotence.duplicates);
        lines.push(format!(
            "{:?}",
            (idempotence.retention(), producers, counters)
        ));
    }
    lines
}

fn member<T: Expiring>(collection: View<T>, name: &[u8]) -> String {
    assert!(T::has_member(collection, name));
    let deadline = collection.member_deadline(name);
    text(name) + &deadline.map_or(String::new(), |at| format!("@{at}"))
}

fn text(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}
