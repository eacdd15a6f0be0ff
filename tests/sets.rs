//! Sets, through a socket.

use std::collections::BTreeSet;

use minium_testkit::Server;

#[test]
fn a_small_set_of_integers_comes_out_sorted() {
    Server::start().client().script(
        "
        SADD s 10 -9223372036854775808 3 70000 3 => 4
        SMEMBERS s            => [-9223372036854775808, 3, 10, 70000]
        OBJECT ENCODING s     => intset
        SMISMEMBER s 3 03 +3  => [1, 0, 0]
        SADD s 03             => 1
        OBJECT ENCODING s     => listpack
        SREM s 3 4 70000      => 2
        SMEMBERS s            => [-9223372036854775808, 10, 03]
        ",
    );
}

#[test]
fn sets_of_any_size_combine() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..1000).map(|n| format!("SADD twos {} m{}", n * 2, n * 2)));
    client.pipeline((0..1000).map(|n| format!("SADD threes {} m{}", n * 3, n * 3)));
    client.script(
        "
        SADD few 12 7 6 2
        SINTER twos threes few            => [6, 12]
        SDIFF few twos missing            => [7]
        SUNION few missing few            => [2, 6, 7, 12]
        SINTER twos missing               => []
        SINTERCARD 2 twos threes          => 668
        SINTERCARD 2 twos threes LIMIT 10 => 10
        SUNIONSTORE all twos threes       => 3332
        SDIFFSTORE all all twos           => 1332
        SINTERSTORE all all twos          => 0
        EXISTS all                        => 0
        ",
    );
}

#[test]
fn a_stored_result_replaces_any_value_and_its_deadline() {
    Server::start().client().script(
        "
        SET target text EX 1000
        SADD s a
        SINTER missing target => WRONGTYPE ...
        SUNIONSTORE target s  => 1
        SMEMBERS target       => [a]
        TTL target            => -1
        ",
    );
}

#[test]
fn a_move_that_cannot_finish_takes_nothing() {
    Server::start().client().script(
        "
        SADD from a
        SET text x
        SMOVE from text a => WRONGTYPE ...
        SMOVE from to b   => 0
        SMOVE from from a => 1
        SMOVE from to a   => 1
        EXISTS from       => 0
        SMEMBERS to       => [a]
        ",
    );
}

#[test]
fn popping_hands_out_each_member_once() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..400).map(|n| format!("SADD s {n} m{n}")));
    let members = client.sorted("SMEMBERS s");
    let mut popped = vec![client.text("SPOP s")];
    for count in [0, 20, 500, 1000] {
        popped.extend(client.sorted(format!("SPOP s {count}")));
    }
    popped.sort();
    assert_eq!(popped, members);
    client.script("EXISTS s => 0 \n SPOP s => nil \n SPOP s 1 => []");
}

#[test]
fn random_members_come_from_the_whole_set() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..70).map(|n| format!("SADD s {n} m{n}")));
    let draws = client.pipeline(["SRANDMEMBER s -10"; 400]);
    let seen: BTreeSet<_> = draws
        .iter()
        .flat_map(|draw| draw.as_slice().unwrap())
        .collect();
    assert_eq!(seen.len(), 140);
}
