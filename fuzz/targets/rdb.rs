//! An RDB file is refused, or gives keys that survive being written and read again.

#![no_main]

use minium_rdb::{Dialect, Reader, Record, Writer};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(reader) = Reader::new(file) else {
        return;
    };
    let (mut writer, mut keys) = (Writer::new(Vec::new(), Dialect::Portable), 0);
    for record in reader.map_while(Result::ok) {
        if let Record::Key { db, entry } = record {
            writer.entry(db, &entry).expect("memory takes every write");
            keys += 1;
        }
    }

    let written = writer.finish().expect("memory takes every write");
    let records = Reader::new(&written[..]).expect("our own file");
    let records = records.map(|record| record.expect("our own file"));
    let is_key = |record: &Record| matches!(record, Record::Key { .. });
    assert_eq!(records.filter(is_key).count(), keys);
});
