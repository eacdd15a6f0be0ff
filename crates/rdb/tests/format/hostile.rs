use fastrand::Rng;
use minium_rdb::{Dialect, Fault, Reader, Writer, payload};

use crate::encodings::{listpack, packed, unsummed};
use crate::values::{self, describe};

fn fault(file: &[u8]) -> Option<String> {
    let outcome = Reader::new(file).and_then(|mut reader| reader.try_for_each(|r| r.map(drop)));
    outcome.err().map(|error| error.to_string())
}

#[test]
fn values_that_break_the_rules_of_their_type_are_refused() {
    let huge = b"\x81\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF";
    let mut miscounted = listpack(&[b"\x01"]);
    miscounted[4] = 2;
    let cases: [(&[u8], &str); 14] = [
        (b"\x02\x02\x01a\x01a", "a repeated member"),
        (b"\x02\x02\x011\xC0\x01", "a repeated member"),
        (b"\x03\x02\x01a\x011\x01a\x012", "a repeated member"),
        (b"\x04\x02\x01a\x01x\x01a\x01y", "a repeated member"),
        (b"\x05\x01\x01a\0\0\0\0\0\0\xF8\x7F", "not a number"),
        (b"\x01\x00", "an empty collection"),
        (b"\x00\x01ab", "bytes after the value"),
        (&packed(20, &listpack(&[])), "an empty collection"),
        (&packed(16, &listpack(&[b"\x01"])), "a missing element"),
        (&packed(20, &miscounted), "a wrong count"),
        (&[b"\x01", &huge[..]].concat(), "ends too early"),
        (&[b"\x00", &huge[..]].concat(), "too long"),
        (b"\x00\x80\x7F\xFF\xFF\xFFa", "ends too early"),
        (b"\x00\xC3\x02\x80\x7F\xFF\xFF\xFF\x00a", "wrong length"),
    ];
    for (record, expected) in cases {
        let fault = payload::restore(b"k", &unsummed(record)).err().unwrap();
        assert!(fault.to_string().contains(expected), "{record:?}: {fault}");
    }
}

#[test]
fn a_repeat_is_found_in_a_collection_of_any_size() {
    let after_member: [(u8, &[u8]); 3] = [(2, b""), (4, b"\x01v"), (5, &[0; 8])];
    for (kind, rest) in after_member {
        for (len, prefix) in [(2, "m"), (100, "m"), (100, ""), (2000, "m"), (2000, "")] {
            let restore = |last: u16| {
                let mut record = vec![kind, 0x40 | (len >> 8) as u8, len as u8];
                for number in (1..len).chain([last]) {
                    let member = format!("{prefix}{number}");
                    record.extend([&[member.len() as u8], member.as_bytes(), rest].concat());
                }
                payload::restore(b"k", &unsummed(&record)).map(|entry| entry.member_count())
            };
            assert_eq!(restore(len).unwrap(), usize::from(len));
            assert!(restore(len / 2).is_err(), "kind {kind}, {len} members");
        }
    }
}

#[test]
fn a_mangled_payload_is_refused_or_gives_a_sound_value() {
    let mut rng = Rng::with_seed(3);
    let pairs = listpack(&[b"\x81a", b"\xC1\x00", b"\xF1\x01\x02", b"\x831.5"]);
    let mut records = vec![packed(16, &pairs), packed(17, &pairs)];
    for _ in 0..60 {
        let dumped = payload::dump(&values::random(&mut rng, b"k", 4, true));
        records.push(dumped[..dumped.len() - 10].to_vec());
    }
    for _ in 0..20_000 {
        let mut record = rng.choice(&records).unwrap().clone();
        for _ in 0..rng.u8(1..3) {
            let (at, any) = (rng.usize(..record.len()), rng.u8(..));
            record[at] = rng.choice([any, any % 32, record[at] ^ 1]).unwrap();
        }
        if let Ok(entry) = payload::restore(b"k", &unsummed(&record)) {
            let again = payload::restore(b"k", &payload::dump(&entry)).unwrap();
            assert_eq!(again.member_count(), entry.member_count());
            assert_eq!(describe(&again)[0], describe(&entry)[0]);
        }
    }
}

#[test]
fn a_file_that_is_cut_short_or_altered_anywhere_is_refused() {
    let mut rng = Rng::with_seed(4);
    let mut writer = Writer::new(Vec::new(), Dialect::Portable);
    for key in [b"a", b"b", b"c"] {
        let entry = values::random(&mut rng, key, 2, true);
        writer.entry(0, &entry).unwrap();
    }
    let file = writer.finish().unwrap();
    assert_eq!(fault(&file), None);

    for at in 0..file.len() {
        assert!(fault(&file[..at]).is_some(), "cut at {at}");
        let mut altered = file.clone();
        altered[at] ^= 0x04;
        assert!(fault(&altered).is_some(), "altered at {at}");
    }
}

#[test]
fn a_payload_with_a_wrong_checksum_or_version_is_refused() {
    let restore = |payload: &[u8]| payload::restore(b"k", payload).err();
    assert!(matches!(restore(b"short"), Some(Fault::Checksum)));
    let unequal = b"\x00\x01a\x0B\x0012345678";
    assert!(matches!(restore(unequal), Some(Fault::Checksum)));
    let newer = b"\x00\x01a\x0F\x00\0\0\0\0\0\0\0\0";
    assert!(matches!(restore(newer), Some(Fault::Version(15))));
}

#[test]
fn what_minium_lacks_is_named() {
    let cases: [(&[u8], &str); 4] = [
        (
            b"REDIS0014\x07\x01v\x81\xBD\xE7\x2D\xA2\xBB\x1E\xB4\x00",
            "key \"v\": data of the module vectorset is not supported (at byte 21)",
        ),
        (
            b"REDIS0014\x1C\x01a",
            "key \"a\": Redis's array type is not supported (at byte 12)",
        ),
        (b"VALKEY081", "RDB version 81 is not supported (at byte 0)"),
        (b"*1\r\n$4\r\nPING\r\n", "not an RDB file (at byte 0)"),
    ];
    for (file, expected) in cases {
        assert_eq!(fault(file).unwrap(), expected);
    }
}
