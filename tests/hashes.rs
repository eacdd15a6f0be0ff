//! Hashes, through a socket.

use std::collections::BTreeSet;

use minium_testkit::{Server, show};

#[test]
fn a_small_hash_keeps_its_fields_in_insertion_order() {
    Server::start().client().script(
        "
        HSET user name 小明 age 7 city Wuhan => 3
        HSET user age 10 mail a@b => 1
        HSETNX user age 11        => 0
        HDEL user city nothing    => 1
        HGETALL user              => [name, 小明, age, 10, mail, a@b]
        HKEYS user                => [name, age, mail]
        HVALS user                => [小明, 10, a@b]
        HMGET user age nothing    => [10, nil]
        HSTRLEN user name         => 6
        HEXISTS user city         => 0
        OBJECT ENCODING user      => listpack
        HGETDEL user FIELDS 4 name age mail age => [小明, 10, a@b, nil]
        EXISTS user               => 0
        ",
    );
}

#[test]
fn a_failed_command_changes_nothing() {
    Server::start().client().script(
        "
        HSET h text x big 9223372036854775807
        HSET h a 1 b             => ERR wrong number of arguments for 'hset' command
        HINCRBY h text 1         => ERR hash value is not an integer
        HINCRBY h big 1          => ERR increment or decrement would overflow
        HINCRBYFLOAT h text 1    => ERR hash value is not a float
        HGETALL h                => [text, x, big, 9223372036854775807]
        HINCRBYFLOAT new f inf   => ERR value is NaN or Infinity
        HDEL new f               => 0
        EXISTS new               => 0
        SET string x
        HSET string a 1          => WRONGTYPE ...
        ",
    );
}

#[test]
fn fields_count_in_integers_and_decimals() {
    Server::start().client().script(
        "
        HINCRBY h n -5       => -5
        HINCRBY h n 105      => 100
        HINCRBYFLOAT h f 0.1 => 0.1
        HINCRBYFLOAT h f 0.2 => 0.3
        ",
    );
}

#[test]
fn a_scan_finds_every_field_while_the_hash_grows() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..1000).map(|id| format!("HSET h old{id} {}", "v".repeat(1 + id % 400))));
    client.check("OBJECT ENCODING h", "hashtable");

    let (mut cursor, mut found) = ("0".to_owned(), BTreeSet::new());
    for round in 0.. {
        let reply = client.call(format!("HSCAN h {cursor} MATCH old* COUNT 50 NOVALUES"));
        let [next, page] = reply.as_slice().unwrap() else {
            panic!("not a page: {}", show(&reply));
        };
        found.extend(page.as_slice().unwrap().iter().map(show));
        cursor = show(next);
        if cursor == "0" {
            break;
        }
        client.pipeline((0..30).map(|id| format!("HSET h new{round}:{id} v")));
    }
    assert_eq!(found.len(), 1000);
}

#[test]
fn random_fields_repeat_only_for_a_negative_count() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..600).map(|id| format!("HSET h f{id} v")));
    for (count, distinct) in [(50, 50), (500, 500), (700, 600)] {
        let fields = client.sorted(format!("HRANDFIELD h {count}"));
        assert_eq!(
            (fields.len(), BTreeSet::from_iter(fields).len()),
            (distinct, distinct)
        );
    }
    client.resp3().script(
        "
        HSET one f v
        HRANDFIELD one -2 WITHVALUES => [[f, v], [f, v]]
        HRANDFIELD one -9000000000   => ERR value is out of range
        HRANDFIELD missing -2        => []
        ",
    );
}
