//! `SAVE`, `BGSAVE`, the save rules and `SHUTDOWN`.

use minium_testkit::{Server, eventually};

use crate::{MEMORY_ONLY, SNAPSHOTS_ONLY, fill};

#[test]
fn a_background_save_shows_one_moment_whatever_follows() {
    let changes: [&[&str]; 3] = [
        &[
            "SET key:1 new",
            "DEL key:2",
            "RENAME key:3 moved",
            "SET added 1",
            "LSET big 7 new",
        ],
        &[
            "SWAPDB 0 1",
            "SELECT 1",
            "SET key:1 new",
            "LTRIM big 0 0",
            "MOVE key:2 0",
        ],
        &["FLUSHALL", "SET key:1 new"],
    ];
    for changes in changes {
        let mut server = Server::with(MEMORY_ONLY);
        let mut client = server.client();
        fill(&mut client, 20_000);
        client.check(format!("RPUSH big{}", " old".repeat(10_000)), "10000");
        client.pipeline([&["BGSAVE"], changes].concat());
        client.await_info("rdb_bgsave_in_progress", 0);

        server.restart();
        server.client().script(
            "DBSIZE                 => 20001
             MGET key:1 key:2 key:3 => [value:1, value:2, value:3]
             LINDEX big 7           => old
             LLEN big               => 10000
             SELECT 1               => OK
             DBSIZE                 => 0",
        );
    }
}

#[test]
fn a_save_resets_the_count_of_changes() {
    let server = Server::start();
    let mut client = server.client();
    client.check("MSET a 1 b 2", "OK");
    assert_eq!(client.info_int("rdb_changes_since_last_save"), 2);
    client.script(
        "SAVE         => OK
         BGSAVE SOON  => ERR syntax error
         BGSAVE       => Background saving started",
    );
    client.await_info("rdb_saves", 2);
    assert_eq!(client.info_int("rdb_changes_since_last_save"), 0);
    assert_eq!(
        client.int("LASTSAVE"),
        client.info_int("rdb_last_save_time")
    );
}

#[test]
fn a_save_rule_saves_once_it_is_met() {
    let mut server = Server::with(&["--appendonly", "no", "--save", "1 2"]);
    let mut client = server.client();
    client.check("MSET a 1 b 2", "OK");
    eventually(|| client.info_int("rdb_saves") == 1);
    server.restart();
    server.client().check("DBSIZE", "2");
}

#[test]
fn shutdown_saves_as_the_rules_or_its_options_say() {
    let cases = [
        (SNAPSHOTS_ONLY, "SHUTDOWN", 1),
        (SNAPSHOTS_ONLY, "SHUTDOWN NOSAVE NOW", 0),
        (MEMORY_ONLY, "SHUTDOWN", 0),
        (MEMORY_ONLY, "SHUTDOWN SAVE FORCE", 1),
        (&[], "SHUTDOWN NOSAVE", 1),
    ];
    for (flags, command, keys) in cases {
        let mut server = Server::with(flags);
        let mut client = server.client();
        client.script(
            "SHUTDOWN SAVE NOSAVE => ERR syntax error
             SHUTDOWN ABORT       => ERR No shutdown in progress.
             SET a 1              => OK",
        );
        client.send(command);
        assert!(server.wait().success());
        server.restart();
        assert_eq!(server.client().int("DBSIZE"), keys, "{flags:?} {command}");
    }
}

#[test]
fn keys_that_expired_in_a_dump_are_not_loaded() {
    let mut server = Server::with(MEMORY_ONLY);
    server
        .client()
        .pipeline(["SET a 1", "SET b 1 PX 50", "SAVE"]);
    eventually(|| server.client().int("EXISTS b") == 0);
    server.restart();
    server.client().check("DBSIZE", "1");
}

#[test]
fn an_endless_script_neither_holds_up_a_shutdown_nor_is_kept_in_part() {
    let mut server = Server::with(&["--busy-reply-threshold", "10"]);
    let (mut client, mut runner) = (server.client(), server.client());
    client.check("SET before 1", "OK");
    runner.send(r#"EVAL "redis.call('SET', 'half', 1) while true do end" 0"#);
    eventually(|| client.show("PING").contains("BUSY"));
    client.check("SHUTDOWN", "BUSY ...");
    server.stop();
    server.restart();
    server.client().check("KEYS *", "[before]");
}
