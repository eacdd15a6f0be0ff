//! Replication, in Redis's protocol.
//!
//! The stream is what the log holds, and an offset is a position in the log. With the log off,
//! the [`Backlog`] alone holds it. A replica appends its primary's stream to its own, verbatim.
//!
//! A server's role, its history and its stream change only under the token and all shards. So
//! whoever appends to the stream holds the token or a shard.

mod backlog;
mod failover;
mod info;
mod primary;
mod replica;
mod role;
mod settings;
mod wait;

use minium_commands::prelude::*;
use minium_log::Priority;
use parking_lot::Mutex;

pub(crate) use self::backlog::Backlog;
use self::failover::Failover;
pub(crate) use self::info::{report, report_stats};
use self::primary::Replicas;
pub(crate) use self::primary::{Contents, Feed, Introduction, Replica, Software, Transfer};
use self::replica::Upstream;
pub(crate) use self::replica::{Failure, follow};
#[cfg(test)]
pub(crate) use self::replica::{Link, conclude};
pub(crate) use self::settings::check_tls;
pub use self::settings::{Host, PrimaryAddress};
use self::wait::Waits;
pub(crate) use self::wait::answer_waits;
use crate::executor::{Call, Executor};

/// Held by those who append to the stream, but touch no key.
pub(crate) const ANY_SHARD: &[u16] = &[0];

#[derive(Default)]
pub(crate) struct Replication {
    pub(crate) replicas: Replicas,
    pub(crate) upstream: Upstream,
    waits: Mutex<Waits>,
    failover: Mutex<Option<Failover>>,
}

/// Does what is due with time. It is called about ten times a second.
pub(crate) fn maintain(executor: &mut Executor) {
    if executor.mode.backlog.is_some() {
        failover::advance(executor);
        primary::maintain(executor);
        answer_waits(executor.server);
    }
}

impl Call<'_, '_> {
    /// Has the running `PUBLISH` repeated on the replicas, if there are any.
    #[inline]
    pub(crate) fn replicate_message(&mut self, argv: minium_resp::Argv) -> Result {
        let executor = &mut *self.executor;
        if executor.mode.backlog.is_none()
            || executor.mode.is_replica()
            || executor.server.replication.replicas.count() == 0
        {
            return Ok(());
        }
        if !self.nested && !executor.try_begin(ANY_SHARD, false) {
            return Err(Error::Retry);
        }
        // A full disk must not silence the subscribers here, Sentinel among them.
        if executor.mode.has_room(argv.byte_len(), Priority::Ordinary) {
            executor.txn.log_with(&[], argv.iter());
        }
        Ok(())
    }
}
