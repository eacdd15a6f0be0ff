//! Encodings that today's peers no longer write, assembled by hand.

use minium_rdb::{Reader, Record, payload};

use crate::values::describe;

/// A payload of version 14, with the checksum left out.
pub fn unsummed(record: &[u8]) -> Vec<u8> {
    [record, &[14, 0], &[0; 8]].concat()
}

/// A record whose value is one short string.
pub fn packed(kind: u8, content: &[u8]) -> Vec<u8> {
    [&[kind, 0x40, content.len() as u8], content].concat()
}

fn ziplist(elements: &[&[u8]]) -> Vec<u8> {
    let mut bytes = vec![0; 10];
    let mut previous = 0;
    for element in elements {
        bytes[4] = bytes.len() as u8;
        bytes.push(previous);
        bytes.extend(*element);
        previous = element.len() as u8 + 1;
    }
    bytes.push(0xFF);
    (bytes[0], bytes[8]) = (bytes.len() as u8, elements.len() as u8);
    bytes
}

pub fn listpack(elements: &[&[u8]]) -> Vec<u8> {
    let mut bytes = vec![0; 6];
    for element in elements {
        bytes.extend(*element);
        bytes.push(element.len() as u8);
    }
    bytes.push(0xFF);
    (bytes[0], bytes[4]) = (bytes.len() as u8, elements.len() as u8);
    bytes
}

fn restored(record: &[u8]) -> String {
    describe(&payload::restore(b"k", &unsummed(record)).unwrap()).join(" ")
}

#[test]
fn ziplists_hold_lists_hashes_and_sorted_sets() {
    let list = ziplist(&[
        b"\x01a",
        b"\x40\x01b",
        b"\x80\0\0\0\x01c",
        b"\xFD",
        b"\xFE\xFF",
        b"\xC0\x00\x80",
        b"\xF0\x00\x00\x80",
        b"\xD0\x00\x00\x00\x01",
        b"\xE0\0\0\0\0\x01\0\0\0",
    ]);
    let expected = "a b c 12 -1 -32768 -8388608 16777216 4294967296";
    assert_eq!(restored(&packed(10, &list)), expected);
    assert_eq!(restored(&[&[14], &packed(1, &list)[..]].concat()), expected);

    let pairs = ziplist(&[b"\x01a", b"\x031.5", b"\x01b", b"\xF3"]);
    assert_eq!(restored(&packed(13, &pairs)), "a=1.5 b=2");
    assert_eq!(restored(&packed(12, &pairs)), "a=1.5 b=2.0");
}

#[test]
fn zipmaps_may_have_padding() {
    let zipmap = b"\x02\x01a\x02\x03xy???\x01b\xFE\x01\0\0\0\0z\xFF";
    assert_eq!(restored(&packed(9, zipmap)), "a=xy b=z");
}

#[test]
fn scores_may_be_text() {
    let record = b"\x03\x03\x01a\x040.25\x01b\xFE\x01c\xFF";
    assert_eq!(restored(record), "c=-inf a=0.25 b=inf");
}

#[test]
fn field_deadlines_of_the_prerelease_are_absolute() {
    assert_eq!(
        restored(b"\x16\x02\x09\x01a\x01x\x00\x01b\x01y"),
        "a@9=x b=y"
    );
    let fields = listpack(&[b"\x81a", b"\x81x", b"\x09", b"\x81b", b"\x81y", b"\x00"]);
    assert_eq!(restored(&packed(23, &fields)), "a@9=x b=y");
}

#[test]
fn a_compressed_match_may_overlap_itself() {
    assert_eq!(
        restored(b"\x00\xC3\x06\x0C\x01ab\xE0\x01\x01"),
        "ab".repeat(6)
    );
}

#[test]
fn an_early_file_has_deadlines_in_seconds_empty_collections_and_no_checksum() {
    let file = b"REDIS0002\xFE\x04\xFC\x01\0\0\0\0\0\0\0\x02\x01e\x00\
                 \x00\x01a\x01x\xFD\x02\0\0\0\x00\x01b\x01y\xFF";
    let keys = Reader::new(&file[..]).unwrap().map(|record| match record {
        Ok(Record::Key { db, entry }) => (db, entry.key()[0], entry.deadline()),
        _ => panic!("not a key"),
    });
    let expected = [(4, b'a', None), (4, b'b', Some(2000))];
    assert_eq!(keys.collect::<Vec<_>>(), expected);
}
