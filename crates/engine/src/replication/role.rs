//! Becoming a replica or a primary, and what each of them refuses.

use std::io;
use std::sync::Arc;

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_log::Offset;
use minium_resp::Argv;

use super::{Backlog, PrimaryAddress};
use crate::Server;
use crate::client::Client;
use crate::executor::{Call, Executor};
use crate::persistence::LOADING;
use crate::settings::SettingValue;
use crate::table::Command;

pub(super) const READ_ONLY: Error =
    Error::Fixed("READONLY You can't write against a read only replica.");
const PRIMARY_DOWN: Error = Error::Fixed(
    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
);
const STALE_IN_SCRIPT: Error = Error::Fixed("ERR Can not execute the command on a stale replica");
const TOO_FEW_REPLICAS: Error = Error::Fixed("NOREPLICAS Not enough good replicas to write.");
const ROLE_CHANGED: &[u8] =
    b"UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)";

/// Follows a primary, or with `NO ONE` becomes one.
#[command(
    server,
    arity = 3,
    admin,
    noscript,
    stale,
    token,
    syntax = "host port|NO ONE"
)]
#[command(
    server,
    name = "slaveof",
    arity = 3,
    admin,
    noscript,
    stale,
    token,
    syntax = "host port|NO ONE"
)]
fn replicaof(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let (host, port) = args.parse::<(&[u8], &[u8])>()?;
    let address = String::from_utf8_lossy_owned([host, port].join(&b' '));
    let address = match Option::<PrimaryAddress>::parse(&address) {
        Ok(None) if host.is_empty() || port.is_empty() => return Err(Error::SYNTAX),
        parsed => parsed.map_err(|reason| Error::message(format_args!("{reason}")))?,
    };
    let (server, executor) = (call.executor.server, &mut *call.executor);
    if executor.mode.loading {
        return Err(LOADING);
    }
    if server.replication.failover.lock().is_some() {
        return Err(Error::Fixed(
            "ERR REPLICAOF not allowed while failing over.",
        ));
    }
    if call.client.feed.is_some() {
        return Err(Error::Fixed(
            "ERR Command is not valid when client is a replica.",
        ));
    }

    match address {
        None if executor.mode.is_replica() => executor.become_primary().map_err(cannot_promote)?,
        None => {}
        address
            if address == executor.settings.replicaof
                && !server.replication.upstream.is_halted() =>
        {
            reply.status("OK Already connected to specified master");
            return Ok(());
        }
        Some(address) => executor.become_replica(address),
    }
    reply.ok();
    Ok(())
}

pub(super) fn cannot_promote(error: io::Error) -> Error {
    Error::message(format_args!(
        "cannot record the new replication id, so this stays a replica: {error}"
    ))
}

/// These need the token.
impl Executor<'_> {
    pub(super) fn become_replica(&mut self, address: PrimaryAddress) {
        tracing::info!("Now a replica of {address}");
        self.ensure_backlog();
        self.change_role(Some(address));
        self.server.unblock_all();
    }

    pub(super) fn become_primary(&mut self) -> io::Result<()> {
        self.txn.hold_everything();
        self.server.claim_history(&self.mode)?;
        self.change_role(None);
        tracing::info!("Now a primary");
        Ok(())
    }

    fn change_role(&mut self, primary: Option<PrimaryAddress>) {
        let server = self.server;
        self.txn.hold_everything();
        *server.replication.waits.lock().fillers() = Default::default();

        let mut settings = (*server.settings.current()).clone();
        let is_replica = primary.is_some();
        settings.replicaof = primary;
        server.settings.replace(settings);
        let link = server.replication.upstream.renew();
        server.change_mode(|mode| mode.link = is_replica.then_some(link));
        server.replication.upstream.wake();
        self.follow_settings();
    }

    /// From now on the stream is kept for replicas, whether the log is on or not.
    pub(crate) fn ensure_backlog(&mut self) {
        self.txn.hold_everything();
        if self.mode.backlog.is_none() {
            self.server.start_backlog(0);
            self.follow_settings();
        }
    }
}

impl Server {
    /// With the log on, the log says where the stream is, and not `offset`.
    pub(crate) fn start_backlog(&self, offset: Offset) {
        let bytes = self.settings.current().repl_backlog_size.get() as u64;
        let backlog = Arc::new(Backlog::new(offset, bytes));
        if let Some(log) = self.persistence.log() {
            log.set_tap(backlog.clone());
        }
        self.change_mode(|mode| mode.backlog = Some(backlog));
    }

    /// Ends the waits for keys and for replicas, because what they wait for may never come.
    pub(crate) fn unblock_all(&self) {
        let clients = self.clients.all();
        let blocked = clients.iter().filter_map(|handle| handle.waiter());
        let waiting = self.replication.waits.lock().take_all();
        for waiter in blocked.filter(|waiter| waiter.awaits_keys()).chain(waiting) {
            waiter.answer(self, |reply| reply.error(ROLE_CHANGED));
        }
    }
}

impl Executor<'_> {
    /// Whether [`Self::admit_to_role`] could refuse anything.
    pub(crate) fn role_has_limits(&self) -> bool {
        self.mode.is_replica()
            || self.settings.min_replicas_to_write.get() > 0
            || self.server.replication.replicas.peers().next().is_some()
    }

    pub(crate) fn admit_to_role(&self, client: &Client, command: &Command, argv: Argv) -> Result {
        let replication = &self.server.replication;
        let flags = client.flags_of(command);
        if self.mode.is_replica() {
            self.refuse_on_replica(flags)?;
            return if !self.withholds_stale_data() || client.all_have(command, Flags::STALE) {
                Ok(())
            } else if self.script.is_some() {
                Err(STALE_IN_SCRIPT)
            } else {
                Err(PRIMARY_DOWN)
            };
        }
        if !flags.contains(Flags::WRITE) {
            return Ok(());
        }

        let has_begun = self.script.is_some_and(|script| script.has_written);
        if !has_begun && self.lacks_replicas() {
            return Err(TOO_FEW_REPLICAS);
        }
        (replication.replicas.peers()).try_for_each(|peer| peer.admit(command, argv))
    }

    /// Refuses a script as a whole, by what its flags declare.
    #[inline]
    pub(crate) fn admit_script(&self, writes: bool, allows_stale: bool) -> Result {
        if !self.mode.is_replica() {
            return if writes && self.lacks_replicas() {
                Err(TOO_FEW_REPLICAS)
            } else {
                Ok(())
            };
        }
        if writes {
            return Err(Error::Fixed(
                "READONLY Can not run script with write flag on readonly replica",
            ));
        }
        if self.withholds_stale_data() && !allows_stale {
            return Err(PRIMARY_DOWN);
        }
        Ok(())
    }

    fn withholds_stale_data(&self) -> bool {
        !self.settings.replica_serve_stale_data && !self.server.replication.upstream.is_up()
    }

    fn lacks_replicas(&self) -> bool {
        let needed = self.settings.min_replicas_to_write.get();
        needed > 0
            && self.settings.min_replicas_max_lag.get() > 0
            && self.server.replication.replicas.good_count() < needed
    }

    /// A block is checked again as it runs, since `REPLICAOF` may be in it.
    #[inline]
    pub(crate) fn refuse_on_replica(&self, flags: Flags) -> Result {
        if self.mode.is_replica() && flags.contains(Flags::WRITE) {
            return Err(READ_ONLY);
        }
        Ok(())
    }
}
