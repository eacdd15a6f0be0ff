//! Breaks, restarts and promotions, and which of them need a full sync.

use fastrand::Rng;
use minium_testkit::{Program, Server, Signal};

use crate::{LOG_OFF, fill, pair, syncs};

fn replica_flags<'a>(flags: &[&'a str], port: &'a str) -> Vec<&'a str> {
    [flags, &["--replicaof", "127.0.0.1", port]].concat()
}

#[test]
fn a_cut_link_resumes() {
    for flags in [&[], LOG_OFF] {
        let (primary, replica) = pair(flags);
        let (mut client, mut rng) = (primary.client(), Rng::with_seed(1));
        client.write_at_random(&mut rng, 100);
        client.check("CLIENT KILL TYPE replica", "1");
        client.write_at_random(&mut rng, 100);
        replica.assert_copy_of(&primary);

        replica.client().check("CLIENT KILL TYPE master", "1");
        client.await_info("sync_partial_ok", 2);
        client.write_at_random(&mut rng, 100);
        replica.assert_copy_of(&primary);
        assert_eq!(syncs(&primary), (1, 2));
    }
}

#[test]
fn either_side_resumes_after_a_crash() {
    let (mut primary, mut replica) = pair(&[]);
    let mut client = primary.client();
    replica.set_flags(&replica_flags(&[], &primary.port().to_string()));
    client.script("SELECT 2\nRPUSH list a\nWAIT 1 0 => 1");
    replica.kill();
    // No SELECT comes before this, so the replica has to remember the database.
    client.check("RPUSH list b", "2");
    replica.restart();
    replica.assert_copy_of(&primary);
    assert_eq!(syncs(&primary), (1, 1));

    replica.kill();
    client.check("RPUSH list c", "3");
    primary.restart();
    primary.restart();
    primary.client().check("SET later 1", "OK");
    replica.restart();
    replica.assert_copy_of(&primary);
    assert_eq!(syncs(&primary), (0, 1));
}

#[test]
fn with_the_log_off_either_side_resumes_from_its_dump() {
    let (mut primary, mut replica) = pair(LOG_OFF);
    replica.set_flags(&replica_flags(LOG_OFF, &primary.port().to_string()));
    primary
        .client()
        .script("SELECT 1\nRPUSH list a\nWAIT 1 0 => 1");
    replica.stop();
    primary.client().script("SELECT 1\nRPUSH list b");
    replica.restart();
    replica.assert_copy_of(&primary);
    assert_eq!(syncs(&primary), (1, 1));

    primary.stop();
    primary.restart();
    primary.client().check("SET later 1", "OK");
    replica.assert_copy_of(&primary);
    assert_eq!(syncs(&primary), (0, 1));
}

#[test]
fn a_replica_keeps_what_it_copied_and_branches_if_it_starts_as_a_primary() {
    let (primary, mut replica) = (Server::start(), Server::start());
    replica.client().script("SET old 1\nSAVE");
    primary.client().check("SET copied 1", "OK");
    replica.follow(&primary);
    primary.client().script("SET streamed 1\nWAIT 1 0 => 1");
    replica.stop();
    replica.restart();
    assert_eq!(replica.contents(), primary.contents());

    replica.client().check("SET a 1", "OK");
    primary.client().script("SET b 2\nSET c 3");
    replica.follow(&primary);
    replica.assert_copy_of(&primary);
    assert_eq!(syncs(&primary), (2, 0));
}

#[test]
fn a_copy_of_a_stopped_folder_does_not_pass_for_the_original() {
    let (mut original, replica) = pair(&[]);
    original.client().script("SET a 1\nWAIT 1 0 => 1");
    original.stop();
    let mut copy = Server::stopped(Program::Minium, &[]);
    copy.copy_files_of(&original);
    original.restart();
    original.client().check("SET b 1", "OK");
    replica.catch_up_with(&original);
    assert_eq!(syncs(&original), (0, 1));

    // Both streams are equally long, so only their ids tell them apart.
    copy.restart();
    copy.client().check("SET c 1", "OK");
    replica.follow(&copy);
    replica.assert_copy_of(&copy);
}

#[test]
fn after_a_promotion_the_others_resume_from_the_new_primary() {
    // A ping that only some had got would set their streams apart.
    let (mut old, promoted) = pair(&["--repl-ping-replica-period", "3600"]);
    let other = Server::start();
    other.follow(&old);
    old.client().script("SELECT 1\nRPUSH list a");
    promoted.catch_up_with(&old);
    other.catch_up_with(&old);
    old.kill();
    promoted.client().script("REPLICAOF NO ONE\nRPUSH list b");
    other.follow(&promoted);
    old.restart();
    old.follow(&promoted);
    other.assert_copy_of(&promoted);
    old.assert_copy_of(&promoted);
    assert_eq!(syncs(&promoted).0, 0);
}

#[test]
fn switching_the_log_on_either_side_needs_no_full_sync() {
    let (primary, replica) = pair(&[]);
    let (mut client, mut rng) = (primary.client(), Rng::with_seed(2));
    for (server, value) in [
        (&primary, "no"),
        (&replica, "no"),
        (&primary, "yes"),
        (&replica, "yes"),
    ] {
        server
            .client()
            .script(format!("CONFIG SET appendonly {value}"));
        client.write_at_random(&mut rng, 100);
        replica.assert_copy_of(&primary);
    }
    assert_eq!(syncs(&primary).0, 1);
}

#[test]
fn a_slow_replica_is_fed_from_the_log_through_a_compaction() {
    let (primary, replica) = pair(&["--repl-backlog-size", "1kb"]);
    let mut client = primary.client();
    client.script("SET a 1\nWAIT 1 0 => 1");
    replica.signal(Signal::STOP);
    fill(&mut client, 32);
    client.script("FLUSHALL\nSET a 2\nBGREWRITEAOF");
    client.await_info("aof_rewrite_in_progress", 0);
    replica.signal(Signal::CONT);
    replica.assert_copy_of(&primary);
    assert_eq!(syncs(&primary), (1, 0));
}

#[test]
fn a_replica_that_lags_too_far_is_dropped_and_copies_everything() {
    let limits = ["--repl-spool-size", "1mb", "--repl-backlog-size", "1kb"];
    let memory = ["--client-output-buffer-limit", "replica 1mb 0 0"];
    for flags in [&[], LOG_OFF] {
        let (primary, replica) = pair(&[flags, &limits, &memory].concat());
        let mut client = primary.client();
        client.script("SET a 1\nWAIT 1 0 => 1");
        replica.signal(Signal::STOP);
        while client.info_int("connected_slaves") == 1 {
            fill(&mut client, 1);
        }
        fill(&mut client, 1);
        client.script("FLUSHALL\nSET a 2");
        replica.signal(Signal::CONT);
        replica.assert_copy_of(&primary);
        assert_eq!(syncs(&primary), (2, 0));
    }
}
