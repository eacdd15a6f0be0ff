//! Streams and consumer groups, as a client sees them.

use minium_testkit::{Client, Server};

/// A client of a stream `s` with the entries `1-0` to `count-0`, and a group `g` that has read none.
fn stream_of(server: &Server, count: u32) -> Client {
    let mut client = server.client();
    client.pipeline((1..=count).map(|number| format!("XADD s {number} n {number}")));
    client.check("XGROUP CREATE s g 0 MKSTREAM", "OK");
    client
}

fn blocked(server: &Server, command: &str) -> Client {
    let mut observer = server.client();
    let others = observer.info_int("blocked_clients");
    let mut client = server.client();
    client.send(command);
    observer.await_info("blocked_clients", others + 1);
    client
}

#[test]
fn ids_only_ever_increase() {
    Server::start().client().script(
        "
        XADD s 0-0 a 1              => ERR The ID specified in XADD must be greater than 0-0
        XADD s NOMKSTREAM * a 1     => nil
        EXISTS s                    => 0
        XADD s 0-* a 1              => 0-1
        XADD s 5 a 1                => 5-0
        XADD s 5-* a 1              => 5-1
        XDEL s 5-1                  => 1
        XADD s 5-1 a 1              => ERR The ID specified in XADD is equal or smaller...
        XSETID s 99999999999999-18446744073709551615
        XADD s * a 1                => 100000000000000-0
        XSETID s 18446744073709551615-18446744073709551615
        XADD s * a 1                => ERR The stream has exhausted the last possible ID...
        ",
    );
}

#[test]
fn ranges_run_both_ways_across_blocks() {
    let server = Server::start();
    stream_of(&server, 250).script(
        "
        XRANGE s 100 101              => [[100-0, [n, 100]], [101-0, [n, 101]]]
        XRANGE s (200 + COUNT 1       => [[201-0, [n, 201]]]
        XREVRANGE s (101-0 - COUNT 1  => [[100-0, [n, 100]]]
        XADD s 251 x 1 x 2
        XREVRANGE s + 250             => [[251-0, [x, 1, x, 2]], [250-0, [n, 250]]]
        XRANGE s 9 8                  => []
        XRANGE s x +                  => ERR Invalid stream ID...
        ",
    );
}

#[test]
fn approximate_trimming_removes_whole_blocks() {
    let server = Server::start();
    stream_of(&server, 350).script(
        "
        XTRIM s MAXLEN ~ 300            => 0
        XTRIM s MAXLEN ~ 0 LIMIT 199    => 100
        XTRIM s MINID ~ 250             => 100
        XTRIM s MINID 250               => 49
        XADD s MAXLEN 2 351 n 351       => 351-0
        XLEN s                          => 2
        XTRIM s MAXLEN 0                => 2
        TYPE s                          => stream
        ",
    );
}

#[test]
fn a_group_hands_each_entry_out_once_and_keeps_it_until_acknowledged() {
    let server = Server::start();
    stream_of(&server, 3).script(
        "
        XREADGROUP GROUP g ann COUNT 2 STREAMS s > => [[s, [[1-0, [n, 1]], [2-0, [n, 2]]]]]
        XINFO GROUPS s                             => [[name, g, consumers, 1, pending, 2, last-delivered-id, 2-0, entries-read, 2, lag, 1]]
        XREADGROUP GROUP g bob STREAMS s >         => [[s, [[3-0, [n, 3]]]]]
        XREADGROUP GROUP g bob STREAMS s >         => nil
        XPENDING s g                               => [3, 1-0, 3-0, [[ann, 2], [bob, 1]]]
        XDEL s 1
        XREADGROUP GROUP g ann STREAMS s 0         => [[s, [[1-0, nil], [2-0, [n, 2]]]]]
        XACK s g 1 1 9                             => 1
        XPENDING s g - + 9 ann                     => [[2-0, ann, ..., 2]]
        XGROUP DELCONSUMER s g ann                 => 1
        XPENDING s g                               => [1, 3-0, 3-0, [[bob, 1]]]
        ",
    );
}

#[test]
fn only_idle_entries_are_claimed_and_deleted_ones_are_dropped() {
    let server = Server::start();
    stream_of(&server, 4).script(
        "
        XREADGROUP GROUP g ann STREAMS s >
        XCLAIM s g bob 3600000 1                      => []
        XCLAIM s g ann 0 1 3 4 IDLE 7200000 JUSTID    => [1-0, 3-0, 4-0]
        XDEL s 2
        XAUTOCLAIM s g bob 3600000 - COUNT 3          => [4-0, [[1-0, [n, 1]], [3-0, [n, 3]]], [2-0]]
        XPENDING s g IDLE 3600000 - + 9               => [[4-0, ann, ..., 1]]
        XPENDING s g - + 1                            => [[1-0, bob, ..., 2]]
        ",
    );
}

#[test]
fn released_entries_are_claimed_first_in_the_order_of_their_release() {
    let server = Server::start();
    stream_of(&server, 4).script(
        "
        XREADGROUP GROUP g ann COUNT 3 STREAMS s >
        XNACK s g FATAL IDS 1 3        => 1
        XNACK s g SILENT IDS 2 1 9     => 1
        XPENDING s g                   => [3, 1-0, 3-0, [[ann, 1]]]
        XREADGROUP GROUP g bob CLAIM 3600000 STREAMS s > => [[s, [[3-0, [n, 3], ..., 9223372036854775807], [1-0, [n, 1], ..., 0], [4-0, [n, 4], 0, 0]]]]
        ",
    );
}

#[test]
fn deletions_can_respect_or_remove_what_groups_hold() {
    let server = Server::start();
    stream_of(&server, 6).script(
        "
        XREADGROUP GROUP g ann COUNT 5 STREAMS s >
        XACK s g 2 3
        XDELEX s ACKED IDS 3 1 2 6     => [2, 1, 2]
        XTRIM s MAXLEN 0 ACKED         => 1
        XACKDEL s g ACKED IDS 2 1 6    => [1, -1]
        XDELEX s DELREF IDS 1 4        => [1]
        XPENDING s g                   => [1, 5-0, 5-0, [[ann, 1]]]
        XTRIM s MAXLEN 1 DELREF        => 1
        XPENDING s g                   => [0, nil, nil, nil]
        ",
    );
}

#[test]
fn a_retried_append_is_not_added_twice() {
    let server = Server::start();
    let mut client = server.client();
    let given = client.text("XADD s IDMP producer token * a 1");
    let derived = client.text("XADD s IDMPAUTO producer * a 1 b 2");
    client.script(format!(
        "
        XADD s IDMP producer token * a 2       => {given}
        XADD s IDMPAUTO producer * b 2 a 1     => {derived}
        XLEN s                                 => 2
        XADD s IDMPAUTO producer * a 2 b 1
        XADD s IDMP another token * a 1
        XINFO STREAM s => [length, 4, ..., pids-tracked, 2, iids-tracked, 4, iids-added, 4, iids-duplicates, 2, ...]
        XCFGSET s IDMP-MAXSIZE 1               => OK
        XADD s IDMP producer token * a 1
        XLEN s                                 => 5
        "
    ));
}

#[test]
fn every_plain_reader_gets_a_new_entry_but_only_one_of_a_group() {
    let server = Server::start();
    let mut writer = stream_of(&server, 0);
    let mut readers = [
        "XREAD BLOCK 0 STREAMS other s $ $",
        "XREADGROUP GROUP g ann BLOCK 0 STREAMS s >",
        "XREAD BLOCK 0 STREAMS s 0",
    ]
    .map(|command| blocked(&server, command));
    let mut second_of_group = blocked(&server, "XREADGROUP GROUP g bob BLOCK 0 STREAMS s >");

    writer.script("XADD s 1 n 1 \n XADD s 2 n 2");
    for reader in &mut readers {
        reader.expect("[[s, [[1-0, [n, 1]]]]]");
    }
    second_of_group.expect("[[s, [[2-0, [n, 2]]]]]");
}

#[test]
fn a_blocked_consumer_learns_that_its_group_is_gone() {
    for (loss, error) in [
        ("XGROUP DESTROY s g", "NOGROUP ..."),
        ("DEL s", "NOGROUP ..."),
        ("FLUSHALL", "NOGROUP ..."),
        ("SET s text", "WRONGTYPE ..."),
    ] {
        let server = Server::start();
        let mut client = stream_of(&server, 0);
        let mut reader = blocked(&server, "XREADGROUP GROUP g ann BLOCK 0 STREAMS s >");
        client.script(loss);
        reader.expect(error);
    }
}

#[test]
fn a_blocked_consumer_claims_an_entry_once_it_falls_idle() {
    let server = Server::start();
    stream_of(&server, 1).script(
        "
        XREADGROUP GROUP g ann STREAMS s >
        XREADGROUP GROUP g bob BLOCK 0 CLAIM 50 STREAMS s >         => [[s, [[1-0, [n, 1], ..., 1]]]]
        XREADGROUP GROUP g ann BLOCK 10 CLAIM 3600000 STREAMS s >   => nil
        ",
    );
}

#[test]
fn resp3_readers_get_a_map() {
    let server = Server::start();
    stream_of(&server, 2)
        .resp3()
        .check("XREAD STREAMS s none + 0", "{s: [[2-0, [n, 2]]]}");
}

#[test]
fn a_restart_brings_back_entries_groups_and_tokens() {
    let mut server = Server::start();
    let mut client = stream_of(&server, 250);
    client.script(
        "
        XREADGROUP GROUP g ann COUNT 120 STREAMS s >
        XREADGROUP GROUP g bob COUNT 5 NOACK STREAMS s >
        XREADGROUP GROUP g ann COUNT 3 STREAMS s 110
        XADD s MAXLEN ~ 120 * n new
        XAUTOCLAIM s g cat 0 95 COUNT 10
        XCLAIM s g bob 0 112 130 IDLE 5000 FORCE
        XNACK s g SILENT IDS 2 119 118
        XREADGROUP GROUP g dan COUNT 1 CLAIM 3600000 STREAMS s >
        XACKDEL s g IDS 1 115
        XADD s IDMPAUTO producer MINID 103 * n last
        XGROUP CREATE s late $
        ",
    );
    let mut reader = blocked(&server, "XREADGROUP GROUP late eve BLOCK 0 STREAMS s >");
    client.script("XADD s * n awaited");
    reader.expect("[[s, [[..., [n, awaited]]]]]");

    // A consumer's own times are not logged, as in Redis.
    let state = |client: &mut Client| {
        let mut words: Vec<_> = client
            .show("XINFO STREAM s FULL COUNT 0")
            .split(", ")
            .map(String::from)
            .collect();
        for at in 1..words.len() {
            if words[at - 1].ends_with("-time") {
                words[at].clear();
            }
        }
        words.join(" ")
    };
    let before = state(&mut client);
    server.restart();
    assert_eq!(state(&mut server.client()), before);
}
