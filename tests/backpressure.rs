//! No client can make the server hold unbounded memory, or keep it from its other clients.

use std::io::{Read, Write};

use minium_testkit::{Client, Server, eventually};

const MEBIBYTE: i64 = 1024 * 1024;

/// Gives a one-worker server many turns in which to get on with its other connections.
fn let_it_run(observer: &mut Client) {
    for _ in 0..500 {
        observer.check("PING", "PONG");
    }
}

#[test]
fn a_claimed_length_reserves_no_memory() {
    let server = Server::with(&["--threads", "1"]);
    let mut observer = server.client();
    let before = observer.info_int("used_memory");

    let claims = [
        "*2\r\n$4\r\nECHO\r\n$500000000\r\nabc",
        "*2000000000\r\n$1\r\na\r\n",
    ];
    let mut clients: Vec<_> = (0..20).map(|_| server.client()).collect();
    for (client, claim) in clients.iter_mut().zip(claims.iter().cycle()) {
        client.send_raw(claim);
    }
    let_it_run(&mut observer);
    assert!(observer.info_int("used_memory") - before < 16 * MEBIBYTE);
}

#[test]
fn a_client_that_does_not_read_is_paused_until_it_does() {
    const ROUNDS: i64 = 4000;
    let server = Server::with(&["--threads", "1"]);
    let (mut client, mut observer) = (server.client(), server.client());
    observer.check("SETRANGE big 99999 x", "100000");
    let before = observer.info_int("used_memory");

    client.send_raw("INCR rounds\r\nGET big\r\n".repeat(ROUNDS as usize));
    eventually(|| observer.int("EXISTS rounds") == 1);
    let_it_run(&mut observer);
    assert!(observer.int("INCRBY rounds 0") < ROUNDS / 4);
    assert!(observer.info_int("used_memory") - before < 100 * MEBIBYTE);

    for round in 1..=ROUNDS {
        assert_eq!(client.read().as_int(), Some(round));
        assert_eq!(client.read().as_bytes().map(<[u8]>::len), Some(100_000));
    }
}

#[test]
fn a_million_commands_may_be_written_before_any_reply_is_read() {
    let server = Server::start();
    let mut client = server.client();
    let value = "v".repeat(100);
    client.check(format!("SET k {value}"), "OK");

    client.send_raw("*2\r\n$3\r\nGET\r\n$1\r\nk\r\n".repeat(1_000_000));
    let expected = format!("$100\r\n{value}\r\n").repeat(1000).into_bytes();
    let mut replies = vec![0; expected.len()];
    for _ in 0..1000 {
        client.stream().read_exact(&mut replies).unwrap();
        assert!(replies == expected);
    }
    client.check("PING", "PONG");
}

#[test]
fn input_that_piles_up_past_the_query_buffer_limit_ends_the_connection() {
    let server = Server::start();
    let mut observer = server.client();
    observer.script("CONFIG SET client-query-buffer-limit 1mb\nSETRANGE big 99999 x");

    let unread_replies = "";
    let blocked = "BLPOP nothing 0\r\n";
    let unfinished_argument = "*2\r\n$4\r\nECHO\r\n$500000000\r\n";
    let more = "GET big\r\n".repeat(100_000);
    for opening in [unread_replies, blocked, unfinished_argument] {
        let mut client = server.client();
        client.send_raw(opening);
        let is_refused = (0..200).any(|_| client.stream().write_all(more.as_bytes()).is_err());
        assert!(is_refused, "after {opening:?}");
        observer.await_info("connected_clients", 1);
    }
}

#[test]
fn a_subscriber_that_falls_behind_is_dropped_and_one_that_keeps_up_is_not() {
    let server = Server::start();
    let (mut slow, mut quick, mut publisher) = (server.client(), server.client(), server.client());
    for subscriber in [&mut slow, &mut quick] {
        subscriber.check("SUBSCRIBE news", "[subscribe, news, 1]");
    }

    let message = "m".repeat(250_000);
    let slow_one_is_gone = (0..2000).any(|_| {
        let receivers = publisher.call_args(&["PUBLISH", "news", &message]);
        let received = quick.read();
        assert!(received.as_slice().unwrap()[2].as_bytes() == Some(message.as_bytes()));
        receivers.as_int() == Some(1)
    });
    assert!(slow_one_is_gone);
    quick.check("PING", "[pong, \"\"]");
}

#[test]
fn a_deep_pipeline_does_not_starve_its_neighbour() {
    const DEPTH: i64 = 100_000;
    let server = Server::with(&["--threads", "1"]);
    let (mut hog, mut neighbour) = (server.client(), server.client());

    // The neighbour is served in the middle: its read is already waiting when the pipeline starts.
    neighbour.send_raw("BLPOP started 0\r\nINCRBY n 0\r\n");
    hog.await_info("blocked_clients", 1);
    hog.send_raw(format!(
        "RPUSH started yes\r\n{}",
        "INCR n\r\n".repeat(DEPTH as usize)
    ));
    neighbour.expect("[started, yes]");
    assert!(neighbour.read().as_int().unwrap() < DEPTH);
}
