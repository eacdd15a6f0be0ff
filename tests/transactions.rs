//! MULTI, EXEC and WATCH.

use minium_testkit::{Client, Server, eventually};

/// Ends a WATCH with a transaction, and says whether it ran.
fn commits(client: &mut Client) -> bool {
    client.script("MULTI => OK\nPING => QUEUED");
    !client.call("EXEC").is_null()
}

#[test]
fn queued_commands_show_nothing_until_exec() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    client.script("MULTI => OK\nINCR n => QUEUED\nINCR n => QUEUED");
    other.check("GET n", "nil");
    client.check("EXEC", "[1, 2]");
    other.check("GET n", "2");
}

#[test]
fn discard_reset_and_a_lost_connection_drop_the_queue() {
    let server = Server::start();
    let mut client = server.client();
    server.client().script("MULTI\nINCR n => QUEUED");
    client.await_info("connected_clients", 1);
    client.script(
        "MULTI
         INCR n
         DISCARD => OK
         EXEC    => ERR EXEC without MULTI
         MULTI
         INCR n
         RESET   => RESET
         DISCARD => ERR DISCARD without MULTI
         GET n   => nil",
    );
}

#[test]
fn a_command_that_cannot_be_queued_aborts_the_transaction() {
    let server = Server::start();
    let mut client = server.client();
    for mistake in ["NOSUCH", "GET", "SHUTDOWN"] {
        client.script(format!(
            "MULTI
             INCR n    => QUEUED
             {mistake} => ERR ...
             EXEC      => EXECABORT Transaction discarded because of previous errors.
             GET n     => nil"
        ));
    }
}

#[test]
fn a_command_that_fails_while_running_leaves_the_others_done() {
    Server::start().client().script(
        "MULTI
         SET k text
         INCR k
         APPEND k s
         EXEC  => [OK, ERR value is not an integer or out of range, 5]
         GET k => texts",
    );
}

#[test]
fn a_transaction_may_span_databases_and_never_blocks() {
    Server::start().client().script(
        "MULTI
         SET k zero
         SELECT 1
         SET k one
         BLPOP nothing 0
         SWAPDB 0 1
         KEYS *
         EXEC  => [OK, OK, OK, nil, OK, [k]]
         GET k => zero",
    );
}

#[test]
fn a_waiter_is_served_only_after_the_whole_transaction() {
    let server = Server::start();
    let (mut client, mut waiter) = (server.client(), server.client());
    waiter.send("BLPOP queue 0");
    client.await_info("blocked_clients", 1);
    client.script(
        "MULTI
         RPUSH queue a
         LPOP queue
         RPUSH queue b c
         LLEN queue
         EXEC              => [1, a, 2, 2]
         LRANGE queue 0 -1 => [c]",
    );
    waiter.expect("[queue, b]");
}

#[test]
fn any_change_to_a_watched_key_fails_exec_and_nothing_else_does() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    let changes = [
        "SET k 1",
        "INCR k",
        "DEL k\nSET k 1",
        "EXPIRE k 1000",
        "RENAME k elsewhere",
        "SET source 2\nRENAME source k",
        "MOVE k 1",
        "FLUSHDB",
        "FLUSHALL",
        "SWAPDB 0 1",
        "SINTERSTORE k nothing",
    ];
    let harmless = [
        "GET k",
        "SETNX k 2",
        "PERSIST k",
        "SET j 1",
        "SELECT 1\nSET k 2\nFLUSHDB",
    ];
    for (steps, expected) in [(&changes[..], false), (&harmless[..], true)] {
        for step in steps {
            client.script("FLUSHALL\nSET k 1\nWATCH k");
            other.script(format!("SELECT 0\n{step}"));
            assert_eq!(commits(&mut client), expected, "after {step}");
        }
    }
}

#[test]
fn a_missing_key_can_be_watched() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    client.check("WATCH k", "OK");
    other.script("DEL k\nFLUSHALL");
    assert!(commits(&mut client));

    client.check("WATCH k", "OK");
    other.script("SET k 1\nDEL k");
    assert!(!commits(&mut client));
}

#[test]
fn a_key_that_expires_while_watched_fails_exec() {
    let server = Server::start();
    let mut client = server.client();
    // Tried again if the key expired before WATCH ran, as it may on a busy machine.
    eventually(|| {
        let replies = client.pipeline(["UNWATCH", "SET k v PX 50", "WATCH k", "GET k"]);
        !replies[3].is_null()
    });
    std::thread::sleep(std::time::Duration::from_millis(60));
    assert!(!commits(&mut client));
}

#[test]
fn exec_discard_and_unwatch_each_end_a_watch() {
    let server = Server::start();
    let mut client = server.client();
    for ending in ["MULTI\nEXEC", "MULTI\nDISCARD", "UNWATCH", "RESET"] {
        client.script(format!("WATCH k\nINCR k\n{ending}\nINCR k"));
        assert!(commits(&mut client), "after {ending}");
    }
}
