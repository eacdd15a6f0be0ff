//! Replication between Minium and the peers, in both directions.

use std::process::Command;

use fastrand::Rng;
use minium_testkit::{Program, Server, eventually};

use crate::harness::STRICT;

const PEERS: [Program; 2] = [Program::Redis, Program::Valkey];

/// Syncs a replica under load, cuts its link, and has the two swap roles.
fn exercise(primary: &Server, replica: &Server) {
    let (mut client, mut rng) = (primary.client(), Rng::with_seed(0));
    client.write_at_random(&mut rng, 500);
    std::thread::scope(|scope| {
        scope.spawn(|| (0..10).for_each(|_| client.write_at_random(&mut rng, 100)));
        replica.follow(primary);
    });
    client.write_at_random(&mut rng, 1000);
    client.check("WAIT 1 0", "1");
    client.check("CLIENT KILL TYPE replica", "1");
    client.write_at_random(&mut rng, 200);
    replica.assert_copy_of(primary);
    assert_eq!(client.info_int("sync_full"), 1);

    client.script("SET last 1\nWAIT 1 0 => 1\nFAILOVER => OK");
    let mut client = replica.client();
    client.await_info("role", "master");
    client.write_at_random(&mut rng, 500);
    primary.assert_copy_of(replica);
    assert_eq!(client.info_int("sync_full"), 0);
}

#[test]
fn minium_follows_a_peer_and_takes_over() {
    for (peer, diskless) in PEERS
        .into_iter()
        .flat_map(|peer| [(peer, "yes"), (peer, "no")])
    {
        let primary = Server::of(
            peer,
            &[STRICT, &["--repl-diskless-sync", diskless]].concat(),
        );
        exercise(&primary, &Server::start());
    }
}

#[test]
fn a_trim_that_a_peer_has_made_exact_keeps_no_limit() {
    for peer in PEERS {
        let primary = Server::of(peer, &["--stream-node-max-entries", "2"]);
        let replica = Server::start();
        replica.follow(&primary);
        let mut client = primary.client();
        client.pipeline(["XADD s 1-* a b"; 8]);
        client.script(
            "XADD s MAXLEN ~ 1 LIMIT 2 1-* a b => 1-8
             XTRIM s MINID ~ 2 LIMIT 4         => 4
             XADD s MAXLEN ~ 9 LIMIT 0 1-* a b => 1-9",
        );
        replica.assert_copy_of(&primary);
    }
}

#[test]
fn a_valkey_primary_may_send_what_a_client_may_not() {
    let (primary, replica) = (Server::of(Program::Valkey, &[]), Server::start());
    replica.follow(&primary);
    primary.client().script(
        "HSETEX hash EXAT 253402300799 FIELDS 4 a 1 b 2 c 3 d 4 => 1
         HEXPIREAT hash 253402300000 FIELDS 1 b                 => [1]
         HPERSIST hash anything 1 c                             => [1]
         HGETDEL hash anything 1 d                              => [4]",
    );
    replica.assert_copy_of(&primary);
}

#[test]
fn the_tokens_of_a_redis_primary_still_hold_after_a_promotion() {
    let (primary, replica) = (Server::of(Program::Redis, &[]), Server::start());
    replica.follow(&primary);
    let adds = ["XADD s IDMP p token * a b", "XADD s IDMPAUTO p * c d"];
    let ids = primary.client().pipeline(adds);
    assert_eq!(primary.client().pipeline(adds), ids);
    replica.assert_copy_of(&primary);

    let mut client = replica.client();
    client.check("REPLICAOF NO ONE", "OK");
    assert_eq!(client.pipeline(adds), ids);
}

#[test]
fn a_peer_follows_minium_and_takes_over() {
    for peer in PEERS {
        exercise(&Server::start(), &Server::of(peer, STRICT));
    }
}

#[test]
fn a_peer_is_refused_data_that_it_cannot_hold_until_that_is_gone() {
    for peer in PEERS {
        let (primary, replica) = (Server::start(), Server::of(peer, STRICT));
        let mut client = primary.client();
        client.script("SADDEX votes 1000 ada\nSET a 1");
        let command = format!("REPLICAOF 127.0.0.1 {}", primary.port());
        replica.client().script(format!("SET old 1\n{command}"));
        let reason = "cannot take set and sorted set member deadlines, which key \"votes\"";
        eventually(|| replica.log().contains(reason));
        replica.client().check("GET old", "1");

        client.check("SPERSIST votes MEMBERS 1 ada", "[1]");
        replica.assert_copy_of(&primary);
        let refusal = format!("ERR a {peer:?} replica is attached, and cannot take list leases");
        client.check("QUEUE.TAKE queue LEFT 1000", refusal);
    }
}

#[test]
fn redis_cli_takes_the_functions_without_the_keys() {
    let server = Server::start();
    let library = "#!lua name=one\nredis.register_function('one', function() return 1 end)";
    server.client().call_args(&["FUNCTION", "LOAD", library]);
    server.client().check("SET k v", "OK");

    let mut restored = Server::stopped(Program::Minium, &[]);
    let backup = Command::new(Program::Redis.companion("cli"))
        .args(["-p", &server.port().to_string(), "--functions-rdb"])
        .arg(restored.dir().join("dump.rdb"))
        .output()
        .unwrap();
    assert!(backup.status.success(), "{backup:?}");
    restored.restart();
    restored.client().script("FCALL one 0 => 1\nDBSIZE => 0");
}

#[test]
fn valkey_is_sent_no_number_that_only_redis_reads() {
    let (primary, replica) = (Server::start(), Server::of(Program::Valkey, STRICT));
    replica.follow(&primary);
    let mut client = primary.client();
    for command in [
        "ZADD z CH 1 a 0x10 b",
        "ZINCRBY z -0X1 a",
        "ZREMRANGEBYSCORE z 0 '( 1'",
        "ZRANGESTORE to z 0 0x1 BYSCORE",
        "ZUNIONSTORE to 2 z 0x1 WEIGHTS 1 0x2",
        "GEOADD g NX 1 0x1 a",
        "GEORADIUS g 1 1 0x1 km STORE to",
        "GEORADIUSBYMEMBER g a 0x1 km STORE to",
        "GEOSEARCHSTORE to g FROMMEMBER a BYRADIUS 0x1 km",
    ] {
        client.check(
            command,
            "ERR a Valkey replica is attached, ...hexadecimal...",
        );
    }
    client.script(
        "ZADD 0x1 CH 1 0x2 2 0x3                            => 2
         ZRANGESTORE to 0x1 (0x2 + BYLEX                    => 1
         ZUNIONSTORE to 1 0x1 WEIGHTS 2 AGGREGATE MAX       => 2
         GEOADD g 1 1 0x2                                   => 1
         GEOSEARCHSTORE near g FROMMEMBER 0x2 BYRADIUS 1 km => 1",
    );
    replica.assert_copy_of(&primary);
}

#[test]
fn redis_cli_takes_a_backup() {
    let server = Server::start();
    server
        .client()
        .script("RPUSH list a b\nHSETEX hash EX 1000 FIELDS 1 f v");
    for peer in PEERS {
        let mut restored = Server::stopped(Program::Minium, &[]);
        let backup = Command::new(peer.companion("cli"))
            .args(["-p", &server.port().to_string(), "--rdb"])
            .arg(restored.dir().join("dump.rdb"))
            .output()
            .unwrap();
        assert!(backup.status.success(), "{backup:?}");
        restored.restart();
        assert_eq!(restored.contents(), server.contents());
    }
}
