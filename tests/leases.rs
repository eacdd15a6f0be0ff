//! Lists as queues with acknowledgements.

use std::thread;
use std::time::Duration;

use minium_testkit::{Client, Server, Value, eventually, show};

/// Takes elements on lease, and returns their receipts.
fn take<const N: usize>(client: &mut Client, arguments: &str) -> [String; N] {
    receipts(&client.call(format!("QUEUE.TAKE {arguments}")))
}

fn receipts<const N: usize>(reply: &Value) -> [String; N] {
    let jobs = reply
        .as_slice()
        .unwrap_or_else(|| panic!("{}", show(reply)));
    let receipts = jobs.iter().map(|job| show(&job.as_slice().unwrap()[0]));
    receipts.collect::<Vec<_>>().try_into().unwrap()
}

fn await_reply(client: &mut Client, command: &str, reply: &str) {
    eventually(|| client.show(command) == reply);
}

#[test]
fn a_leased_element_is_hidden_but_keeps_its_key_alive() {
    let server = Server::start();
    let mut client = server.client().resp3();
    client.check("LPUSH q a b", "2");
    let [a, b] = take(&mut client, "q RIGHT 600000 COUNT 5");
    client.script(format!(
        "
        TYPE q                        => list
        LLEN q                        => 0
        LRANGE q 0 -1                 => []
        LINDEX q 0                    => nil
        RPOP q                        => nil
        RPOP q 2                      => nil
        LMPOP 1 q LEFT                => nil
        LMOVE q r LEFT LEFT           => nil
        BRPOP q 0.01                  => nil
        SORT q                        => []
        LTRIM q 1 0                   => OK
        QUEUE.TAKE q RIGHT 10         => []
        QUEUE.TAKE q RIGHT 10 BLOCK 5 => []
        QUEUE.INFO q => {{ready: 0, leased: 2, delayed: 0, oldest-lease-ms: ..., redeliveries: 0}}
        QUEUE.ACK q {a} {a} nonsense  => 1
        QUEUE.EXTEND q {a} 10         => 0
        QUEUE.NACK q {a}              => 0
        QUEUE.ACK q {b}               => 1
        EXISTS q                      => 0
        QUEUE.INFO q => {{ready: 0, leased: 0, delayed: 0, oldest-lease-ms: 0, redeliveries: 0}}
        "
    ));
}

#[test]
fn bad_arguments_are_refused_and_change_nothing() {
    Server::start().client().script(
        "
        RPUSH q a
        SET text x
        QUEUE.TAKE q UP 10                       => ERR syntax error
        QUEUE.TAKE q LEFT 0                      => ERR lease must be greater than 0
        QUEUE.TAKE q LEFT 9223372036854775807    => ERR invalid expire time ...
        QUEUE.TAKE q LEFT 10 COUNT 0             => ERR count should be greater than 0
        QUEUE.TAKE q LEFT 10 BLOCK -1            => ERR timeout is negative
        QUEUE.TAKE q LEFT 10 DEAD d              => ERR syntax error
        QUEUE.TAKE q LEFT 10 DEAD d AFTER 0      => ERR deliveries must be ...
        QUEUE.TAKE q LEFT 10 DEAD q AFTER 1      => ERR a list cannot be its own dead list
        QUEUE.TAKE q LEFT 10 DEAD text AFTER 1   => WRONGTYPE ...
        QUEUE.TAKE text LEFT 10                  => WRONGTYPE ...
        QUEUE.ACK text r                         => WRONGTYPE ...
        QUEUE.NACK q r DELAY -1                  => ERR delay is negative
        QUEUE.LEASES q first                     => ERR invalid cursor
        QUEUE.APPLY q LAPSE r                    => ERR QUEUE.APPLY is only for ...
        LRANGE q 0 -1                            => [a]
        ",
    );
}

#[test]
fn lapsed_leases_return_in_order_and_their_receipts_are_void() {
    let server = Server::start();
    let mut client = server.client();
    client.check("RPUSH q a b c", "3");
    let [late, _] = take(&mut client, "q LEFT 1 COUNT 2");
    await_reply(&mut client, "LRANGE q 0 -1", "[a, b, c]");
    client.script(format!(
        "
        QUEUE.TAKE q LEFT 600000 COUNT 3 => [[..., a, 2], [..., b, 2], [..., c, 1]]
        QUEUE.ACK q {late}               => 0
        QUEUE.INFO q                     => [ready, 0, leased, 3, ..., redeliveries, 2]
        "
    ));
}

#[test]
fn takers_and_poppers_share_one_line_and_a_lapse_wakes_them() {
    let server = Server::start();
    let mut producer = server.client();
    let take = "QUEUE.TAKE q RIGHT 600000 BLOCK 0 DEAD d AFTER 9";
    let [mut first, mut second, mut third] =
        [(1, take), (2, "BRPOP q 0"), (3, take)].map(|(place, command)| {
            let mut client = server.client();
            client.send(command);
            producer.await_info("blocked_clients", place);
            client
        });
    producer.check("LPUSH q a b", "2");
    let [receipt] = receipts(&first.read());
    second.expect("[q, b]");
    first.check(format!("QUEUE.EXTEND q {receipt} 1"), "1");
    third.expect("[[..., a, 2]]");
}

#[test]
fn an_element_is_given_back_now_or_later() {
    let server = Server::start();
    let mut client = server.client();
    client.check("RPUSH q a b c", "3");
    let [a, b, c] = take(&mut client, "q LEFT 600000 COUNT 3");
    client.script(format!(
        "
        QUEUE.NACK q {a} DELAY 600000 => 1
        QUEUE.ACK q {a}               => 0
        QUEUE.NACK q {b}              => 1
        QUEUE.INFO q                  => [ready, 1, leased, 1, delayed, 1, ...]
        QUEUE.LEASES q 0 DELAYED      => [0, [[{a}, a, 1, ...]]]
        LPOP q                        => b
        QUEUE.NACK q {c} DELAY 20     => 1
        BLPOP q 0                     => [q, c]
        "
    ));
}

#[test]
fn an_element_that_keeps_failing_moves_to_the_dead_list() {
    let mut server = Server::start();
    let mut client = server.client();
    client.check("LPUSH q a b", "2");
    for dead in ["[]", "[a]"] {
        let [receipt] = take(&mut client, "q RIGHT 600000 DEAD d AFTER 2");
        client.check(format!("QUEUE.NACK q {receipt}"), "1");
        await_reply(&mut client, "LRANGE d 0 -1", dead);
    }

    // Nobody touches the queue, and serving this client needs a third key.
    let mut undertaker = server.client();
    undertaker.check("RENAME d graves", "OK");
    undertaker.send("BLMOVE d graves RIGHT LEFT 0");
    client.await_info("blocked_clients", 1);
    take::<1>(&mut client, "q RIGHT 1 DEAD d AFTER 1");
    undertaker.expect("b");

    server.restart();
    let mut client = server.client();
    client.script("EXISTS q d => 0 \n LRANGE graves 0 -1 => [b, a]");
}

#[test]
fn a_dead_letter_with_nowhere_to_go_returns_to_its_queue() {
    let server = Server::start();
    let mut client = server.client();
    client.check("LPUSH q a", "1");
    let [receipt] = take(&mut client, "q RIGHT 600000 DEAD d AFTER 1");
    client.script(format!("SET d text \n QUEUE.NACK q {receipt} => 1"));
    await_reply(&mut client, "LRANGE q 0 -1", "[a]");
}

#[test]
fn leases_are_part_of_their_key() {
    let server = Server::start();
    let mut client = server.client();
    client.check("RPUSH q a", "1");
    let [receipt] = take(&mut client, "q LEFT 600000");
    let dumped = client.call("DUMP q");
    let restore = [
        b"RESTORE",
        &b"restored"[..],
        b"0",
        dumped.as_bytes().unwrap(),
    ];
    assert_eq!(show(&client.call_args(&restore)), "OK");
    client.script(format!(
        "
        COPY q copy                   => 1
        RENAME q renamed              => OK
        QUEUE.ACK copy {receipt}      => 1
        QUEUE.ACK restored {receipt}  => 1
        QUEUE.LEASES renamed 0        => [0, [[{receipt}, a, 1, ...]]]
        DEL renamed                   => 1
        RPUSH renamed a               => 1
        QUEUE.TAKE renamed LEFT 60000 => [[..., a, 1]]
        QUEUE.ACK renamed {receipt}   => 0
        "
    ));
}

#[test]
fn leases_survive_a_crash_through_the_log_and_through_a_snapshot() {
    for (flags, save) in [(&[][..], "PING"), (&["--appendonly", "no"], "SAVE")] {
        let mut server = Server::with(flags);
        let mut client = server.client();
        client.check("RPUSH q a b c d e", "5");
        let [a, b, c] = take(&mut client, "q LEFT 600000 COUNT 3");
        let [e] = take(&mut client, "q RIGHT 600000 DEAD dead AFTER 1");
        client.script(format!(
            "
            QUEUE.NACK q {b} DELAY 600000 => 1
            QUEUE.NACK q {c}              => 1
            QUEUE.EXTEND q {a} 900000     => 1
            {save}
            "
        ));

        server.restart();
        let mut client = server.client();
        client.script(format!(
            "
            QUEUE.INFO q                     => [ready, 2, leased, 2, delayed, 1, ...]
            QUEUE.LEASES q 0                 => [0, [[{a}, a, 1, ...], [{e}, e, 1, ...]]]
            QUEUE.TAKE q LEFT 600000 COUNT 2 => [[..., c, 2], [..., d, 1]]
            QUEUE.ACK q {a} {b} {c}          => 1
            QUEUE.NACK q {e}                 => 1
            BLPOP dead 0                     => [dead, e]
            "
        ));
    }
}

#[test]
fn no_lease_ends_while_writes_are_paused_or_replayed() {
    let mut server = Server::start();
    let mut client = server.client();
    client.script(
        "
        RPUSH q a
        MULTI
        QUEUE.TAKE q LEFT 1
        CLIENT PAUSE 600000 WRITE
        EXEC
        ",
    );
    thread::sleep(Duration::from_millis(5));
    client.check("LLEN q", "0");

    // Were the first lease to end by itself in replay, the second would be a third delivery.
    client.check("CLIENT UNPAUSE", "OK");
    let [receipt] = take(&mut client, "q LEFT 600000 BLOCK 0");
    server.restart();
    let leases = format!("[0, [[{receipt}, a, 2, ...]]]");
    server.client().check("QUEUE.LEASES q 0", leases);
}

#[test]
fn a_wave_of_lapses_comes_back_whole() {
    let mut server = Server::start();
    let mut client = server.client();
    client.check(format!("RPUSH q{}", " x".repeat(5000)), "5000");
    client.call("QUEUE.TAKE q LEFT 1 COUNT 5000 DEAD d AFTER 2");
    await_reply(&mut client, "LLEN q", "5000");
    client.call("QUEUE.TAKE q LEFT 1 COUNT 5000 DEAD d AFTER 2");
    await_reply(&mut client, "LLEN d", "5000");
    server.restart();
    server.client().script("LLEN d => 5000 \n EXISTS q => 0");
}

#[test]
fn a_payload_cannot_name_a_dead_list_that_its_user_may_not_write() {
    let server = Server::start();
    let mut client = server.client();
    client.script("RPUSH q a \n QUEUE.TAKE q LEFT 600000 DEAD private AFTER 1");
    let dumped = client.call("DUMP q");
    client.script("ACL SETUSER tenant on nopass +@all ~mine \n AUTH tenant any => OK");
    client.send_args(&[b"RESTORE", &b"mine"[..], b"0", dumped.as_bytes().unwrap()]);
    client.expect("NOPERM ...");
}

#[test]
fn open_leases_are_listed_a_page_at_a_time() {
    let server = Server::start();
    let mut client = server.client();
    client.check("RPUSH q a b c", "3");
    let [a, b, c] = take(&mut client, "q LEFT 600000 COUNT 3");
    let page = client.call("QUEUE.LEASES q 0 COUNT 2");
    let [cursor, leases] = page.as_slice().unwrap() else {
        panic!("{}", show(&page));
    };
    assert_eq!(receipts(leases), [a, b]);
    client.check(
        format!("QUEUE.LEASES q {}", show(cursor)),
        format!("[0, [[{c}, c, 1, ...]]]"),
    );
}

#[test]
fn leases_work_in_transactions_and_scripts_and_under_acls() {
    Server::start().client().script(
        r#"
        MULTI
        QUEUE.TAKE q LEFT 600000 BLOCK 0
        RPUSH q a b c
        QUEUE.TAKE q LEFT 600000 BLOCK 0
        EXEC => [[], 3, [[..., a, 1]]]
        EVAL "return redis.call('QUEUE.ACK', 'q', redis.call('QUEUE.TAKE', 'q', 'LEFT', 9)[1][1])" 0 => 1
        ACL SETUSER worker on nopass +@list ~q ~q:dead
        AUTH worker any                              => OK
        QUEUE.TAKE q LEFT 600000 DEAD other AFTER 1  => NOPERM ...
        QUEUE.TAKE q LEFT 600000 DEAD q:dead AFTER 1 => [[..., c, 1]]
        "#,
    );
}
