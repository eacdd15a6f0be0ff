//! `FCALL` and `FUNCTION`. Their replies are compared with Redis's in `peers/scripting.rs`.

use minium_testkit::{Client, Server, eventually, show};

const COUNTER: &str = "#!lua name=counter
    local count = 0
    redis.register_function('next', function() count = count + 1 return count end)";

fn load(client: &mut Client, source: &str) -> String {
    show(&client.call_args(&["FUNCTION", "LOAD", "REPLACE", source]))
}

#[test]
fn a_librarys_variables_are_shared_by_all_workers() {
    let server = Server::with(&["--threads", "4"]);
    let mut clients: Vec<_> = (0..8).map(|_| server.client()).collect();
    assert_eq!(load(&mut clients[0], COUNTER), "counter");
    for (expected, client) in (1..).zip(&mut clients) {
        assert_eq!(client.int("FCALL NEXT 0"), expected);
    }
}

#[test]
fn a_failed_load_changes_nothing() {
    let server = Server::start();
    let mut client = server.client();
    load(&mut client, COUNTER);
    client.check("FCALL next 0", "1");
    for (source, error) in [
        (
            format!("{COUNTER} missing()"),
            "ERR Error registering functions",
        ),
        (
            format!("{COUNTER} while true do end"),
            "FUNCTION LOAD timeout",
        ),
        (
            COUNTER.replace("=counter", "=rival"),
            "ERR Function next already exists",
        ),
    ] {
        let reply = load(&mut client, &source);
        assert!(reply.contains(error), "{reply}");
    }
    client.check("FCALL next 0", "2");
    assert_eq!(client.info_int("number_of_libraries"), 1);
}

#[test]
fn replacing_a_library_frees_the_old_one() {
    let server = Server::with(&["--script-memory-limit", "16mb"]);
    let mut client = server.client();
    let source = "#!lua name=big
        local text = ('x'):rep(500000) .. '{}'
        redis.register_function('size', function() return #text end)";
    for round in 100..200 {
        let source = source.replace("{}", &round.to_string());
        assert_eq!(load(&mut client, &source), "big");
    }
    client.check("FCALL size 0", "500003");
}

#[test]
fn an_overrunning_function_is_reported_and_can_be_killed() {
    let server = Server::with(&["--threads", "1", "--busy-reply-threshold", "10"]);
    let (mut runner, mut other) = (server.client(), server.client());
    let source = "#!lua name=slow
        redis.register_function('spin', function() while true do redis.pcall('PING') end end)";
    load(&mut runner, source);
    runner.send("FCALL spin 1 k");
    eventually(|| other.show("PING").starts_with("BUSY"));
    other.script(
        "
        FUNCTION STATS => [running_script, [name, spin, command, [FCALL, spin, 1, k], ...
        SCRIPT KILL => BUSY ... FUNCTION KILL or SHUTDOWN NOSAVE.
        FUNCTION KILL => OK
        ",
    );
    runner.expect("ERR Script killed by user ...");
    other.check("FUNCTION STATS", "[running_script, nil, ...");
}

#[test]
fn a_library_is_recovered_under_a_lower_memory_limit() {
    let library = "#!lua name=big\nlocal text = ('x'):rep(2e6) \
        redis.register_function('size', function() return #text end)";
    for (logged, save) in [("yes", "PING"), ("no", "SAVE")] {
        let mut server = Server::with(&["--script-memory-limit", "1mb", "--appendonly", logged]);
        let mut client = server.client();
        client.check("CONFIG SET script-memory-limit 100mb", "OK");
        client.call_args(&["FUNCTION", "LOAD", library]);
        client.call(save);
        server.restart();
        let mut client = server.client();
        client.script("CONFIG SET script-memory-limit 100mb \n FCALL size 0 => 2000000");
    }
}
