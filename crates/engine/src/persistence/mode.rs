//! What persistence asks of every command: admission, logging, and holding back replies.

use std::sync::Arc;

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_keyspace::{Db, Effects};
use minium_log::{Log, Offset, Priority};
use minium_resp::Argv;

use crate::Server;
use crate::client::Client;
use crate::executor::Executor;
use crate::replication::Backlog;
use crate::table::Command;

pub(crate) const LOADING: Error = Error::Fixed("LOADING Redis is loading the dataset in memory");
const SAVE_FAILED: Error = Error::Fixed(
    "MISCONF Writes are refused because the last snapshot failed and the log is off \
     (stop-writes-on-bgsave-error). The server's log says why.",
);

#[derive(Clone, Default)]
pub(crate) struct Mode {
    /// Changes only while all shards are held, or nothing but loading is allowed.
    pub(crate) log: Option<Arc<Log>>,
    /// Set from the first replica or primary on. It changes as the log does.
    pub(crate) backlog: Option<Arc<Backlog>>,
    /// On a replica, the number of its link. It changes only while all shards are held.
    pub(crate) link: Option<u64>,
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

    #[inline]
    pub(crate) fn is_replica(&self) -> bool {
        self.link.is_some()
    }

    /// Whether this server's own transactions make the stream, and there is one.
    pub(crate) fn records_effects(&self) -> bool {
        (self.log.is_some() || self.backlog.is_some()) && !self.is_replica()
    }

    /// Logs a transaction whose locks are still held.
    #[inline]
    pub(crate) fn record(&self, effects: &Effects) {
        if let Some(log) = &self.log {
            let mut appender = log.appender();
            let mut selected = *appender.database();
            effects.write_to(&mut selected, |bytes| _ = appender.append(bytes));
            *appender.database() = selected;
        } else if let Some(backlog) = &self.backlog {
            backlog.with_window(|window| {
                let mut selected = window.selected;
                effects.write_to(&mut selected, |bytes| window.append(bytes));
                window.selected = selected;
            });
        }
    }

    /// Adds a whole transaction to the stream as it is, and returns the offset after it. `db` is
    /// the database that the stream is in afterwards, if the transaction has any say in that.
    #[inline]
    pub(crate) fn append(&self, bytes: &[u8], db: Option<Db>) -> Offset {
        match (&self.log, &self.backlog) {
            (Some(log), _) => {
                let mut appender = log.appender();
                *appender.database() = db.or(*appender.database());
                appender.append(bytes)
            }
            (None, Some(backlog)) => backlog.with_window(|window| {
                window.selected = db.or(window.selected);
                window.append(bytes);
                window.end()
            }),
            (None, None) => 0,
        }
    }

    /// Shows where the stream ends, and what it has selected there.
    pub(super) fn with_selection<R>(&self, look: impl FnOnce(Offset, &mut Option<Db>) -> R) -> R {
        match (&self.log, &self.backlog) {
            (Some(log), _) => {
                let mut appender = log.appender();
                look(log.tail(), appender.database())
            }
            (None, Some(backlog)) => {
                backlog.with_window(|window| look(window.end(), &mut window.selected))
            }
            (None, None) => look(0, &mut None),
        }
    }

    /// The end of the stream.
    pub(crate) fn tail(&self) -> Offset {
        match &self.log {
            Some(log) => log.tail(),
            None => self.backlog.as_ref().map_or(0, |backlog| backlog.end()),
        }
    }

    /// The first offset that can be read, from memory or from the log's files.
    pub(crate) fn stream_start(&self) -> Offset {
        let in_memory = self.backlog.iter().map(|backlog| backlog.start());
        let on_disk = self.log.iter().map(|log| log.start());
        in_memory.chain(on_disk).min().unwrap_or(0)
    }

    pub(crate) fn has_room(&self, bytes: usize, priority: Priority) -> bool {
        (self.log.as_ref()).is_none_or(|log| log.admits(bytes as u64, priority))
    }

    /// Writes out what all threads have logged so far, and has that sent to the replicas.
    #[inline]
    pub(crate) fn flush(&self, server: &Server) -> Horizon {
        let mut horizon = Horizon {
            tail: 0,
            safe: Offset::MAX,
        };
        if let Some(log) = &self.log {
            horizon.tail = log.tail();
            // A failure leaves `safe` behind. The keeper retries, and wakes the workers.
            let _ = log.flush();
            horizon.safe = log.safe();
        }
        if (self.backlog.as_ref()).is_some_and(|backlog| backlog.take_news()) {
            server.replication.replicas.wake();
        }
        horizon
    }
}

/// A worker's hold on the log, if there is one.
#[derive(Default)]
pub(crate) struct LogFollower {
    mode: Mode,
    generation: u64,
}

impl LogFollower {
    /// See [`Mode::flush`].
    #[inline]
    pub(crate) fn flush(&mut self, server: &Server) -> Horizon {
        let generation = server.settings.generation();
        if self.generation != generation {
            (self.mode, self.generation) = (server.persistence.mode(), generation);
        }
        self.mode.flush(server)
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
        if self.mode.loading && !client.all_have(command, Flags::LOADING) {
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
