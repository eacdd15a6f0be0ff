//! The log, snapshots only, and memory only; and changing between them.

use minium_testkit::Server;

use crate::{LOG_ONLY, MEMORY_ONLY, SNAPSHOTS_ONLY, assert_mentions, compact, files, fill};

#[test]
fn the_banner_and_info_say_what_a_crash_would_lose() {
    let cases = [
        (&[][..], "nothing"),
        (SNAPSHOTS_ONLY, "every write since the last snapshot"),
        (MEMORY_ONLY, "every write that was not saved"),
    ];
    for (flags, loss) in cases {
        let server = Server::with(flags);
        assert_mentions(&server.log(), &[&format!("loses {loss}")]);
        assert_mentions(&server.client().info("crash_would_lose"), &[loss]);
    }
}

#[test]
fn memory_only_touches_no_disk_unless_it_is_told_to_save() {
    let mut server = Server::with(MEMORY_ONLY);
    server.client().check("SET a 1", "OK");
    server.stop();
    assert!(files(&server).is_empty());

    server.restart();
    server.client().pipeline(["SET b 1", "SAVE", "SET c 1"]);
    server.restart();
    server.client().check("KEYS *", "[b]");
    assert!(files(&server).keys().eq(["dump.rdb"]));
}

#[test]
fn a_change_of_mode_between_runs_loses_nothing() {
    let mut server = Server::start();
    let modes = [
        SNAPSHOTS_ONLY,
        LOG_ONLY,
        SNAPSHOTS_ONLY,
        &[],
        LOG_ONLY,
        &[],
        SNAPSHOTS_ONLY,
    ];
    for (run, flags) in modes.into_iter().enumerate() {
        server.client().check("INCR runs", (run + 1).to_string());
        server.stop();

        let before = files(&server);
        server.set_flags(MEMORY_ONLY);
        server.restart();
        server.client().check("GET runs", (run + 1).to_string());
        server.stop();
        assert!(files(&server) == before);

        server.set_flags(flags);
        server.restart();
    }
    server.stop();
    assert!(files(&server).keys().eq(["dump.rdb"]));
}

#[test]
fn the_log_is_in_force_once_switching_it_on_is_acknowledged() {
    let mut server = Server::with(MEMORY_ONLY);
    let mut client = server.client();
    fill(&mut client, 10_000);
    client.script(
        "CONFIG SET appendonly yes => OK
         SET later 1               => OK",
    );
    server.restart();
    server.client().check("DBSIZE", "10001");
}

#[test]
fn a_log_that_is_still_starting_confirms_no_write() {
    let mut server = Server::with(MEMORY_ONLY);
    let mut client = server.client();
    fill(&mut client, 200_000);
    client.script("MULTI\nCONFIG SET appendonly yes\nEXEC => [OK]");
    while client.show("WAITAOF 1 0 0") != "[1, 0]" {}
    server.restart();
    let mut client = server.client();
    client.await_info("loading", 0);
    client.check("DBSIZE", "200000");
}

#[test]
fn switching_the_log_off_keeps_what_it_had() {
    for flags in [LOG_ONLY, &[]] {
        let mut server = Server::with(flags);
        server.client().script(
            "INCR n                    => 1
             CONFIG SET appendonly no  => OK
             INCR n                    => 2
             CONFIG SET appendonly yes => OK
             INCR n                    => 3
             CONFIG SET appendonly no  => OK",
        );
        assert_eq!(server.client().info_int("aof_enabled"), 0);
        server.restart();
        server.client().check("GET n", "3");
    }
}

#[test]
fn a_log_that_cannot_start_is_refused_and_stays_off() {
    let owner = Server::with(SNAPSHOTS_ONLY);
    let flags = [&["--dir", owner.dir().to_str().unwrap()], MEMORY_ONLY].concat();
    Server::with(&flags).client().script(
        "CONFIG SET appendonly yes => ERR CONFIG SET failed ...
         CONFIG GET appendonly     => [appendonly, no]
         SET a 1                   => OK",
    );
}

#[test]
fn bgrewriteaof_with_the_log_off_writes_the_data_once() {
    let mut server = Server::with(MEMORY_ONLY);
    let mut client = server.client();
    client.check("SET a 1", "OK");
    compact(&mut client);
    client.check("SET b 1", "OK");
    server.restart();
    server.client().check("KEYS *", "[a]");
}

#[test]
fn bad_persistence_settings_are_refused() {
    Server::start().client().script(
        r#"CONFIG SET save "10"           => ERR CONFIG SET failed ...
           CONFIG SET save "0 1"          => ERR CONFIG SET failed ...
           CONFIG SET appendfsync often   => ERR CONFIG SET failed ...
           CONFIG SET dbfilename other    => ERR CONFIG SET failed ...
           CONFIG SET appendfsync always  => OK
           SET a 1                        => OK
           WAITAOF 0 0 0                  => [1, 0]"#,
    );
}
