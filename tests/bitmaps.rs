//! Strings as rows of bits.

use minium_testkit::Server;

#[test]
fn setting_a_bit_grows_the_string_and_keeps_its_deadline() {
    Server::start().client().script(
        r"SETBIT k 9 1 => 0
          SETBIT k 9 1 => 1
          GET k => \x00@
          EXPIRE k 1000
          SETBIT k 200000 0 => 0
          STRLEN k => 25001
          PERSIST k => 1
          GETBIT k 9 => 1
          GETBIT k 4294967295 => 0
          SETBIT k 4294967296 1 => ERR bit offset is not an integer or out of range
          SETBIT k 0 2 => ERR bit is not an integer or out of range",
    );
}

#[test]
fn a_number_has_the_bits_of_its_text() {
    Server::start().client().script(
        "SET k 12
         BITCOUNT k => 6
         SETBIT k 15 1 => 0
         INCR k => 14",
    );
}

#[test]
fn writing_what_is_already_there_does_not_disturb_a_watcher() {
    let server = Server::start();
    let (mut watcher, mut writer) = (server.client(), server.client());
    watcher.script("SETBIT k 0 1\nWATCH k");
    writer.script("SETBIT k 0 1\nBITFIELD k SET u1 0 1 INCRBY u4 4 0");
    watcher.script("MULTI\nEXEC => []\nWATCH k");
    writer.script("SETBIT k 8 0");
    watcher.script("MULTI\nEXEC => nil");
}

#[test]
fn ranges_count_in_bytes_or_bits_from_either_end() {
    Server::start().client().script(
        r#"SET k foobar
           BITCOUNT k => 26
           BITCOUNT k 1 => 22
           BITCOUNT k -2 -1 => 7
           BITCOUNT k 5 30 BIT => 17
           BITCOUNT k -1 -2 => 0
           BITPOS k 1 2 => 17
           BITPOS k 1 3 4 BIT => -1
           SET ones "\xff\xff"
           BITPOS ones 0 => 16
           BITPOS ones 0 0 -1 => -1
           BITPOS missing 0 => 0
           BITPOS missing 1 => -1"#,
    );
}

#[test]
fn counts_and_searches_agree_with_the_bits_one_by_one() {
    let server = Server::start();
    let mut client = server.client();
    let mut rng = fastrand::Rng::with_seed(1);
    for background in [0x00, 0xFF] {
        let mut bytes = vec![background; 1500];
        for _ in 0..4 {
            bytes[rng.usize(..1500)] = rng.u8(..);
        }
        client.call_args(&[&b"SET"[..], b"k", &bytes]);
        let is_set = |offset: &i64| bytes[*offset as usize / 8] << (offset % 8) >= 0x80;
        for _ in 0..100 {
            let start = rng.i64(0..12_000);
            let end = rng.i64(start..12_000);
            let count = client.int(format!("BITCOUNT k {start} {end} BIT"));
            assert_eq!(count as usize, (start..=end).filter(is_set).count());
            for bit in [0, 1] {
                let expected = (start..=end).find(|offset| is_set(offset) == (bit == 1));
                let found = client.int(format!("BITPOS k {bit} {start} {end} BIT"));
                assert_eq!(found, expected.unwrap_or(-1));
            }
        }
    }
}

#[test]
fn operators_pad_shorter_strings_with_zeros() {
    let server = Server::start();
    let mut client = server.client();
    client.script(
        r#"MSET a "\xf0\xf0" b "\xcc" c "\xaa\xaa\xaa"
           BITOP NOT result b => 1
           GET result => 3"#,
    );
    let expectations = [
        ("AND", [0x80, 0x00, 0x00]),
        ("OR", [0xFE, 0xFA, 0xAA]),
        ("XOR", [0x96, 0x5A, 0xAA]),
        ("DIFF", [0x10, 0x50, 0x00]),
        ("DIFF1", [0x0E, 0x0A, 0xAA]),
        ("ANDOR", [0xE0, 0xA0, 0x00]),
        ("ONE", [0x16, 0x5A, 0xAA]),
    ];
    for (operator, expected) in expectations {
        client.check(format!("BITOP {operator} result a b c"), "3");
        assert_eq!(client.call("GET result").as_bytes(), Some(&expected[..]));
    }
    client.script(
        "BITOP OR result missing => 0
         EXISTS result => 0
         BITOP DIFF result a => ERR BITOP DIFF must be called with at least two source keys.",
    );
}

#[test]
fn fields_wrap_saturate_or_fail() {
    Server::start().client().script(
        "BITFIELD k SET u8 #1 250 INCRBY u8 #1 10 => [0, 4]
         BITFIELD k OVERFLOW SAT INCRBY i8 8 200 INCRBY i8 8 -900 => [127, -128]
         BITFIELD k OVERFLOW FAIL INCRBY i8 8 -1 GET i8 8 => [nil, -128]
         BITFIELD k SET i64 3 -2 GET i64 3 GET u4 1 => [288230376151711744, -2, 3]
         BITFIELD_RO missing GET u63 1000 => [0]
         BITFIELD_RO k SET u1 0 1 => ERR BITFIELD_RO only supports the GET subcommand",
    );
}

#[test]
fn a_bad_step_stops_bitfield_before_any_change() {
    Server::start().client().script(
        "BITFIELD k SET u8 0 1 GET u64 0 => ERR Invalid bitfield type...
         BITFIELD k SET u8 0 1 GET i64 #1152921504606846976 => ERR bit offset ...
         BITFIELD k GET u8 0 => [0]
         EXISTS k => 0",
    );
}
