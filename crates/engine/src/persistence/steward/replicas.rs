//! Sending snapshots to replicas, and letting them catch up before a shutdown.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use minium_log::Offset;
use minium_rdb::{Dialect, Losses};

use super::Steward;
use crate::Server;
use crate::executor::Host;
use crate::persistence::error::Problem;
use crate::persistence::snapshot::{Capture, SELECTED_DB_FIELD};
use crate::replication::{Contents, Replica, Software, Transfer};

/// Bounds the time for which the search for what a peer cannot hold keeps the token.
const KEYS_PER_STEP: usize = 1024;
const CATCH_UP_INTERVAL: Duration = Duration::from_millis(2);

/// Passes a snapshot on to all its replicas, and fails once none is left.
struct Audience<'a> {
    server: &'a Server,
    transfers: Vec<Arc<Transfer>>,
}

impl Audience<'_> {
    fn each(&mut self, action: impl Fn(&Transfer) -> io::Result<()>) {
        self.transfers.retain(|transfer| {
            if let Err(error) = action(transfer) {
                let reason = format!("cannot pass its snapshot on: {error}");
                transfer.replica.disconnect(self.server, &reason);
            }
            !transfer.replica.is_gone()
        });
    }
}

impl Write for Audience<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let server = self.server;
        self.each(|transfer| transfer.write(server, bytes));
        if self.transfers.is_empty() {
            return Err(io::Error::other("no replica is left to take it"));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Steward<'_> {
    /// Sends one snapshot, if any replica waits for one.
    pub(super) fn serve_full_sync(&mut self, host: &mut dyn Host) {
        let server = self.server;
        self.state().full_sync_requested = false;
        let replicas = server.replication.replicas.waiting();
        let Some(software) = replicas.first().map(|first| first.software) else {
            return;
        };
        let sent = self
            .choose_dialect(software)
            .and_then(|dialect| match dialect {
                Ok(dialect) => self.send_snapshot(&replicas, dialect, host),
                Err(reason) => {
                    tracing::warn!("Refusing a full sync: {reason}");
                    replicas.iter().for_each(|replica| replica.refuse(&reason));
                    Ok(())
                }
            });
        if let Err(problem) = sent {
            for replica in &replicas {
                replica.disconnect(server, &problem.to_string());
            }
        }
        // Others may have come meanwhile, or need another dialect.
        self.state().full_sync_requested = true;
    }

    /// The oldest dialect that carries all data to the replica, or why none does.
    fn choose_dialect(&mut self, software: Software) -> Result<Result<Dialect, String>, Problem> {
        let richest = software.dialect();
        if !software.is_peer() {
            return Ok(Ok(richest));
        }
        self.hold_token()?;
        let databases = self.executor.txn.used_databases();
        self.executor.commit();

        let mut choice = Ok(Dialect::Portable);
        for db in 0..databases {
            let mut cursor = Some(0);
            while let (Some(from), Ok(_)) = (cursor, &choice) {
                self.hold_token()?;
                self.executor.txn.select(db);
                let next = self.executor.txn.scan(from, KEYS_PER_STEP, |entry| {
                    if choice.is_err() || Losses::of(entry, Dialect::Portable).is_empty() {
                        return;
                    }
                    let (losses, key) = (Losses::of(entry, richest), entry.key().escape_ascii());
                    choice = match losses.kinds().next() {
                        None => Ok(richest),
                        Some((what, _)) => Err(format!(
                            "{software} cannot take {what}, which key \"{key}\" in database {db} has"
                        )),
                    };
                });
                self.executor.commit();
                cursor = (next != 0).then_some(next);
            }
        }
        Ok(choice)
    }

    fn send_snapshot(
        &mut self,
        replicas: &[Arc<Replica>],
        dialect: Dialect,
        host: &mut dyn Host,
    ) -> Result<(), Problem> {
        let (server, disk) = (self.server, self.store.disk_if_claimed());
        self.hold_token()?;
        if replicas.iter().any(|replica| replica.wants_stream) {
            self.executor.ensure_backlog();
        }
        let mut capture = Capture::begin(&mut self.executor);
        if replicas[0].contents == Contents::Functions {
            capture.keep_only_functions();
        }
        let (offset, db) = server.stream_position(&self.executor.mode);
        server.forget_selection(&self.executor.mode);
        capture.note(SELECTED_DB_FIELD, db.to_string());

        let id = server.persistence.history().id;
        let begin = |replica| Transfer::begin(server, replica, (&id, offset), disk.clone());
        let transfers = replicas.iter().filter_map(begin).collect();
        server.replication.replicas.take_stock(server);
        self.executor.commit();

        let mut audience = Audience { server, transfers };
        let losses = capture.write(&mut self.executor, host, &mut audience, dialect)?;
        // Such a key came after the search. The replica's next attempt gets the proper answer.
        let software = replicas[0].software;
        if software.is_peer() && !losses.is_empty() {
            return Err(io::Error::other(format!("{software} would miss {losses}")).into());
        }
        audience.each(|transfer| transfer.finish(server));
        Ok(())
    }

    /// Holds writes if this is a primary with replicas, and returns the offset after the last.
    pub(super) fn hold_writes_for_replicas(&mut self) -> Option<Offset> {
        let server = self.server;
        let is_stuck = |server: &Server| server.scripting.overrun.check().is_err();
        if server.replication.replicas.count() == 0 || self.hold_token_unless(is_stuck).is_err() {
            return None;
        }
        if self.executor.mode.is_replica() {
            self.executor.commit();
            return None;
        }
        self.state().shutdown_is_waiting = true;
        server.pause.hold_writes();
        self.executor.change_mode();
        let offset = self.executor.end_of_writes();
        self.executor.ask_for_acknowledgements();
        self.executor.commit();
        self.executor.mode.flush(server);
        Some(offset)
    }

    /// Waits for up to `shutdown-timeout` until the replicas have `offset`. False if a client
    /// calls the shutdown off.
    pub(super) fn await_replicas(&mut self, offset: Offset) -> bool {
        let server = self.server;
        let deadline = self.now() + server.settings.current().shutdown_timeout.0 * 1000;
        while !server.replication.replicas.all_hold(offset) && self.state().shutdown_is_waiting {
            // A second request to shut down is in a hurry.
            if self.now() >= deadline || server.is_shutting_down() {
                tracing::warn!("Shutting down, though a replica lacks the latest writes");
                break;
            }
            thread::sleep(CATCH_UP_INTERVAL);
        }
        let is_wanted = mem::take(&mut self.state().shutdown_is_waiting);
        if !is_wanted {
            tracing::warn!("Not shutting down, as a client asked");
        }
        is_wanted
    }
}
