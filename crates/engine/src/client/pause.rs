//! `CLIENT PAUSE`: holding back writes, or all commands, for a while.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use minium_collections::UnixMillis;
use minium_commands::prelude::*;
use minium_commands::{Flags, Timeout};
use minium_resp::Argv;
use parking_lot::Mutex;

use super::{Client, Kind};
use crate::Server;
use crate::executor::Call;
use crate::table::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Writes,
    All,
}

impl Scope {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Writes => "write",
            Self::All => "all",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pause {
    pub(crate) scope: Scope,
    pub(crate) until: UnixMillis,
}

impl Pause {
    pub(crate) fn holds_back(
        self,
        server: &Server,
        client: &Client,
        command: &Command,
        argv: Argv,
    ) -> bool {
        let records = |command: &Command, argv| {
            command.has(Flags::MAY_REPLICATE)
                && !server.scripting.runs_without_effects(command, argv)
        };
        let mut queued = client.queue.iter().flat_map(|queue| queue.iter());
        self.scope == Scope::All
            || client.flags_of(command).contains(Flags::WRITE)
            || records(command, argv)
            || (command.spec.name == "exec"
                && queued.any(|(command, argv, _)| records(command, argv)))
    }
}

impl Client {
    /// Replication goes on, so that replicas can catch up during a pause.
    pub(crate) fn obeys_pauses(&self) -> bool {
        matches!(self.kind(), Kind::Normal | Kind::PubSub)
    }

    pub(crate) fn set_held_by_pause(&mut self, server: &Server, held: bool) {
        if std::mem::replace(&mut self.held_by_pause, held) != held {
            server.blocked.adjust(held);
        }
    }
}

#[derive(Default)]
pub(crate) struct SharedPause {
    by_clients: Mutex<Option<Pause>>,
    /// How many of the server's own jobs hold writes back. No client can end that.
    holders: AtomicU32,
}

impl SharedPause {
    /// Holds writes until [`Server::release_writes`]. A change of mode must follow.
    pub(crate) fn hold_writes(&self) {
        self.holders.fetch_add(1, Relaxed);
    }
}

impl Server {
    /// The pause in force.
    pub(crate) fn pause(&self) -> Option<Pause> {
        let held = Pause {
            scope: Scope::Writes,
            until: UnixMillis::MAX,
        };
        (self.pause_by_clients()).or((self.pause.holders.load(Relaxed) > 0).then_some(held))
    }

    pub(crate) fn release_writes(&self) {
        self.pause.holders.fetch_sub(1, Relaxed);
        self.settings.announce_change();
    }

    /// Whoever first finds that it has run out ends it.
    fn pause_by_clients(&self) -> Option<Pause> {
        let mut pause = self.pause.by_clients.lock();
        if pause
            .take_if(|pause| pause.until < self.keyspace.clock().now())
            .is_some()
        {
            self.settings.announce_change();
        }
        *pause
    }
}

/// Holds back writes or all commands for some milliseconds. Meanwhile nothing is deleted by expiry.
#[command(connection, name = "client|pause", arity = -3, admin, noscript, loading, stale, token,
    syntax = "milliseconds [WRITE|ALL]")]
fn pause(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let now = call.executor.txn.now();
    let until = Timeout::parse_millis(args)?.deadline(now)?.unwrap_or(now);
    let scope = match args.option().as_deref() {
        Some(b"WRITE") => Scope::Writes,
        Some(b"ALL") | None => Scope::All,
        Some(_) => return Err(Error::Fixed("ERR CLIENT PAUSE mode must be WRITE or ALL")),
    };
    args.finish().map_err(|_| args.bad_subcommand_syntax())?;

    // A second pause can only make the first longer or stricter.
    let first = call
        .server()
        .pause_by_clients()
        .unwrap_or(Pause { scope, until });
    *call.server().pause.by_clients.lock() = Some(Pause {
        scope: scope.max(first.scope),
        until: until.max(first.until),
    });
    call.executor.change_mode();
    reply.ok();
    Ok(())
}

/// Ends a pause.
#[command(
    connection,
    name = "client|unpause",
    arity = 2,
    admin,
    noscript,
    loading,
    stale,
    token
)]
fn unpause(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    *call.server().pause.by_clients.lock() = None;
    call.executor.change_mode();
    reply.ok();
    Ok(())
}
