//! Estimating the number of distinct elements.

use std::ops::Range;

use minium_testkit::{Client, Server, Value};

fn add(client: &mut Client, key: &str, numbers: Range<u32>) {
    let mut command = vec!["PFADD".to_owned(), key.to_owned()];
    command.extend(numbers.map(|number| number.to_string()));
    assert_eq!(client.call_args(&command), Value::Int(1));
}

#[test]
fn a_few_elements_are_counted_exactly() {
    Server::start().client().script(
        "PFADD k => 1
         PFADD k => 0
         PFCOUNT k => 0
         PFADD k a b => 1
         PFADD k b a => 0
         PFCOUNT k => 2
         PFDEBUG DECODE k => Z:12711 v:2,1 Z:3068 v:1,1 Z:603
         PFCOUNT missing => 0",
    );
}

#[test]
fn a_union_is_estimated_within_two_percent_whatever_the_forms() {
    let server = Server::start();
    let mut client = server.client();
    add(&mut client, "small", 19_900..20_400);
    add(&mut client, "large", 0..20_000);
    client.script(
        "PFDEBUG ENCODING small => sparse
         PFDEBUG ENCODING large => dense
         STRLEN large => 12304",
    );
    let union = client.int("PFCOUNT small large missing");
    assert!(union.abs_diff(20_400) < 408, "{union}");
    client.check("PFMERGE small large", "OK");
    assert_eq!(client.int("PFCOUNT small"), union);
}

#[test]
fn the_setting_decides_when_the_sparse_form_ends() {
    Server::start().client().script(
        "CONFIG SET hll-sparse-max-bytes 24
         PFADD k a b
         PFDEBUG ENCODING k => sparse
         PFADD k c
         PFDEBUG ENCODING k => dense
         PFCOUNT k => 3",
    );
}

#[test]
fn the_count_is_cached_until_a_register_changes() {
    Server::start().client().script(
        r"PFADD k a b c
          PFCOUNT k => 3
          PFADD k a => 0
          BITFIELD_RO k GET u8 #8 GET u8 #15 => [3, 0]
          PFADD k d => 1
          BITFIELD_RO k GET u8 #15 => [128]",
    );
}

#[test]
fn other_strings_and_damaged_ones_are_refused_and_left_alone() {
    Server::start().client().script(
        r#"SET empty ""
           PFADD empty a => WRONGTYPE Key is not a valid HyperLogLog string value.
           RPUSH list a
           PFCOUNT list => WRONGTYPE Operation against ...
           PFADD k a
           APPEND k more
           PFCOUNT k => INVALIDOBJ Corrupted HLL object detected
           PFMERGE union k => INVALIDOBJ Corrupted HLL object detected
           EXISTS union => 0"#,
    );
}

#[test]
fn no_damage_to_the_sparse_form_harms_the_server() {
    let server = Server::start();
    let mut client = server.client();
    let mut rng = fastrand::Rng::with_seed(1);
    add(&mut client, "sound", 0..40);
    let sound = client.call("GET sound").as_bytes().unwrap().to_vec();
    for round in 0..200 {
        let mut damaged = sound[..rng.usize(17..=sound.len())].to_vec();
        let at = rng.usize(16..damaged.len());
        damaged[at] = rng.u8(..);
        client.call_args(&[&b"SET"[..], b"k", &damaged]);
        let add = format!("PFADD k a{round} b{round}");
        for reply in client.pipeline([&add, "PFCOUNT k", "PFMERGE k sound"]) {
            assert!(!matches!(reply, Value::Error(text) if !text.starts_with(b"INVALIDOBJ")));
        }
    }
}

#[test]
fn the_self_test_passes() {
    Server::start().client().check("PFSELFTEST", "OK");
}

#[test]
fn the_bytes_survive_a_crash_with_their_cached_count() {
    let mut server = Server::start();
    let mut client = server.client();
    client.script("PFADD k a b c\nPFCOUNT k => 3");
    let before = client.call("GET k");
    server.restart();
    assert_eq!(server.client().call("GET k"), before);
}
