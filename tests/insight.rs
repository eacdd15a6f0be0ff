//! The slow log, MONITOR, statistics and client-side caching.

use minium_testkit::{Server, eventually, show};

#[test]
fn the_slow_log_keeps_the_latest_commands_abridged() {
    let server = Server::with(&["--slowlog-log-slower-than", "0", "--slowlog-max-len", "2"]);
    let mut client = server.client();
    client.pipeline([
        "GET old".into(),
        format!("SET k {}", "x".repeat(130)),
        "GET new".into(),
    ]);
    client.check(
        "SLOWLOG GET",
        "[[...[GET, new]...], [...[SET, k, xxx...(2 more bytes)]...]]",
    );
}

#[test]
fn a_monitor_sees_a_script_and_then_its_commands() {
    let server = Server::start();
    let (mut monitor, mut client) = (server.client(), server.client());
    monitor.check("MONITOR", "OK");
    client.script(
        r#"SELECT 2
                     EVAL "return redis.call('GET', ARGV[1])" 0 "a\r\n+b" => nil"#,
    );
    monitor.expect(r#"...[2 127.0.0.1:...] "SELECT" "2""#);
    monitor.expect(r#"... "EVAL" ..."#);
    monitor.expect(r#"...[2 lua] "GET" "a\r\n+b""#);
}

#[test]
fn pipelined_commands_and_their_errors_are_all_counted() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..300).map(|n| ["INCR n", "LPOP n", "GET"][n % 3]));
    assert!(client.info("cmdstat_incr").starts_with("calls=100,usec="));
    assert!(
        client
            .info("cmdstat_lpop")
            .ends_with("rejected_calls=0,failed_calls=100")
    );
    assert!(
        client
            .info("cmdstat_get")
            .ends_with("rejected_calls=100,failed_calls=0")
    );
    assert_eq!(client.info("errorstat_WRONGTYPE"), "count=100");
    client.check(
        "LATENCY HISTOGRAM incr",
        "[incr, [calls, 100, histogram_usec, [..., 100]]]",
    );
    client.check("CONFIG RESETSTAT", "OK");
    assert_eq!(client.try_info("cmdstat_incr"), None);
}

#[test]
fn a_cached_key_is_invalidated_once_per_read() {
    let server = Server::start();
    let (mut cache, mut writer) = (server.client().resp3(), server.client());
    cache.script("CLIENT TRACKING ON\nGET a\nGET b");
    writer.script("SET a 1\nSET a 2\nSET unread 1\nSET b 1\nFLUSHALL");
    cache.expect(">[invalidate, [a]]");
    cache.expect(">[invalidate, [b]]");
    cache.expect(">[invalidate, nil]");
}

#[test]
fn invalidations_come_before_the_reply_that_wakes_a_client() {
    let server = Server::with(&["--threads", "1"]);
    let (mut cache, mut writer) = (server.client().resp3(), server.client());
    cache.script("CLIENT TRACKING ON\nGET a");
    cache.send("BLPOP jobs 0");
    writer.await_info("blocked_clients", 1);
    writer.pipeline(["SET a 1", "LPUSH jobs read-a"]);
    cache.expect(">[invalidate, [a]]");
    cache.expect("[jobs, read-a]");
}

#[test]
fn opting_in_tracks_only_the_next_read() {
    let server = Server::start();
    let (mut cache, mut writer) = (server.client().resp3(), server.client());
    cache.script("CLIENT TRACKING ON OPTIN\nGET a\nCLIENT CACHING YES\nGET b\nGET c");
    writer.check("MSET a 1 c 1 b 1", "OK");
    cache.expect(">[invalidate, [b]]");
    cache.check("PING", "PONG");
}

#[test]
fn broadcasts_go_to_the_redirected_subscriber_and_skip_own_writes() {
    let server = Server::start();
    let [mut inbox, mut cache, mut writer] = [(); 3].map(|()| server.client());
    let id = inbox.int("CLIENT ID");
    inbox.call("SUBSCRIBE __redis__:invalidate");
    cache.script(format!(
        "CLIENT TRACKING ON BCAST PREFIX user: NOLOOP REDIRECT {id}\nSET user:0 x"
    ));
    writer.check("MSET user:1 x other x user:2 x", "OK");
    inbox.expect("[message, __redis__:invalidate, [user:1, user:2]]");
}

#[test]
fn large_requests_and_replies_are_logged_apart() {
    let server = Server::start();
    let mut client = server.client();
    client.script(format!(
        "CONFIG SET commandlog-request-larger-than 200 commandlog-reply-larger-than 200
         SET k {}
         GET k
         COMMANDLOG LEN large-request => 1
         COMMANDLOG GET 1 large-reply => [[0, ..., 308, [GET, k], ...]]
         COMMANDLOG RESET large-reply => OK
         COMMANDLOG LEN large-reply => 0",
        "x".repeat(300)
    ));
}

#[test]
fn a_blocked_command_is_counted_once_when_it_ends() {
    let server = Server::start();
    let (mut worker, mut admin) = (server.client(), server.client());
    admin.check("XGROUP CREATE s g $ MKSTREAM", "OK");
    worker.send("XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
    admin.await_info("total_blocking_keys_on_nokey", 1);
    assert_eq!(admin.try_info("cmdstat_xreadgroup"), None);

    admin.check("XADD s 1-1 f v", "1-1");
    worker.expect("[[s, [[1-1, [f, v]]]]]");
    assert!(admin.info("cmdstat_xreadgroup").starts_with("calls=1,"));
    assert_eq!(admin.info_int("total_blocking_keys_on_nokey"), 0);
}

#[test]
fn keys_with_expiring_members_are_counted() {
    let server = Server::start();
    let mut client = server.client();
    client.script("HSET h a 1 b 2\nHEXPIRE h 1000 FIELDS 1 a");
    for (command, count) in [
        ("COPY h copy", 2),
        ("RENAME copy moved", 2),
        ("HPERSIST h FIELDS 1 a", 1),
        ("HSET moved c 3", 1),
        ("SET moved text", 0),
    ] {
        client.script(command);
        let line = client.info("db0");
        assert!(
            line.ends_with(&format!("subexpiry={count}")),
            "{command}: {line}"
        );
    }
    client.script("HPEXPIRE h 1 FIELDS 1 a");
    client.await_info("db0", "keys=2,expires=0,avg_ttl=0,subexpiry=0");
}

#[test]
fn command_docs_give_the_arguments_that_clients_hint_at() {
    Server::start().client().script(
        "COMMAND DOCS del => [del, [..., arguments, [[name, key, type, key, flags, [multiple], display_text, key]]]]
         COMMAND DOCS linsert => [...oneof, arguments, [[...BEFORE], [...AFTER]]], [name, pivot, ...]
         COMMAND DOCS getex => [...oneof, flags, [optional], arguments, [[name, ex, type, block, ...token, PERSIST]]]]]]
         COMMAND DOCS => [acl, ...]",
    );
}

#[test]
fn replies_that_have_been_read_no_longer_count_as_a_clients_memory() {
    let server = Server::start();
    let (mut reader, mut admin) = (server.client(), server.client());
    let list = format!("CLIENT LIST ID {}", reader.int("CLIENT ID"));
    reader.script("SETRANGE k 500000 x\nGET k");
    eventually(|| admin.text(&list).contains(" omem=0 "));
}

#[test]
fn a_cache_hears_of_an_eviction_before_the_reply_that_caused_it() {
    // The background evictor could get there first, though hardly three times.
    assert!((0..3).any(|_| {
        let server = Server::with(&["--maxmemory-policy", "allkeys-lru"]);
        let mut cache = server.client().resp3();
        cache.script("CLIENT TRACKING ON\nSET k x\nGET k");
        let replies = cache.pipeline(["CONFIG SET maxmemory 1", "PING"]);
        show(&replies[1]) == ">[invalidate, [k]]"
    }));
}

#[test]
fn the_writes_of_a_woken_command_belong_to_its_own_client() {
    let server = Server::start();
    let (mut worker, mut producer) = (server.client().resp3(), server.client().resp3());
    worker.script("CLIENT TRACKING ON\nLLEN taken");
    worker.send("BLMOVE jobs taken LEFT LEFT 0");
    producer.script("CLIENT TRACKING ON NOLOOP\nLLEN taken");
    producer.await_info("blocked_clients", 1);
    producer.check("RPUSH jobs job", "1");
    producer.expect(">[invalidate, [taken]]");
    worker.expect("job");
    worker.expect(">[invalidate, [taken]]");
}

#[test]
fn an_error_is_counted_under_its_whole_first_word() {
    let server = Server::start();
    let mut client = server.client();
    for message in ["RATE-LIMIT hit", "a:b#c d", "错误 no", "lonely", " blank"] {
        client.call_args(&["EVAL", "return {err = ARGV[1]}", "0", message]);
    }
    for code in ["RATE-LIMIT", "a_b_c", "错误"] {
        assert_eq!(client.info(&format!("errorstat_{code}")), "count=1");
    }
    assert_eq!(client.info("errorstat_ERR"), "count=2");
}

#[test]
fn info_tells_the_memory_of_scripts_and_of_the_backlog() {
    let server = Server::start();
    let mut client = server.client();
    let library = "#!lua name=one\nredis.register_function('one', function() return 1 end)";
    client.call_args(&["FUNCTION", "LOAD", library]);
    client.call("SCRIPT LOAD return");
    let sources = library.len() + "return".len();
    assert_eq!(client.info_int("used_memory_scripts"), sources as i64);
    assert_eq!(client.info_int("mem_replication_backlog"), 0);

    let mut replica = server.client();
    replica.check("PSYNC ? -1", "FULLRESYNC ...");
    client.check(format!("SET k {}", "x".repeat(100_000)), "OK");
    eventually(|| client.info_int("mem_replication_backlog") >= 100_000);
}
