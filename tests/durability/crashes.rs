//! `kill -9`.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use minium_testkit::{Client, Server, Value, eventually};

use crate::{LOG_ONLY, assert_mentions, compact, files, fill};

const LIBRARY: &str = "#!lua name=lib\nredis.register_function('seven', function() return 7 end)";

#[test]
fn every_type_and_all_code_survive_in_the_log_and_in_its_snapshot() {
    let mut server = Server::start();
    let mut client = server.client();
    client.script(
        r#"SET text a EX 1000                         => OK
           RPUSH list a b c                           => 3
           HSET hash f v g w                          => 2
           HEXPIRE hash 1000 FIELDS 1 f               => [1]
           SADD set 1 2 3 4 5 6 7 8                   => 8
           ZADD zset 1 a 2 b                          => 2
           XGROUP CREATE stream g 0 MKSTREAM          => OK
           EVAL "return redis.call('INCR', 'n')" 0    => 1"#,
    );
    client.pipeline([
        "SPOP set 3",
        "XADD stream * f v",
        "XREADGROUP GROUP g c STREAMS stream >",
    ]);
    client.pipeline(["SELECT 5", "SET other b", "SELECT 0"]);
    client.call_args(&["FUNCTION", "LOAD", LIBRARY]);
    let sha = client.text("SCRIPT LOAD 'return 5'");

    let read = |client: &mut Client| {
        client.pipeline([
            "PEXPIRETIME text",
            "LRANGE list 0 -1",
            "HPEXPIRETIME hash FIELDS 2 f g",
            "SMEMBERS set",
            "ZRANGE zset 0 -1 WITHSCORES",
            "XRANGE stream - +",
            "XPENDING stream g",
            "GET n",
            "FCALL seven 0",
            &format!("EVALSHA {sha} 0"),
            "SELECT 5",
            "GET other",
        ])
    };
    let before = read(&mut client);
    assert!(!before.iter().any(|reply| matches!(reply, Value::Error(_))));
    server.restart();
    assert_eq!(read(&mut server.client()), before);
    compact(&mut server.client());
    server.restart();
    assert_eq!(read(&mut server.client()), before);
}

#[test]
fn replay_expires_nothing_that_was_alive_when_it_was_written_to() {
    let mut server = Server::start();
    let mut client = server.client();
    client.script(
        "MULTI               => OK
         SET kept 1 PX 20    => QUEUED
         INCR kept           => QUEUED
         PERSIST kept        => QUEUED
         SET gone 1 PX 20    => QUEUED
         INCR gone           => QUEUED
         EXEC                => [OK, 2, 1, OK, 2]",
    );
    server.kill();
    thread::sleep(Duration::from_millis(30));
    server.restart();
    assert_eq!(server.client().int("EXISTS gone"), 0);
    server.client().check("GET kept", "2");
}

/// Moves in step a counter and a list, until the server dies.
fn write_until_killed(mut client: Client, name: usize, acknowledged: &AtomicI64) {
    let block = format!("MULTI\r\nINCR count{name}\r\nRPUSH list{name} x\r\nEXEC\r\n");
    while std::io::Write::write_all(&mut client.stream(), block.as_bytes()).is_ok()
        && (0..4).all(|_| client.try_read().is_ok())
    {
        acknowledged.fetch_add(1, Relaxed);
    }
}

#[test]
fn no_acknowledged_write_is_lost_under_load_compaction_or_recovery() {
    let flags = |fsync| {
        let eager = [
            "--auto-aof-rewrite-min-size",
            "1",
            "--auto-aof-rewrite-percentage",
            "1",
        ];
        [&eager[..], &["--save", "1 1", "--appendfsync", fsync]].concat()
    };
    let mut server = Server::start();
    fill(&mut server.client(), 5000);
    let counts: [AtomicI64; 4] = Default::default();
    let total = || counts.iter().map(|count| count.load(Relaxed)).sum::<i64>();

    for fsync in ["everysec", "always", "no"].repeat(3) {
        thread::scope(|scope| {
            let goal = total() + fastrand::i64(50..400);
            for (name, count) in counts.iter().enumerate() {
                let client = server.client();
                scope.spawn(move || write_until_killed(client, name, count));
            }
            server
                .client()
                .send(["BGSAVE", "BGREWRITEAOF"][fastrand::usize(..2)]);
            eventually(|| total() >= goal);
            server.kill();
        });
        server.set_flags(&flags(fsync));
        server.spawn();
        thread::sleep(Duration::from_millis(fastrand::u64(..60)));
        server.restart();

        let mut client = server.client();
        assert!(client.int("DBSIZE") >= 5000);
        for (name, count) in counts.iter().enumerate() {
            let recovered = client.int(format!("LLEN list{name}"));
            assert_eq!(client.int(format!("INCRBY count{name} 0")), recovered);
            let unacknowledged = recovered - count.swap(recovered, Relaxed);
            assert!((0..=1).contains(&unacknowledged), "{unacknowledged}");
        }
    }
}

#[test]
fn the_log_compacts_itself() {
    let mut server = Server::with(&["--auto-aof-rewrite-min-size", "100kb"]);
    let mut client = server.client();
    let value = "x".repeat(50_000);
    for _ in 0..100 {
        client.check(format!("SET key {value}"), "OK");
    }
    eventually(|| files(&server).values().map(Vec::len).sum::<usize>() < 500_000);
    server.restart();
    server.client().check("STRLEN key", "50000");
}

#[test]
fn the_log_shrinks_with_the_data() {
    let server = Server::with(&["--threads", "1", "--auto-aof-rewrite-min-size", "1mb"]);
    let mut client = server.client();
    client.check("SETRANGE big 64000000 x", "64000001");
    compact(&mut client);
    assert!(client.info_int("aof_current_size") > 64_000_000);

    client.check("DEL big", "1");
    eventually(|| client.info_int("aof_current_size") < 1000);
}

#[test]
fn clients_get_loading_until_the_data_is_there() {
    let mut server = Server::with(LOG_ONLY);
    fill(&mut server.client(), 200_000);
    server.spawn();
    let mut client = None;
    eventually(|| {
        client = Client::connect(server.port()).ok();
        client.is_some()
    });
    let mut client = client.unwrap();
    eventually(|| match client.show("DBSIZE").as_str() {
        "200000" => true,
        other => {
            assert_mentions(other, &["LOADING"]);
            false
        }
    });
    assert_eq!(client.info_int("loading"), 0);
    assert_mentions(&server.log(), &["Loaded 200000 keys"]);
}

#[test]
fn the_replication_id_branches_at_every_start() {
    let mut server = Server::start();
    for end in [Server::stop, Server::kill] {
        let mut client = server.client();
        client.check("SET a 1", "OK");
        let (id, offset) = (
            client.info("master_replid"),
            client.info_int("master_repl_offset"),
        );
        end(&mut server);
        server.restart();

        let mut client = server.client();
        assert_ne!(client.info("master_replid"), id);
        assert_eq!(client.info("master_replid2"), id);
        assert_eq!(client.info_int("second_repl_offset"), offset + 1);
    }
}

#[test]
fn waitaof_waits_for_the_sync() {
    let server = Server::with(&["--appendfsync", "no"]);
    let mut client = server.client();
    client.script(
        "SET a 1                   => OK
         WAITAOF 0 0 0             => [0, 0]
         WAITAOF 1 0 0             => [1, 0]
         WAITAOF 1 1 10            => [1, 0]
         WAITAOF 2 0 0             => ERR value is out of range, value must between 0 and 1
         WAITAOF 0 -1 0            => ERR value is out of range, must be positive
         WAITAOF 0 0 -1            => ERR timeout is negative
         CONFIG SET appendonly no  => OK
         WAITAOF 0 0 0             => [0, 0]
         WAITAOF 1 0 0             => ERR WAITAOF cannot be used when numlocal is set ...",
    );
}
