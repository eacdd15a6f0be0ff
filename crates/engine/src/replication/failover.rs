//! `FAILOVER`: handing the role of primary to a replica, with no write lost.
//!
//! Writes are held until a replica has the whole stream. This server then becomes its replica,
//! and promotes it with `PSYNC ... FAILOVER`. If that fails, this server is the primary again.

use minium_collections::UnixMillis;
use minium_commands::prelude::*;

use super::primary::Stage;
use super::{Host, PrimaryAddress};
use crate::Server;
use crate::executor::{Call, Executor};
use crate::settings::SettingValue;

#[derive(Clone, Default)]
pub(super) struct Failover {
    /// `None` for whichever replica catches up first.
    target: Option<PrimaryAddress>,
    deadline: Option<UnixMillis>,
    force: bool,
    /// Whether this server has become the target's replica.
    has_stepped_down: bool,
}

/// Swaps roles with a replica, holding writes until that has them all.
#[command(server, arity = -1, admin, noscript, stale, token,
    syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]")]
fn failover(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let (server, executor) = (call.executor.server, &mut *call.executor);
    let is_under_way = server.replication.failover.lock().is_some();
    if args.len() == 1 && args.keyword("ABORT") {
        if !is_under_way || executor.mode.loading {
            return Err(Error::Fixed("ERR No failover in progress."));
        }
        abort(executor, "a client asked for that");
        reply.ok();
        return Ok(());
    }

    let failover = parse(args, executor.txn.now())?;
    if is_under_way {
        return Err(Error::Fixed("ERR FAILOVER already in progress."));
    }
    if executor.mode.is_replica() {
        return Err(Error::Fixed(
            "ERR FAILOVER is not valid when server is a replica.",
        ));
    }
    check_target(server, &failover)?;

    *server.replication.failover.lock() = Some(failover);
    server.pause.hold_writes();
    executor.change_mode();
    executor.ask_for_acknowledgements();
    reply.ok();
    Ok(())
}

fn parse(args: &mut Args, now: UnixMillis) -> Result<Failover> {
    let mut failover = Failover::default();
    while let Some(option) = args.option() {
        match &*option {
            b"TIMEOUT" if failover.deadline.is_none() => match args.parse::<i64>()? {
                ..=0 => return Err(Error::Fixed("ERR FAILOVER timeout must be greater than 0")),
                millis => failover.deadline = Some(now.saturating_add(millis)),
            },
            b"TO" if failover.target.is_none() => {
                let (host, port) = args.parse::<(&[u8], i64)>()?;
                // What is no address matches no replica.
                failover.target = Some(PrimaryAddress {
                    host: Host::parse(&String::from_utf8_lossy(host)).unwrap_or_default(),
                    port: port.try_into().unwrap_or_default(),
                });
            }
            b"FORCE" if !failover.force => failover.force = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok(failover)
}

fn check_target(server: &Server, failover: &Failover) -> Result {
    let replicas = server.replication.replicas.all();
    if replicas.is_empty() {
        return Err(Error::Fixed("ERR FAILOVER requires connected replicas."));
    }
    if failover.force && (failover.deadline.is_none() || failover.target.is_none()) {
        return Err(Error::Fixed(
            "ERR FAILOVER with force option requires both a timeout and target HOST and IP.",
        ));
    }
    let Some(target) = &failover.target else {
        return Ok(());
    };
    match replicas.iter().find(|replica| replica.address == *target) {
        None => Err(Error::Fixed(
            "ERR FAILOVER target HOST and PORT is not a replica.",
        )),
        Some(replica) if replica.progress().stage != Stage::Online => {
            Err(Error::Fixed("ERR FAILOVER target replica is not online."))
        }
        Some(_) => Ok(()),
    }
}

/// Steps down if a replica has caught up, or gives up if the time is over.
pub(super) fn advance(executor: &mut Executor) {
    let replication = &executor.server.replication;
    let waiting = || (replication.failover.lock().clone()).filter(|it| !it.has_stepped_down);
    if waiting().is_none() || !executor.try_begin(&[], true) {
        return;
    }
    if let Some(failover) = waiting() {
        executor.txn.hold_everything();
        let is_late = (failover.deadline).is_some_and(|deadline| deadline <= executor.txn.now());
        let forced = failover
            .target
            .clone()
            .filter(|_| is_late && failover.force);
        match caught_up(executor, &failover).or(forced) {
            Some(successor) => {
                *replication.failover.lock() = Some(Failover {
                    has_stepped_down: true,
                    ..failover
                });
                executor.become_replica(successor);
            }
            None if is_late => abort(executor, "no replica caught up in time"),
            None => {}
        }
    }
    executor.commit();
}

fn caught_up(executor: &Executor, failover: &Failover) -> Option<PrimaryAddress> {
    let replicas = executor.server.replication.replicas.all();
    let successor = replicas.iter().find(|replica| {
        (failover.target.as_ref()).is_none_or(|target| *target == replica.address)
            && replica.address.port != 0
            && replica.progress().holds(executor.mode.tail(), false)
    })?;
    Some(successor.address.clone())
}

/// Goes on as the primary. It needs the token.
pub(super) fn abort(executor: &mut Executor, reason: &str) {
    tracing::warn!("The failover is given up: {reason}");
    if executor.mode.is_replica()
        && let Err(error) = executor.become_primary()
    {
        tracing::error!("Cannot become the primary again: {error}");
    }
    end(executor.server);
}

pub(super) fn end(server: &Server) {
    if server.replication.failover.lock().take().is_some() {
        server.release_writes();
    }
}

/// Whether the link must promote the server that it leads to.
pub(super) fn has_stepped_down(server: &Server) -> bool {
    let failover = server.replication.failover.lock();
    failover.as_ref().is_some_and(|it| it.has_stepped_down)
}

pub(super) fn state_name(server: &Server) -> &'static str {
    match &*server.replication.failover.lock() {
        None => "no-failover",
        Some(failover) if failover.has_stepped_down => "failover-in-progress",
        Some(_) => "waiting-for-sync",
    }
}
