//! The thread that does what no command asks for.

use std::time::{Duration, Instant};

use minium_keyspace::{Expiry, SHARD_COUNT};

use crate::Server;
use crate::executor::{Background, Executor, Host};
use crate::memory::Upkeep;

const ROUND: Duration = Duration::from_millis(100);
/// After a sweep that left work, so that a wave of deadlines is cleared in small steps.
const BUSY_REST: Duration = Duration::from_millis(10);

pub(crate) fn run(server: &Server) {
    let mut executor = Executor::new(server);
    let (mut rest, mut last_round) = (ROUND, Instant::now());
    let mut memory = Upkeep::new(server.keyspace.clock().now());
    while server.rest(rest) {
        server.pause();
        executor.refresh();
        server.migration_links.close_stale();
        rest = if expire(&mut executor) | memory.run(&mut executor) {
            BUSY_REST
        } else {
            ROUND
        };

        if last_round.elapsed() >= ROUND {
            last_round = Instant::now();
            crate::replication::maintain(&mut executor);
            server.sample_rates();
            drop_idle_clients(&executor);
            memory.limit_clients(&executor);
        }
    }
}

/// Sweeps each shard once. True if any still has more that is due.
pub(crate) fn expire(executor: &mut Executor) -> bool {
    let keyspace = &executor.server.keyspace;
    if executor.txn.policy.expiry != Expiry::Delete {
        return false;
    }
    let (mut unfinished, mut host) = (false, Background::new());
    for shard in 0..SHARD_COUNT {
        if keyspace.is_due(shard) {
            // Each sweep takes room in the log.
            executor.refresh();
            if !sweep(executor, shard, false) {
                sweep(executor, shard, true);
            }
            unfinished |= keyspace.is_due(shard);
            host.serve_others();
        }
    }
    unfinished
}

/// False if it met work that needs the token.
fn sweep(executor: &mut Executor, shard: usize, with_token: bool) -> bool {
    if !executor.try_begin(&[shard as u16], with_token) {
        return true;
    }
    let complete = executor.txn.sweep(shard);
    executor.commit();
    complete
}

fn drop_idle_clients(executor: &Executor) {
    let (server, timeout_seconds) = (executor.server, executor.settings.timeout.0);
    if timeout_seconds == 0 {
        return;
    }
    let cutoff = server.keyspace.clock().now() - timeout_seconds * 1000;
    for handle in server.clients.all() {
        let status = handle.status.lock().clone();
        if !status.may_be_silent && status.traffic.last_active.max(handle.connected_at) < cutoff {
            handle.kill(server);
        }
    }
}
