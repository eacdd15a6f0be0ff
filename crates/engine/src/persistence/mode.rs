//! What persistence asks of every command: admission, logging, and holding back replies.

use std::sync::Arc;

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_keyspace::Effects;
use minium_log::{Log, Offset, Priority};
use minium_resp::Argv;

use crate::Server;
use crate::client::Client;
use crate::executor::Executor;
use crate::table::Command;

const LOADING: Error = Error::Fixed("LOADING Redis is loading the dataset in memory");
const SAVE_FAILED: Error = Error::Fixed(
    "MISCONF Writes are refused because the last snapshot failed and the log is off \
     (stop-writes-on-bgsave-error). The server's log says why.",
);

#[derive(Clone, Default)]
pub(crate) struct Mode {
    /// Changes only while all shards are held, or nothing but loading is allowed.
    pub(crate) log: Option<Arc<Log>>,
    pub(crate) loading: bool,
    pub(super) save_failed: bool,
}

/// Output that was produced when the log ended at `tail` may leave once `safe` has reached that.
#[derive(Clone, Copy)]
pub(crate) struct Horizon {
    pub(crate) tail: Offset,
    pub(crate) safe: Offset,
}

impl Mode {
    #[inline]
    pub(crate) fn is_log_full(&self) -> bool {
        (self.log.as_ref()).is_some_and(|log| !log.admits(0, Priority::Freeing))
    }

    /// Logs a transaction whose locks are still held.
    #[inline]
    pub(crate) fn record(&self, effects: &Effects) {
        if let Some(log) = &self.log {
            let mut appender = log.appender();
            let mut selected = *appender.database();
            effects.write_to(&mut selected, |bytes| _ = appender.append(bytes));
            *appender.database() = selected;
        }
    }
}

/// A worker's hold on the log, if there is one.
#[derive(Default)]
pub(crate) struct LogFollower {
    log: Option<Arc<Log>>,
    generation: u64,
}

impl LogFollower {
    /// Writes out what all threads have logged so far.
    #[inline]
    pub(crate) fn flush(&mut self, server: &Server) -> Horizon {
        let generation = server.settings.generation();
        if self.generation != generation {
            (self.log, self.generation) = (server.persistence.log(), generation);
        }
        let Some(log) = &self.log else {
            return Horizon {
                tail: 0,
                safe: Offset::MAX,
            };
        };
        let tail = log.tail();
        // A failure leaves `safe` behind. The keeper retries, and wakes the workers.
        let _ = log.flush();
        Horizon {
            tail,
            safe: log.safe(),
        }
    }
}

impl Executor<'_> {
    /// Refuses what must wait for the data to load, and writes that could not be kept.
    #[inline]
    pub(crate) fn admit_to_storage(
        &self,
        client: &Client,
        command: &Command,
        argv: Argv,
    ) -> Result {
        if self.mode.loading && !command.has(Flags::LOADING) {
            return Err(LOADING);
        }
        if command.has(Flags::WRITE) {
            let admitted = self.admit_write(command.spec.flags, argv.byte_len());
            // A script that has begun to write is not cut in half. The log's headroom is for that.
            let must_go_on = || self.script.is_some_and(|script| script.has_written);
            return admitted.or_else(|error| if must_go_on() { Ok(()) } else { Err(error) });
        }
        match &client.queue {
            Some(queue) if command.spec.name == "exec" && queue.flags.contains(Flags::WRITE) => {
                self.admit_write(queue.flags, queue.bytes)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn admit_write(&self, flags: Flags, bytes: usize) -> Result {
        let Some(log) = &self.mode.log else {
            let refuses = self.mode.save_failed
                && self.settings.stop_writes_on_bgsave_error
                && !self.settings.save.is_empty();
            return if refuses { Err(SAVE_FAILED) } else { Ok(()) };
        };
        let priority = if flags.contains(Flags::DENYOOM) {
            Priority::Ordinary
        } else {
            Priority::Freeing
        };
        let bytes = bytes + self.txn.effects().byte_len();
        if !self.log_is_full && log.admits(bytes as u64, priority) {
            return Ok(());
        }
        Err(log_refusal(log))
    }
}

#[cold]
fn log_refusal(log: &Log) -> Error {
    let reason = log.trouble();
    let reason = reason.as_deref().unwrap_or("no room is left");
    Error::concat(&[
        b"MISCONF Errors writing to the AOF file: ",
        reason.as_bytes(),
    ])
}
