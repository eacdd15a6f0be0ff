//! What a replica copies, serves and refuses.

use fastrand::Rng;
use minium_testkit::{Certificates, Port, Program, Server, Signal, eventually, show};

use crate::{LOG_OFF, pair};

const LIBRARY: &str = "#!lua name=lib\nredis.register_function{function_name='seven', \
    callback=function() return 7 end, flags={'no-writes'}}";

#[test]
fn a_chain_ends_equal_under_load_with_the_log_on_or_off() {
    for (seed, flags) in (0..).zip([&[], LOG_OFF]) {
        let servers = [(); 3].map(|()| Server::with(flags));
        let [primary, middle, last] = &servers;
        let (mut client, mut rng) = (primary.client(), Rng::with_seed(seed));
        middle.client().check("SET forgotten 1", "OK");
        client.write_at_random(&mut rng, 500);
        std::thread::scope(|scope| {
            scope.spawn(|| (0..20).for_each(|_| client.write_at_random(&mut rng, 100)));
            middle.follow(primary);
            last.follow(middle);
        });
        middle.assert_copy_of(primary);
        last.assert_copy_of(primary);
    }
}

#[test]
fn both_sides_describe_the_link() {
    let (primary, replica) = pair(&[]);
    let (mut first, mut second) = (primary.client(), replica.client());
    let (own, theirs) = (primary.port(), replica.port());
    first.script(format!(
        "SET a 1                  => OK
         WAIT 1 0                 => 1
         WAITAOF 1 1 0            => [1, 1]
         ROLE                     => [master, ..., [[127.0.0.1, {theirs}, ...]]]
         CLIENT LIST TYPE replica => ...flags=S...
         CONFIG SET replicaof x   => ERR ...immutable config
         REPLICAOF host port      => ERR Invalid master port
         REPLICAOF \"a\\r\\n=\" 1 => ERR argument must be ...
         REPLCONF bogus 1         => ERR Unrecognized REPLCONF option: bogus"
    ));
    let line = first.info("slave0");
    assert!(line.starts_with(&format!("ip=127.0.0.1,port={theirs},state=online,")));
    second.script(format!(
        "ROLE                      => [slave, 127.0.0.1, {own}, connected, ...]
         HELLO 2                   => ...role, replica...
         CLIENT LIST TYPE master   => ...addr=127.0.0.1:{own} ...flags=M...
         CONFIG GET replicaof      => [replicaof, ...127.0.0.1 {own}...]
         REPLICAOF 127.0.0.1 {own} => ...OK Already connected to specified master..."
    ));
}

#[test]
fn a_replica_takes_no_write_by_any_way() {
    let (primary, replica) = (Server::start(), Server::start());
    let (mut client, mut blocked) = (replica.client(), replica.client());
    blocked.send("BLPOP list 0");
    client.await_info("blocked_clients", 1);
    client.script(format!(
        "MULTI
         REPLICAOF 127.0.0.1 {}
         SET a 1
         EXEC => [OK, READONLY ...]",
        primary.port()
    ));
    blocked.expect("UNBLOCKED force unblock from blocking operation...");
    replica.catch_up_with(&primary);
    client.script(
        r#"SET a 1                                    => READONLY ...
           EVAL "return redis.call('SET', 'a', 1)" 0  => READONLY ...
           EVAL "\x23!lua\nreturn 1" 0                => READONLY ...
           EVAL "return redis.call('GET', 'a')" 0     => nil
           WAIT 0 0                                   => ERR WAIT cannot be used with replica ...
           CONFIG SET replica-read-only no            => ERR ...not supported..."#,
    );
}

#[test]
fn a_replica_hides_what_has_expired_and_leaves_deleting_to_its_primary() {
    let (primary, replica) = pair(&[]);
    let (mut first, mut second) = (primary.client(), replica.client());
    first.script("HSET hash stays 1");
    first.pipeline([
        "MULTI",
        "SET brief 1 PX 50",
        "HSETEX hash PX 50 FIELDS 1 goes 1",
        "CLIENT PAUSE 600000 WRITE",
        "EXEC",
    ]);
    replica.catch_up_with(&primary);
    eventually(|| second.show("GET brief") == "nil");
    second.script("HGETALL hash => [stays, 1]\nDBSIZE => 2");
    first.check("CLIENT UNPAUSE", "OK");
    eventually(|| second.int("DBSIZE") == 1);
}

#[test]
fn readers_subscribers_and_eviction_follow_the_primary() {
    let (primary, replica) = pair(&[]);
    let (mut subscriber, mut reader) = (replica.client(), replica.client());
    subscriber.call("SUBSCRIBE news");
    reader.send("XREAD BLOCK 0 STREAMS stream 0");
    let mut client = primary.client();
    client.script("PUBLISH news rain\nXADD stream 1-1 f v");
    subscriber.expect("[message, news, rain]");
    reader.expect("[[stream, [[1-1, [f, v]]]]]");

    reader.check("CONFIG SET maxmemory 1 maxmemory-policy allkeys-lru", "OK");
    let limit = client.info_int("used_memory") + (1 << 20);
    client.script(format!(
        "CONFIG SET maxmemory {limit} maxmemory-policy allkeys-lru"
    ));
    crate::fill(&mut client, 4);
    assert!(client.info_int("evicted_keys") > 0);
    replica.catch_up_with(&primary);
    eventually(|| reader.sorted("KEYS *") == client.sorted("KEYS *"));
    assert_eq!(reader.info_int("evicted_keys"), 0);
}

#[test]
fn what_woken_clients_take_and_move_reaches_the_replica() {
    let (primary, replica) = pair(&[]);
    let mut client = primary.client();
    client.check("XGROUP CREATE stream g 0 MKSTREAM", "OK");
    let waits = [
        "BLMOVE first second LEFT RIGHT 0",
        "BRPOPLPUSH second third 0",
        "BZPOPMIN scores 0",
        "XREADGROUP GROUP g c BLOCK 0 STREAMS stream >",
    ];
    let _waiters = waits.map(|command| {
        let mut waiter = primary.client();
        waiter.send(command);
        waiter
    });
    client.await_info("blocked_clients", waits.len());
    client.script("RPUSH first a b\nZADD scores 1 a 2 b\nXADD stream 1-1 f v");
    replica.assert_copy_of(&primary);
    replica.client().script(
        "LRANGE third 0 -1  => [a]
         ZRANGE scores 0 -1 => [b]
         XPENDING stream g  => [1, ...]",
    );
}

#[test]
fn leases_member_deadlines_and_code_survive_a_promotion() {
    let (mut primary, replica) = (Server::start(), Server::start());
    let mut client = primary.client();
    let mut write = |name: &str| {
        client.script(format!(
            "RPUSH queue{name} job
             SADD set{name} a b
             SPEXPIREAT set{name} 9000000000000 MEMBERS 1 a"
        ));
        let taken = client.call(format!("QUEUE.TAKE queue{name} LEFT 600000"));
        show(&taken.as_slice().unwrap()[0].as_slice().unwrap()[0])
    };
    primary.client().call_args(&["FUNCTION", "LOAD", LIBRARY]);
    let sha = primary.client().text("SCRIPT LOAD 'return 8'");
    let copied = write("Copied");
    replica.follow(&primary);
    let streamed = write("Streamed");
    replica.catch_up_with(&primary);
    primary.kill();

    let mut client = replica.client();
    client.script(format!(
        "REPLICAOF NO ONE => OK\nFCALL seven 0 => 7\nEVALSHA {sha} 0 => 8"
    ));
    for (name, receipt) in [("Copied", copied), ("Streamed", streamed)] {
        client.script(format!(
            "SPEXPIRETIME set{name} MEMBERS 2 a b => [9000000000000, -1]
             LLEN queue{name}                     => 0
             QUEUE.ACK queue{name} {receipt}      => 1
             RPUSH queue{name} next               => 1
             QUEUE.TAKE queue{name} LEFT 600000
             QUEUE.ACK queue{name} {receipt}      => 0"
        ));
    }
}

#[test]
fn writes_and_reads_can_depend_on_the_link() {
    let (mut primary, replica) = pair(&[]);
    let (mut first, mut second) = (primary.client(), replica.client());
    first.script(
        "SET a 1                              => OK
         WAIT 1 0                             => 1
         CONFIG SET min-replicas-to-write 2   => OK
         SET a 2                              => NOREPLICAS Not enough good replicas to write.
         CONFIG SET min-replicas-to-write 1   => OK
         SET a 2                              => OK
         WAIT 1 0                             => 1",
    );
    replica.signal(Signal::STOP);
    first.script("WAIT 1 0 => 1\nSET a 3 => OK\nWAIT 1 20 => 0");
    first.check("CONFIG SET min-replicas-max-lag 1", "OK");
    eventually(|| first.show("SET a 3").starts_with("NOREPLICAS"));
    replica.signal(Signal::CONT);
    first.check("WAIT 1 0", "1");

    primary.kill();
    second.await_info("master_link_status", "down");
    second.script(
        "GET a                                  => 3
         CONFIG SET replica-serve-stale-data no => OK
         GET a                                  => MASTERDOWN ...",
    );
}

#[test]
fn the_link_logs_in_over_tls() {
    let (certificates, port) = (Certificates::generate(), Port::reserve());
    let port = port.number().to_string();
    let primary = Server::with(&[&certificates.flags()[..], &["--tls-port", &port]].concat());
    let mut client = primary.client();
    client.script(
        "SET a 1
         ACL SETUSER copier on >secret +psync +replconf +ping
         CONFIG SET requirepass other",
    );
    let flags = [
        "--tls-replication",
        "yes",
        "--replicaof",
        "127.0.0.1",
        &port,
    ];
    let credentials = ["--primaryuser", "copier", "--masterauth", "wrong"];
    let replica = Server::of(
        Program::Minium,
        &[&certificates.flags()[..], &flags, &credentials].concat(),
    );
    let mut own = replica.client();
    eventually(|| (own.try_info("master_link_error")).is_some_and(|it| it.contains("WRONGPASS")));
    own.check("CONFIG SET masterauth secret", "OK");
    own.await_info("master_link_status", "up");
    client.script("SET b 2\nWAIT 1 0 => 1");
    own.check("MGET a b", "[1, 2]");
}
