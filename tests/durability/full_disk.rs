//! Running out of room, brought about by a limit on the size of the server's files.

use std::time::Duration;

use minium_testkit::{Server, eventually};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::{SNAPSHOTS_ONLY, assert_mentions, fill};

/// Gives the server a chance to do the wrong thing. No outcome depends on it being enough.
const PAUSE: Duration = Duration::from_millis(100);
/// More than the log reserves at start-up, since a real disk would not take that back.
const DISK_BYTES: u64 = 3 << 20;

fn limit_files(server: &Server, bytes: Option<u64>) {
    let limit = Rlimit {
        current: bytes,
        maximum: None,
    };
    prlimit(Pid::from_raw(server.pid() as i32), Resource::Fsize, limit).unwrap();
}

#[test]
fn writes_are_refused_before_they_apply_and_resume_by_themselves() {
    let mut server = Server::with(&["--auto-aof-rewrite-percentage", "0"]);
    limit_files(&server, Some(DISK_BYTES));
    let mut client = server.client();
    let push = format!("RPUSH list {}", "x".repeat(10_000));
    let accepted = (1..)
        .take_while(|length| client.show(&push) == length.to_string())
        .count();
    assert!(accepted > 10);

    client.script(format!(
        "{push}      => MISCONF Errors writing to the AOF file: ...
         LLEN list   => {accepted}
         LTRIM list 1 -1 => OK"
    ));
    assert_eq!(client.info("aof_last_write_status"), "err");

    limit_files(&server, None);
    eventually(|| client.show(&push) == accepted.to_string());
    server.restart();
    server.client().check("LLEN list", accepted.to_string());
}

#[test]
fn a_replica_waits_for_room_and_then_resumes() {
    let primary = Server::start();
    let replica = Server::with(&["--auto-aof-rewrite-percentage", "0"]);
    replica.follow(&primary);
    limit_files(&replica, Some(DISK_BYTES));
    let (mut client, mut own) = (primary.client(), replica.client());
    for _ in 0..2 * DISK_BYTES / 10_000 {
        client.call_args(&["RPUSH", "list", &"x".repeat(10_000)]);
    }
    eventually(|| (own.try_info("master_link_error")).is_some_and(|it| it.contains("no writes")));
    assert!(own.int("LLEN list") < client.int("LLEN list"));

    limit_files(&replica, None);
    replica.assert_copy_of(&primary);
    assert_eq!(client.info_int("sync_full"), 1);
}

#[test]
fn keys_that_expire_on_a_full_disk_do_not_stop_reads() {
    let server = Server::with(&["--auto-aof-rewrite-percentage", "0"]);
    limit_files(&server, Some(DISK_BYTES));
    let mut client = server.client();
    let key = |number: usize| format!("{number:01000}");
    client.check("SET lasting 1", "OK");

    // The keys fit in the log, but not together with their deletes.
    client.send("MULTI");
    for number in 0..2000 {
        client.send(format!("SET {} 1 PX 1", key(number)));
    }
    client.send("EXEC");
    (0..2002).for_each(|_| drop(client.read()));
    std::thread::sleep(PAUSE);
    for number in 0..2000 {
        assert_eq!(client.int(format!("EXISTS {}", key(number))), 0);
    }
    client.check("GET lasting", "1");

    limit_files(&server, None);
    eventually(|| client.int("DBSIZE") == 1);
}

#[test]
fn compaction_makes_room_when_the_log_has_used_it_up() {
    let server = Server::start();
    limit_files(&server, Some(DISK_BYTES));
    let mut client = server.client();
    let set = format!("SET key {}", "x".repeat(50_000));
    for _ in 0..120 {
        eventually(|| client.show(&set) == "OK");
    }
}

#[test]
fn a_write_that_cannot_be_logged_is_shown_to_nobody_until_it_is() {
    let mut server = Server::start();
    let (mut writer, mut reader) = (server.client(), server.client());
    writer.check("SET key old", "OK");
    limit_files(&server, Some(0));
    writer.send("SET key new");
    std::thread::sleep(PAUSE);
    reader.send("GET key");
    std::thread::sleep(PAUSE);

    // Whatever has arrived by now must be what a restart brings back.
    server.restart();
    assert!(writer.try_read().is_err());
    if let Ok(seen) = reader.try_read() {
        assert_eq!(seen, server.client().call("GET key"));
    }

    let mut writer = server.client();
    writer.check("SET key old", "OK");
    limit_files(&server, Some(0));
    writer.send("SET key new");
    std::thread::sleep(PAUSE);
    limit_files(&server, None);
    writer.expect("OK");
    server.restart();
    server.client().check("GET key", "new");
}

#[test]
fn without_a_log_a_failed_save_refuses_writes_and_the_shutdown() {
    let mut server = Server::with(SNAPSHOTS_ONLY);
    let mut client = server.client();
    fill(&mut client, 5000);
    limit_files(&server, Some(10_000));
    client.script(
        "SAVE      => ERR cannot save: ...
         SET a 1   => MISCONF ...
         GET key:1 => value:1
         SHUTDOWN  => ERR Errors trying to SHUTDOWN. Check logs.",
    );
    assert_eq!(client.info("rdb_last_bgsave_status"), "err");
    assert_mentions(&server.log(), &["Cannot save a dump"]);

    limit_files(&server, None);
    eventually(|| client.show("SET a 1") == "OK");
    server.restart();
    assert!(server.client().int("DBSIZE") >= 5000);
}
