//! `EVAL` and `SCRIPT`. Lua's own behaviour is compared with Redis's in `peers/scripting.rs`.

use std::thread;

use minium_testkit::{Client, Port, Server, eventually, show};

const SPIN: &str = "while true do pcall(function() while true do end end) end";

fn eval(client: &mut Client, source: &str) -> String {
    show(&client.call_args(&["EVAL", source, "0"]))
}

fn load(client: &mut Client, source: &str) -> String {
    show(&client.call_args(&["SCRIPT", "LOAD", source]))
}

/// Starts a script, and returns its client once everyone else gets `BUSY`.
fn overrun(server: &Server, source: &str) -> Client {
    let (mut runner, mut other) = (server.client(), server.client());
    other.check("CONFIG SET busy-reply-threshold 10", "OK");
    runner.send_args(&["EVAL", source, "0"]);
    eventually(|| other.show("PING").starts_with("BUSY"));
    runner
}

#[test]
fn pops_from_several_keys_see_those_that_the_script_did_not_declare() {
    let server = Server::start();
    let mut client = server.client();
    client.script("RPUSH list a b \n ZADD board 1 a 2 b");
    for (command, reply) in [
        ("'LMPOP', 2, 'none', 'list', 'LEFT'", "[list, [a]]"),
        ("'BLPOP', 'none', 'list', 0", "[list, b]"),
        ("'ZMPOP', 2, 'none', 'board', 'MIN'", "[board, [[a, 1]]]"),
        ("'BZPOPMIN', 'none', 'board', 0", "[board, b, 2]"),
    ] {
        assert_eq!(
            eval(&mut client, &format!("return redis.call({command})")),
            reply
        );
    }
}

#[test]
fn a_script_is_atomic_over_keys_that_it_did_not_declare() {
    let server = Server::with(&["--threads", "4"]);
    let transfer = "redis.call('DECR', 'from') redis.call('INCR', 'to')";
    thread::scope(|scope| {
        for _ in 0..3 {
            let mut client = server.client();
            scope.spawn(move || (0..300).for_each(|_| drop(eval(&mut client, transfer))));
        }
        let mut reader = server.client();
        for _ in 0..300 {
            let both = reader.call("MGET from to");
            let balances = both.as_slice().unwrap().iter();
            let sum: i64 = balances.map(|n| show(n).parse().unwrap_or(0)).sum();
            assert_eq!(sum, 0);
        }
    });
    server.client().check("MGET from to", "[-900, 900]");
}

#[test]
fn a_script_runs_inside_multi_and_keeps_its_writes_after_an_error() {
    Server::start().client().script(
        r#"
        MULTI => OK
        EVAL "redis.call('SET', 'k', 1) redis.call('SELECT', 1) error('late')" 0 => QUEUED
        INCR k => QUEUED
        EXEC => [ERR user_script:1: late script: ..., 2]
        "#,
    );
}

#[test]
fn waiters_are_served_after_the_whole_script() {
    let server = Server::start();
    let (mut waiter, mut client) = (server.client(), server.client());
    waiter.send("BRPOPLPUSH jobs active 0");
    client.await_info("blocked_clients", 1);
    let push = "redis.call('RPUSH', 'jobs', 'a') return redis.call('RPUSH', 'jobs', 'b')";
    assert_eq!(eval(&mut client, push), "2");
    waiter.expect("b");
    assert_eq!(
        eval(&mut client, "return redis.call('BLPOP', 'none', 0)"),
        "nil"
    );
}

#[test]
fn a_script_that_declares_writes_needs_enough_replicas_to_start() {
    let server = Server::with(&["--min-replicas-to-write", "1"]);
    let mut client = server.client();
    assert!(eval(&mut client, "#!lua\nreturn 1").starts_with("NOREPLICAS"));
    assert_eq!(eval(&mut client, "#!lua flags=no-writes\nreturn 1"), "1");
    assert_eq!(eval(&mut client, "return 1"), "1");
}

#[test]
fn a_replica_that_withholds_stale_data_runs_only_scripts_that_allow_it() {
    let (server, silent_primary) = (Server::start(), Port::reserve());
    let mut client = server.client();
    client.check("CONFIG SET replica-serve-stale-data no", "OK");
    let follow = format!("REPLICAOF 127.0.0.1 {}", silent_primary.number());
    client.check(follow, "OK");
    for shebang in ["", "#!lua flags=no-writes\n"] {
        assert!(eval(&mut client, &format!("{shebang}return 1")).starts_with("MASTERDOWN"));
    }
    let allowed = "#!lua flags=no-writes,allow-stale\nreturn redis.pcall";
    assert_eq!(eval(&mut client, &format!("{allowed}('ECHO', 'a')")), "a");
    assert_eq!(
        eval(&mut client, &format!("{allowed}('GET', 'k')")),
        "ERR Can not execute the command on a stale replica"
    );
}

#[test]
fn an_overrunning_script_can_be_killed_with_any_number_of_threads() {
    for threads in ["1", "3"] {
        let server = Server::with(&["--threads", threads]);
        let mut runner = overrun(&server, SPIN);
        runner.send("PING");
        server.client().script(
            "
            GET k => BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.
            FUNCTION KILL => BUSY ...
            SCRIPT KILL => OK
            ",
        );
        runner.expect("ERR Script killed by user with SCRIPT KILL...");
        runner.expect("PONG");
        runner.check("SCRIPT KILL", "NOTBUSY No scripts in execution right now.");
    }
}

#[test]
fn a_client_that_waits_for_a_scripts_keys_gets_busy() {
    let server = Server::with(&["--threads", "1", "--busy-reply-threshold", "100"]);
    let (mut runner, mut other) = (server.client(), server.client());
    runner.send_args(&["EVAL", SPIN, "1", "k"]);
    eventually(|| other.show("GET k").starts_with("BUSY"));
    other.check("SCRIPT KILL", "OK");
    runner.expect("ERR Script killed ...");
}

#[test]
fn the_cache_evicts_the_least_recently_used_but_never_a_loaded_script() {
    let server = Server::with(&["--threads", "2"]);
    let (mut client, mut other) = (server.client(), server.client());
    let sha = |client: &mut Client, source: &str| {
        eval(client, source);
        show(&client.call_args(&["EVAL", "return redis.sha1hex(ARGV[1])", "0", source]))
    };
    let loaded = load(&mut client, "return 'loaded'");
    let (used, unused) = (
        sha(&mut other, "return 'used'"),
        sha(&mut other, "return 'unused'"),
    );

    for number in 0..600 {
        eval(&mut client, &format!("return {number}"));
        other.check(format!("EVALSHA {used} 0"), "used");
    }
    other.check(format!("EVALSHA {loaded} 0"), "loaded");
    other.check(format!("EVALSHA {unused} 0"), "NOSCRIPT ...");
    assert_eq!(client.info_int("number_of_cached_scripts"), 501);
    assert_eq!(client.info_int("evicted_scripts"), 103);
}

#[test]
fn a_flush_reaches_every_worker() {
    let server = Server::with(&["--threads", "4"]);
    let mut clients: Vec<_> = (0..8).map(|_| server.client()).collect();
    let sha = load(&mut clients[0], "return 7");
    clients[1].check(format!("SCRIPT SHOW {sha}"), "return 7");
    let check_all = |clients: &mut [Client], expected| {
        for client in clients {
            client.check(format!("EVALSHA {sha} 0"), expected);
        }
    };
    check_all(&mut clients, "7");
    clients[0].check("SCRIPT FLUSH", "OK");
    check_all(&mut clients, "NOSCRIPT ...");
    assert_eq!(eval(&mut clients[1], "return 7"), "7");
    check_all(&mut clients, "7");
}

#[test]
fn runaway_scripts_fail_and_leave_the_server_working() {
    let server = Server::with(&["--script-memory-limit", "8mb"]);
    let mut client = server.client();
    client.check("SETRANGE big 10000000 x", "10000001");
    for (source, problem) in [
        (
            "local t = {} while true do t[#t + 1] = {} end",
            "not enough memory",
        ),
        ("return redis.call('GET', 'big')", "not enough memory"),
        (
            "local function f() return 1 + f() end f()",
            "stack overflow",
        ),
        (
            "local function f() ('a'):gsub('a', f) end f()",
            "stack overflow",
        ),
    ] {
        let reply = eval(&mut client, source);
        assert!(reply.contains(problem), "{source}: {reply}");
        assert_eq!(
            eval(&mut client, "return redis.call('STRLEN', 'big')"),
            "10000001"
        );
    }
}

#[test]
fn the_server_table_speaks_as_valkey_does() {
    Server::start().client().script(
        r#"
        EVAL "return server.call('SET', KEYS[1], ARGV[1])" 1 k v => OK
        EVAL "return server.pcall('nonsense')" 0 => ERR Unknown command called from script
        SCRIPT DEBUG YES => ERR Minium has no Lua debugger
        "#,
    );
}

#[test]
fn a_script_asks_about_copies_without_waiting_for_them() {
    Server::start().client().script(
        r#"EVAL "return redis.call('WAIT', 1, 0)" 0 => 0
           EVAL "return redis.call('WAITAOF', 0, 1, 0)[2]" 0 => 0"#,
    );
}
