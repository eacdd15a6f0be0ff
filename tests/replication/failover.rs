//! `FAILOVER`, and a shutdown that waits for replicas.

use minium_testkit::{Server, Signal, Value, eventually};

use crate::{pair, syncs};

#[test]
fn a_failover_swaps_roles_and_loses_no_write() {
    let (old, new) = pair(&[]);
    let mut client = old.client();
    client.script("SET count 0\nWAIT 1 0 => 1");
    client.check(format!("FAILOVER TO 127.0.0.1 {}", new.port()), "OK");
    let mut count = 0;
    while let Value::Int(next) = client.call("INCR count") {
        count = next;
    }
    assert_eq!(client.info("master_failover_state"), "no-failover");
    new.client().check("INCR count", (count + 1).to_string());
    old.assert_copy_of(&new);
    assert_eq!(syncs(&new), (0, 1));
}

#[test]
fn a_failover_that_cannot_finish_leaves_the_primary_as_it_was() {
    let (primary, replica) = (Server::start(), Server::start());
    let mut client = primary.client();
    client.check("FAILOVER", "ERR FAILOVER requires connected replicas.");
    replica.follow(&primary);
    client.script(
        "SET a 1
         WAIT 1 0                 => 1
         FAILOVER ABORT           => ERR No failover in progress.
         FAILOVER FORCE           => ERR FAILOVER with force option requires ...
         FAILOVER TO 127.0.0.1 1  => ERR FAILOVER target HOST and PORT is not a replica.
         FAILOVER TIMEOUT 0       => ERR FAILOVER timeout must be greater than 0",
    );

    replica.signal(Signal::STOP);
    client.script(
        "SET a 2
         FAILOVER TIMEOUT 20 => OK
         SET a 3             => OK
         FAILOVER            => OK
         CLIENT UNPAUSE      => OK
         REPLICAOF NO ONE    => ERR REPLICAOF not allowed while failing over.",
    );
    let mut writer = primary.client();
    writer.send("SET a 4");
    client.await_info("blocked_clients", 1);
    client.check("FAILOVER ABORT", "OK");
    writer.expect("OK");
    replica.signal(Signal::CONT);

    replica.client().check("ACL SETUSER default -psync", "OK");
    client.script("FAILOVER => OK\nSET a 5 => OK\nROLE => [master, ...]");
    replica.assert_copy_of(&primary);
}

#[test]
fn a_shutdown_waits_for_its_replicas() {
    let (mut primary, replica) = pair(&["--shutdown-timeout", "600"]);
    let mut client = primary.client();
    client.script("SET a 1\nWAIT 1 0 => 1");
    replica.signal(Signal::STOP);
    client.check("SET a 2", "OK");
    primary.signal(Signal::TERM);
    eventually(|| client.info("paused_actions") == "write");
    replica.signal(Signal::CONT);
    assert!(primary.wait().success());
    replica.client().check("GET a", "2");
}

#[test]
fn a_shutdown_can_be_called_off_while_it_waits() {
    let (primary, replica) = pair(&["--shutdown-timeout", "600"]);
    let (mut client, mut stopper) = (primary.client(), primary.client());
    client.script("SET a 1\nWAIT 1 0 => 1");
    replica.signal(Signal::STOP);
    client.check("SET a 2", "OK");
    stopper.send("SHUTDOWN");
    client.await_info("paused_actions", "write");
    client.check("SHUTDOWN ABORT", "OK");
    stopper.expect("ERR Errors trying to SHUTDOWN. Check logs.");
    replica.signal(Signal::CONT);
    client.script(
        "SET a 3        => OK
         WAIT 1 0       => 1
         SHUTDOWN ABORT => ERR No shutdown in progress.",
    );
}
