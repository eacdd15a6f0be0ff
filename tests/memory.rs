//! `maxmemory`, eviction, defragmentation and the reports on memory.

use std::ops::Range;

use minium_testkit::{Client, Server, Value, eventually};

const MEGABYTE: i64 = 1 << 20;
const OOM: &str = "OOM command not allowed when used memory > 'maxmemory'.";

/// Runs a command for each number, in pipelines. None may fail.
fn for_each(client: &mut Client, numbers: Range<usize>, command: impl Fn(usize) -> String) {
    for start in numbers.clone().step_by(500) {
        let replies = client.pipeline((start..numbers.end.min(start + 500)).map(&command));
        let error = replies
            .iter()
            .find(|reply| matches!(reply, Value::Error(_)));
        assert_eq!(error, None);
    }
}

/// Sets `prefix:0` and so on to 1,000 bytes.
fn fill(client: &mut Client, prefix: &str, count: usize, options: &str) {
    let value = "x".repeat(1000);
    for_each(client, 0..count, |n| {
        format!("SET {prefix}:{n} {value} {options}")
    });
}

fn survivors(client: &mut Client, prefix: &str) -> usize {
    client.sorted(format!("KEYS {prefix}:*")).len()
}

/// Sets the limit to this much above what is in use, and returns it.
fn allow(client: &mut Client, bytes: i64) -> i64 {
    let limit = client.info_int("used_memory") + bytes;
    client.check(format!("CONFIG SET maxmemory {limit}"), "OK");
    limit
}

#[test]
fn every_policy_keeps_to_the_limit() {
    let server = Server::start();
    let mut client = server.client();
    let limit = allow(&mut client, MEGABYTE);
    for keys in ["allkeys", "volatile"] {
        for ranking in ["lru", "lfu", "lrm", "random"] {
            client.script(format!(
                "FLUSHALL\nCONFIG RESETSTAT\nCONFIG SET maxmemory-policy {keys}-{ranking}"
            ));
            fill(&mut client, "lasting", 100, "");
            fill(&mut client, "expiring", 2000, "EX 1000");
            assert!(client.info_int("used_memory") < limit + MEGABYTE / 8);

            client.script("CONFIG SET maxmemory 0");
            let kept = client.int("DBSIZE");
            assert!((400..1100).contains(&kept), "{keys}-{ranking}: {kept}");
            assert_eq!(client.info_int("evicted_keys"), 2100 - kept);
            assert!(keys == "allkeys" || survivors(&mut client, "lasting") == 100);
            client.script(format!("CONFIG SET maxmemory {limit}"));
        }
    }
}

#[test]
fn the_keys_that_would_be_missed_least_go_first() {
    let payload = |client: &mut Client| {
        fill(client, "model", 1, "");
        let Value::Bulk(payload) = client.call("DUMP model:0") else {
            panic!("no payload");
        };
        payload
            .iter()
            .map(|byte| format!("\\x{byte:02x}"))
            .collect::<String>()
    };
    for (policy, cold, hot) in [
        ("allkeys-lru", "0 $ IDLETIME 100000", "0 $ IDLETIME 100"),
        ("allkeys-lfu", "0 $ FREQ 3", "0 $ FREQ 100"),
        ("volatile-ttl", "1000000 $", "9000000 $"),
    ] {
        let server = Server::with(&["--maxmemory-policy", policy]);
        let mut client = server.client();
        let payload = format!("\"{}\"", payload(&mut client));
        for (prefix, rest) in [("cold", cold), ("hot", hot)] {
            let rest = rest.replace('$', &payload);
            for_each(&mut client, 0..1000, |n| {
                format!("RESTORE {prefix}:{n} {rest}")
            });
        }
        allow(&mut client, -MEGABYTE / 2);
        eventually(|| survivors(&mut client, "cold") < 650);
        assert!(survivors(&mut client, "hot") > 950, "{policy}");
    }
}

#[test]
fn with_nothing_to_evict_only_commands_that_take_memory_are_refused() {
    for policy in ["noeviction", "volatile-lru"] {
        let server = Server::with(&["--maxmemory-policy", policy]);
        let mut client = server.client();
        fill(&mut client, "k", 1000, "");
        allow(&mut client, -MEGABYTE / 2);
        client.script(format!(
            "SET a 1 => {OOM}
             STRLEN k:1 => 1000
             DEL k:1 => 1
             MULTI
             GET a => QUEUED
             SET a 1 => {OOM}
             EXEC => EXECABORT...
             FLUSHALL
             SET a 1 => OK"
        ));
    }
}

#[test]
fn a_transaction_queued_below_the_limit_is_refused_whole_above_it() {
    let server = Server::start();
    let (mut client, mut operator) = (server.client(), server.client());
    client.script("SET a 1\nMULTI\nDEL a\nSET b 1");
    operator.script("CONFIG SET maxmemory 1");
    client.script(
        "EXEC => EXECABORT Transaction discarded because of: OOM...
         MGET a b => [1, nil]",
    );
}

#[test]
fn a_script_is_refused_before_its_first_write_or_not_at_all() {
    let server = Server::start();
    server.client().script(
        r##"SET a 1
            CONFIG SET maxmemory 1
            EVAL "return redis.call('GET', 'a')" 0 => 1
            EVAL "return redis.call('SET', 'b', 1)" 0 => OOM...
            EVAL "redis.call('DEL', 'a') return redis.call('SET', 'b', 1)" 0 => OK
            EVAL "#!lua\nreturn 1" 0 => OOM...
            EVAL "#!lua flags=no-writes\nreturn 1" 0 => 1
            EVAL "#!lua flags=allow-oom\nreturn redis.call('SET', 'c', 1)" 0 => OK"##,
    );
}

#[test]
fn an_eviction_is_announced_and_survives_a_crash() {
    let flags = ["--appendonly", "yes", "--notify-keyspace-events", "Ee"];
    let mut server = Server::with(&flags);
    let (mut client, mut listener) = (server.client(), server.client());
    let mut cache = server.client().resp3();
    listener.script("SUBSCRIBE __keyevent@3__:evicted");
    client.script("SELECT 3\nSET lasting 1\nSET doomed 1 EX 1000");
    cache.script("CLIENT TRACKING ON NOLOOP\nGET doomed");
    cache.send("CONFIG SET maxmemory-policy volatile-lru maxmemory 1");

    listener.expect("[message, __keyevent@3__:evicted, doomed]");
    cache.expect("OK");
    cache.expect(">[invalidate, [doomed]]");
    server.kill();
    server.restart();
    server.client().script("SELECT 3\nKEYS * => [lasting]");
}

#[test]
fn no_key_is_evicted_for_a_clients_buffers() {
    let server = Server::with(&["--maxmemory-policy", "allkeys-lru"]);
    let (mut client, mut sender, mut reader) = (server.client(), server.client(), server.client());
    fill(&mut client, "k", 100, "");
    client.script("SETRANGE big 4000000 x");
    allow(&mut client, MEGABYTE);

    sender.send_raw(format!(
        "*2\r\n$4\r\nECHO\r\n$9000000\r\n{}",
        "x".repeat(8_000_000)
    ));
    reader.send("MGET big big big big big");
    eventually(|| client.info_int("mem_buffers") > 20 * MEGABYTE);
    client.script("SET a 1");
    assert_eq!(client.info_int("evicted_keys"), 0);
}

#[test]
fn the_client_that_holds_most_is_dropped_unless_it_is_spared() {
    let server = Server::with(&["--maxmemory-clients", "3mb"]);
    let mut client = server.client();
    let hoard = |setup: &str, bytes: usize| {
        let mut hoarder = server.client();
        hoarder.script(setup);
        hoarder.send_raw(format!(
            "*2\r\n$4\r\nECHO\r\n$9000000\r\n{}",
            "x".repeat(bytes)
        ));
        hoarder
    };
    let _spared = hoard("CLIENT SETNAME spared\nCLIENT NO-EVICT ON", 4_000_000);
    let _small = hoard("CLIENT SETNAME small", 900_000);
    let mut large = hoard("", 2_600_000);

    assert!(large.is_closed());
    client.await_info("evicted_clients", 1);
    let list = client.text("CLIENT LIST");
    assert!(list.contains("name=spared") && list.contains("name=small"));
}

#[test]
fn a_key_reports_its_idle_time_or_its_frequency() {
    let server = Server::with(&["--lfu-log-factor", "0", "--lfu-decay-time", "0"]);
    let mut client = server.client();
    client.script("SET a 1");
    let Value::Bulk(payload) = client.call("DUMP a") else {
        panic!("no payload");
    };
    let month = 30 * 86_400;
    let seconds = month.to_string();
    client.call_args(&[
        b"RESTORE",
        &b"old"[..],
        b"0",
        &payload,
        b"IDLETIME",
        seconds.as_bytes(),
    ]);
    assert!((month..month + 600).contains(&client.int("OBJECT IDLETIME old")));
    client.script("GET old");
    assert!(client.int("OBJECT IDLETIME old") < 60);

    client.script(
        "OBJECT FREQ a => ERR An LFU maxmemory policy is not selected...
         CONFIG SET maxmemory-policy allkeys-lfu
         OBJECT IDLETIME a => ERR An LFU maxmemory policy is selected...
         SET b 1
         OBJECT FREQ b => 5
         GET b
         SET b 2
         OBJECT FREQ b => 7
         OBJECT FREQ missing => nil",
    );
}

#[test]
fn the_reports_follow_the_data() {
    let server = Server::start();
    let mut client = server.client();
    let before = client.info_int("used_memory");
    fill(&mut client, "k", 2000, "");
    for_each(&mut client, 0..100, |_| {
        format!("APPEND grown {}", "x".repeat(10_000))
    });
    let growth = client.info_int("used_memory") - before;
    assert!((3_000_000..4_500_000).contains(&growth), "{growth}");
    client.script(
        "MEMORY STATS => [peak.allocated, ...keys.count, 2001, ...db.0, [...]...]
         MEMORY DOCTOR => No memory problem was found.
         MEMORY MALLOC-STATS => ...jemalloc...
         MEMORY PURGE => OK
         FLUSHALL SYNC",
    );
    assert!(client.info_int("used_memory") - before < MEGABYTE / 2);
    assert!(client.info_int("used_memory_peak") >= before + growth);
}

#[test]
fn memory_goes_back_to_the_system_after_scattered_deletions() {
    let server = Server::with(&["--appendonly", "no", "--activedefrag", "no"]);
    let mut client = server.client();
    let value = |n: usize| format!("{n:0400}");
    for_each(&mut client, 0..30_000, |n| format!("SET {n} {}", value(n)));
    for_each(&mut client, 0..30_000, |n| {
        format!("HSET h {n} {}", value(n))
    });
    for command in ["DEL", "HDEL h"] {
        for_each(&mut client, 0..3000, |n| {
            let doomed = (1..10).map(|offset| (n * 10 + offset).to_string());
            format!("{command} {}", doomed.collect::<Vec<_>>().join(" "))
        });
    }
    let resident = client.info_int("allocator_resident");
    assert!(client.info_int("allocator_frag_bytes") > 12 * MEGABYTE);

    client.script("CONFIG SET activedefrag yes");
    eventually(|| client.info_int("allocator_frag_bytes") < 5 * MEGABYTE);
    eventually(|| client.info_int("allocator_resident") < resident - 10 * MEGABYTE);
    for command in ["GET", "HGET h"] {
        let kept = client.pipeline((0..3000).map(|n| format!("{command} {}", n * 10)));
        assert!(
            kept.into_iter()
                .eq((0..3000).map(|n| Value::Bulk(value(n * 10).into())))
        );
    }
}
