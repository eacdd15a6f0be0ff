//! Keys of any type, their deadlines, and whole databases.

use std::collections::HashSet;

use minium_testkit::{Server, Value};

#[test]
fn a_deadline_travels_with_its_value() {
    Server::start().client().script(
        "SET a 1 EX 100
         RENAME a b => OK
         COPY b c DB 2 => 1
         MOVE b 2 => 1
         DBSIZE => 0
         SWAPDB 0 2 => OK
         TTL b => 100
         TTL c => 100
         RENAMENX b c => 0
         RENAME a b => ERR no such key
         SELECT 16 => ERR DB index is out of range",
    );
}

#[test]
fn deadlines_change_only_as_their_conditions_allow() {
    Server::start().client().script(
        "SET k 1
         EXPIRE k 100 GT => 0
         EXPIRE k 100 LT => 1
         EXPIRE k 50 GT => 0
         EXPIRE k 50 NX => 0
         PEXPIREAT k 99999999999999 XX => 1
         PEXPIRETIME k => 99999999999999
         EXPIRE k 9223372036854775807 => ERR invalid expire time in 'expire' command
         PERSIST k => 1
         GETEX k PX 100000 => 1
         EXPIRE k -1 => 1
         TTL k => -2",
    );
}

#[test]
fn expired_keys_go_without_being_touched() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..5000).map(|n| format!("SET brief:{n} x PX {}", 1 + n % 50)));
    client.pipeline((0..500).map(|n| format!("SET lasting:{n} x EX 1000")));
    client.script("SET extended x PX 300\nPEXPIRE extended 600");
    client.await_info("expired_keys", 5001);
    client.check("DBSIZE", "500");
}

#[test]
fn a_scan_shows_each_lasting_key_once_while_the_tables_grow_and_shrink() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..3000).map(|n| format!("SET lasting:{n} x")));

    let (mut seen, mut cursor) = (HashSet::new(), "0".to_owned());
    for round in 0.. {
        let Value::Array(page) = client.call(format!("SCAN {cursor} MATCH lasting:* COUNT 2000"))
        else {
            panic!("SCAN replies with an array");
        };
        for key in page[1].as_slice().unwrap() {
            assert!(seen.insert(key.as_bytes().unwrap().to_vec()));
        }
        cursor = minium_testkit::show(&page[0]);
        if cursor == "0" {
            break;
        }
        let command = if round % 2 == 0 { "INCR" } else { "DEL" };
        client.pipeline((0..12_000).map(|n| format!("{command} passing:{n}")));
    }
    assert_eq!(seen.len(), 3000);
}

#[test]
fn keys_are_listed_drawn_and_flushed_by_database() {
    Server::start().client().script(
        "RANDOMKEY => nil
         SET user:1 x
         SELECT 1
         SET user:2 x
         KEYS user:[0-9] => [user:2]
         RANDOMKEY => user:2
         SCAN 0 TYPE list => [0, []]
         FLUSHDB ASYNC => OK
         DBSIZE => 0
         SELECT 0
         DBSIZE => 1
         FLUSHALL => OK
         DBSIZE => 0",
    );
}
