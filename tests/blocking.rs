//! Commands that wait for a list to have an element.

use std::net::Shutdown;

use minium_testkit::{Client, Server, Value};

/// Clients that have blocked on these commands, in this order.
fn blocked<const N: usize>(server: &Server, commands: [&str; N]) -> [Client; N] {
    let mut observer = server.client();
    let mut count = 0;
    commands.map(|command| {
        let mut client = server.client();
        client.send(command);
        count += 1;
        observer.await_info("blocked_clients", count);
        client
    })
}

#[test]
fn an_element_that_is_there_is_taken_at_once() {
    Server::start().client().script(
        "
        RPUSH b 1 2 3 4 5
        BLPOP a b 0                  => [b, 1]
        BRPOP a b 0                  => [b, 5]
        BLMPOP 0 2 a b LEFT COUNT 2  => [b, [2, 3]]
        BLMOVE b c LEFT LEFT 0       => 4
        BRPOPLPUSH c b 0             => 4
        ",
    );
}

#[test]
fn waiters_are_served_in_the_order_in_which_they_came() {
    let server = Server::start();
    let [mut first, mut second, mut third] = blocked(
        &server,
        ["BLPOP k 0", "BLMPOP 0 2 other k RIGHT COUNT 5", "BRPOP k 0"],
    );
    let mut pusher = server.client();
    pusher.check("RPUSH k a b c", "3");
    first.expect("[k, a]");
    second.expect("[k, [c, b]]");
    pusher.script("EXISTS k => 0 \n RPUSH k d => 1 \n LPOP k => nil");
    third.expect("[k, d]");
}

#[test]
fn waiters_see_only_what_a_whole_transaction_leaves() {
    let server = Server::start();
    let [mut waiter] = blocked(&server, ["BLPOP k 0"]);
    server.client().script(
        "
        MULTI
        RPUSH k gone
        DEL k
        EXEC
        SET k text
        DEL k
        MULTI
        LPUSH k a
        LPUSH k b
        EXEC
        LRANGE k 0 -1 => [a]
        ",
    );
    waiter.expect("[k, b]");
}

#[test]
fn one_push_runs_a_whole_chain_of_moves() {
    let server = Server::start();
    let [mut last, mut middle, mut first] = blocked(
        &server,
        ["BLPOP c 0", "BRPOPLPUSH b c 0", "BLMOVE a b LEFT RIGHT 0"],
    );
    server
        .client()
        .script("RPUSH a job => 1 \n EXISTS a b c => 0");
    first.expect("job");
    middle.expect("job");
    last.expect("[c, job]");
}

#[test]
fn a_move_that_cannot_land_leaves_the_element_to_the_next_waiter() {
    let server = Server::start();
    let [mut mover, mut taker] = blocked(&server, ["BLMOVE k text LEFT LEFT 0", "BLPOP k 0"]);
    server.client().script("SET text x \n RPUSH k a");
    mover.expect("WRONGTYPE ...");
    taker.expect("[k, a]");
}

#[test]
fn a_list_that_arrives_whole_wakes_its_waiters() {
    for arrival in [
        "RENAME source k",
        "COPY source k",
        "MOVE source 1 \n SELECT 1 \n RENAME source k \n SWAPDB 0 1",
    ] {
        let server = Server::start();
        let [mut waiter] = blocked(&server, ["BLPOP k 0"]);
        server
            .client()
            .script(format!("RPUSH source a \n {arrival}"));
        waiter.expect("[k, a]");
    }
}

#[test]
fn a_waiter_that_has_left_takes_nothing() {
    let server = Server::start();
    let mut pushers = [server.client(), server.client()];
    for round in 0..100 {
        let [waiter] = blocked(&server, ["BLPOP k 0"]);
        // Unlike a drop, this takes effect even while a forked child shares the socket.
        waiter.stream().shutdown(Shutdown::Both).unwrap();
        let pusher = &mut pushers[round % 2];
        pusher.script("RPUSH k a \n LPOP k => a");
        pusher.await_info("blocked_clients", 0);
    }
}

#[test]
fn a_timeout_ends_the_wait_and_the_pipeline_goes_on() {
    let server = Server::start();
    let commands = [
        "PING",
        "BLPOP k 0.01",
        "BLMOVE k other LEFT LEFT 0.001",
        "RPUSH k a",
        "LLEN k",
    ];
    let replies = server.client().pipeline(commands);
    let shown: Vec<_> = replies.iter().map(minium_testkit::show).collect();
    assert_eq!(shown, ["PONG", "nil", "nil", "1", "1"]);
}

#[test]
fn nothing_waits_inside_a_transaction() {
    let server = Server::start();
    let replies = server
        .client()
        .pipeline(["MULTI", "BLPOP k 0", "BRPOPLPUSH k other 0", "EXEC"]);
    assert_eq!(
        replies[3],
        Value::Array(vec![Value::NullArray, Value::NullBulk])
    );
}

#[test]
fn bad_timeouts_and_types_are_refused_at_once() {
    Server::start().client().script(
        "
        SET text x
        BLPOP k -1       => ERR timeout is negative
        BLPOP k soon     => ERR timeout is not a float or out of range
        BLPOP k 1e100    => ERR timeout is out of range
        BLPOP k text 0   => WRONGTYPE ...
        ",
    );
}

#[test]
fn what_waiters_took_stays_taken_after_a_restart() {
    let mut server = Server::start();
    let waiters = blocked(
        &server,
        [
            "BRPOP k 0",
            "BLMPOP 0 1 k LEFT COUNT 2",
            "BLMOVE k moved LEFT LEFT 0",
        ],
    );
    server.client().script("RPUSH k a b c d e");
    for (mut waiter, reply) in waiters.into_iter().zip(["[k, e]", "[k, [a, b]]", "c"]) {
        waiter.expect(reply);
    }
    server.restart();
    server
        .client()
        .script("LRANGE k 0 -1 => [d] \n LRANGE moved 0 -1 => [c]");
}
