//! The thread that does what no command asks for.

use std::time::Duration;

use minium_keyspace::SHARD_COUNT;

use crate::Server;
use crate::executor::Executor;

const IDLE_REST: Duration = Duration::from_millis(100);
/// After a round that found work, so that a wave of deadlines is cleared in small steps.
const BUSY_REST: Duration = Duration::from_millis(10);

pub(crate) fn run(server: &Server) {
    let mut executor = Executor::new(server);
    let mut rest = IDLE_REST;
    while server.rest(rest) {
        rest = if expire(&mut executor) {
            BUSY_REST
        } else {
            IDLE_REST
        };
    }
}

/// Sweeps each shard once. True if any still has more that is due.
fn expire(executor: &mut Executor) -> bool {
    let keyspace = &executor.server.keyspace;
    executor.refresh();
    let mut unfinished = false;
    for shard in 0..SHARD_COUNT {
        if keyspace.is_due(shard) && executor.txn.try_begin(&[shard as u16]) {
            executor.txn.sweep(shard);
            executor.commit();
            unfinished |= keyspace.is_due(shard);
        }
    }
    unfinished
}
