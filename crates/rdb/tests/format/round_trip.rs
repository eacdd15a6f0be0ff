use std::io::{self, Read};

use fastrand::Rng;
use minium_collections::{Entry, Set, Tag, ValueType, hash_bytes};
use minium_rdb::{Dialect, Reader, Record, Writer, payload};

use crate::values::{self, describe, edit};

fn keys(source: impl Read) -> Vec<(u64, Entry)> {
    let records = Reader::new(source).unwrap();
    let keys = records.filter_map(|record| match record.unwrap() {
        Record::Key { db, entry } => Some((db, entry)),
        _ => None,
    });
    keys.collect()
}

/// Gives out a few bytes at a time, as a socket may.
struct Trickle<'a>(&'a [u8], Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.1.usize(1..40).min(buffer.len());
        self.0.read(&mut buffer[..len])
    }
}

#[test]
fn every_dialect_reads_back_whole() {
    let mut rng = Rng::with_seed(1);
    let written: Vec<_> = (0..60)
        .map(|number| {
            let (key, extras) = (number.to_string(), rng.bool());
            let entry = values::random(&mut rng, key.as_bytes(), 600, extras);
            (rng.u64(..3), entry)
        })
        .collect();
    let facts = |keys: &[(u64, Entry)]| -> Vec<_> {
        let fact = |(db, entry): &(u64, Entry)| {
            let place = (*db, entry.key().to_vec(), entry.tag());
            (place, entry.deadline(), describe(entry))
        };
        keys.iter().map(fact).collect()
    };

    for dialect in [Dialect::Portable, Dialect::Redis, Dialect::Valkey] {
        let mut writer = Writer::new(Vec::new(), dialect);
        for (db, entry) in &written {
            writer.entry(*db, entry).unwrap();
        }
        let file = writer.finish().unwrap();
        let read = keys(Trickle(&file, rng.fork()));
        assert!(facts(&read) == facts(&written), "{dialect:?}");
    }
}

#[test]
fn payloads_restore_whole_and_are_portable_unless_a_peer_would_lose_something() {
    let mut rng = Rng::with_seed(2);
    for extras in [false, true].repeat(60) {
        let entry = values::random(&mut rng, b"k", 40, extras);
        let dumped = payload::dump(&entry);
        let restored = payload::restore(b"other", &dumped).unwrap();
        assert_eq!(describe(&restored), describe(&entry));
        assert_eq!((restored.key(), restored.deadline()), (&b"other"[..], None));
        assert!(extras || dumped[dumped.len() - 10..][..2] == [11, 0]);
    }
}

#[test]
fn a_string_longer_than_the_buffers_reads_back() {
    let text: Vec<_> = (0..700_000u32).map(|at| (at % 251) as u8).collect();
    let entry = Entry::new_text(Tag::of(hash_bytes(b"k")), b"k", &text, None);
    let mut writer = Writer::new(Vec::new(), Dialect::Portable);
    writer.entry(0, &entry).unwrap();
    let file = writer.finish().unwrap();
    assert!(*keys(&file[..])[0].1.text().unwrap() == text);
}

#[test]
fn other_records_come_back_in_order_and_what_follows_the_file_is_kept() {
    let mut writer = Writer::new(Vec::new(), Dialect::Portable);
    writer.aux(b"repl-offset", b"42").unwrap();
    writer.function(b"#!lua name=a").unwrap();
    writer.size_hint(3, 1000, 5).unwrap();
    let file = writer.finish().unwrap();

    let mut reader = Reader::new(file[..].chain(&b"rest"[..])).unwrap();
    let records: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
    assert!(matches!(
        &records[..],
        [Record::Aux { name, value }, Record::Function(source), Record::SizeHint { db: 3, keys: 1000 }]
            if name == b"repl-offset" && value == b"42" && source == b"#!lua name=a"
    ));
    assert_eq!(reader.offset(), file.len() as u64);
    assert_eq!(io::read_to_string(reader.into_rest()).unwrap(), "rest");
}

#[test]
fn function_payloads_keep_their_libraries() {
    let sources = [&b"first"[..], b"second"];
    let dumped = payload::dump_functions(sources);
    assert_eq!(payload::restore_functions(&dumped).unwrap(), sources);
}

#[test]
fn the_writer_says_what_a_peer_will_lose() {
    let mut entry = Entry::new(Tag::of(hash_bytes(b"k")), b"k", ValueType::Set);
    let mut writer = Writer::new(Vec::new(), Dialect::Redis);
    edit::<Set>(&mut entry).insert(b"a");
    writer.entry(0, &entry).unwrap();
    assert!(writer.losses().is_empty());

    edit::<Set>(&mut entry).set_member_deadline(b"a", Some(5));
    writer.entry(1, &entry).unwrap();
    let report = writer.losses().to_string();
    assert_eq!(report, "set and sorted set member deadlines (1 key)");
}

#[test]
fn a_sink_that_has_failed_once_fails_the_file() {
    let entry = Entry::new_text(Tag::of(hash_bytes(b"k")), b"k", &[b'x'; 100_000], None);
    let mut room = [0; 1000];
    let mut writer = Writer::new(&mut room[..], Dialect::Portable);
    let error = writer.entry(0, &entry).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::WriteZero);
    assert!(writer.finish().is_err());
}
