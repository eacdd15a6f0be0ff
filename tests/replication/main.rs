//! Minium as the replica of Minium. The pairings with the peers are in `tests/peers`.

mod failover;
mod faults;
mod resuming;
mod roles;

use minium_testkit::{Client, Server};

const LOG_OFF: &[&str] = &["--appendonly", "no"];

/// A primary and a replica that is in step with it.
fn pair(flags: &[&str]) -> (Server, Server) {
    let (primary, replica) = (Server::with(flags), Server::with(flags));
    replica.follow(&primary);
    (primary, replica)
}

/// The full syncs that a server has served, and the partial ones.
fn syncs(server: &Server) -> (i64, i64) {
    let mut client = server.client();
    (
        client.info_int("sync_full"),
        client.info_int("sync_partial_ok"),
    )
}

/// Writes about this many megabytes.
fn fill(client: &mut Client, megabytes: usize) {
    let value = "x".repeat(1 << 18);
    for index in 0..4 * megabytes {
        client.call_args(&["SET", &format!("large{index}"), &value]);
    }
}
