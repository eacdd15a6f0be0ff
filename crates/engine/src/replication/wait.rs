//! `WAIT` and `WAITAOF`: holding a client until its writes are in more places.

use std::ops::Range;
use std::sync::Arc;

use minium_collections::UnixMillis;
use minium_commands::Timeout;
use minium_commands::prelude::*;
use minium_log::{Offset, Priority};

use super::ANY_SHARD;
use crate::Server;
use crate::blocking::Waiter;
use crate::executor::{Call, Executor};

const GETACK: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n";
const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";

#[derive(Default)]
pub(super) struct Waits {
    clients: Vec<(Goal, Arc<Waiter>)>,
    fillers: Fillers,
}

/// The latest run of commands in the stream that change nothing, so that nobody waits for them.
#[derive(Default)]
pub(super) struct Fillers {
    offsets: Range<Offset>,
    /// Whether one of them asks for an acknowledgement.
    asks: bool,
}

impl Waits {
    pub(super) fn fillers(&mut self) -> &mut Fillers {
        &mut self.fillers
    }

    pub(super) fn take_all(&mut self) -> Vec<Arc<Waiter>> {
        self.clients.drain(..).map(|(_, waiter)| waiter).collect()
    }
}

#[derive(Clone, Copy)]
struct Goal {
    offset: Offset,
    replicas: usize,
    /// For `WAITAOF`: whether this server's own disk must have it.
    on_disk: Option<bool>,
}

impl Goal {
    /// Whether it is synced here, and how many replicas have it.
    fn copies(self, server: &Server) -> (bool, usize) {
        let is_synced = |log: Arc<minium_log::Log>| log.synced() >= self.offset;
        let is_synced =
            self.on_disk.is_some() && server.persistence.log_in_force().is_some_and(is_synced);
        let replicas = &server.replication.replicas;
        let count = replicas.count_holding(self.offset, self.on_disk.is_some());
        (is_synced, count)
    }

    fn is_met(self, server: &Server) -> bool {
        let (is_synced, replicas) = self.copies(server);
        // A log that was switched off will never be synced.
        let awaits_sync = self.on_disk == Some(true) && server.persistence.log().is_some();
        replicas >= self.replicas && (is_synced || !awaits_sync)
    }

    fn report(self, server: &Server, reply: &mut Reply) {
        let (is_synced, replicas) = self.copies(server);
        if self.on_disk.is_some() {
            reply.array(2);
            reply.flag(is_synced);
        }
        reply.count(replicas);
    }
}

/// Waits until replicas have the earlier writes, and returns how many have.
#[command(generic_uncategorised, arity = 3, blocking, acl = [connection],
    syntax = "numreplicas timeout")]
fn wait(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if call.executor.mode.is_replica() {
        return Err(Error::Fixed(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 \
             if a replica is configured to be writable (which is not the default) writes to \
             replicas are just local and are not propagated.",
        ));
    }
    let replicas = args.parse::<i64>()?.max(0) as usize;
    let deadline = parse_deadline(call, args)?;
    pursue(call, (replicas, None), deadline, reply)
}

/// Waits until earlier writes are synced to disk, and returns on how many servers they are.
#[command(generic_uncategorised, arity = 4, blocking, acl = [connection],
    syntax = "numlocal numreplicas timeout")]
fn waitaof(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let local = args.parse::<i64>()?;
    if !(0..=1).contains(&local) {
        return Err(Error::Fixed(
            "ERR value is out of range, value must between 0 and 1",
        ));
    }
    let replicas = args.int_in(0..=i64::MAX, Error::NOT_POSITIVE)? as usize;
    let deadline = parse_deadline(call, args)?;
    if call.executor.mode.is_replica() {
        return Err(Error::Fixed(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to \
             replicas are just local and are not propagated.",
        ));
    }
    if local == 1 && call.executor.mode.log.is_none() {
        return Err(Error::Fixed(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    pursue(call, (replicas, Some(local == 1)), deadline, reply)
}

fn parse_deadline(call: &Call, args: &mut Args) -> Result<Option<UnixMillis>> {
    Timeout::parse_millis(args)?.deadline(call.server().keyspace.clock().now())
}

fn pursue(
    call: &mut Call,
    (replicas, on_disk): (usize, Option<bool>),
    deadline: Option<UnixMillis>,
    reply: &mut Reply,
) -> Result {
    let server = call.server();
    if !call.nested && !call.executor.try_begin(ANY_SHARD, false) {
        return Err(Error::Retry);
    }
    let goal = Goal {
        offset: call.executor.end_of_writes(),
        replicas,
        on_disk,
    };
    if call.nested || goal.is_met(server) {
        goal.report(server, reply);
        return Ok(());
    }

    let on_timeout = move |server: &Server, reply: &mut Reply| goal.report(server, reply);
    let waiter = call.client.suspend(server, deadline, Box::new(on_timeout));
    server.replication.waits.lock().clients.push((goal, waiter));
    if replicas > 0 {
        call.executor.ask_for_acknowledgements();
    }
    if let (Some(_), Some(log)) = (on_disk, &call.executor.mode.log) {
        log.request_sync();
    }
    // The goal may have been met just before the client got in line.
    answer_waits(server);
    Ok(())
}

pub(crate) fn answer_waits(server: &Server) {
    let mut waits = server.replication.waits.lock();
    waits.clients.retain(|(goal, waiter)| {
        if goal.is_met(server) {
            waiter.answer(server, |reply| goal.report(server, reply));
        }
        waiter.is_waiting()
    });
}

/// These are for a primary, and need the token or a shard.
impl Executor<'_> {
    /// The offset after the latest write of any client.
    pub(crate) fn end_of_writes(&self) -> Offset {
        let fillers = &self.server.replication.waits.lock().fillers;
        match self.mode.tail() {
            tail if tail == fillers.offsets.end => fillers.offsets.start,
            tail => tail,
        }
    }

    /// Has the replicas acknowledge all writes so far, unless they have been asked to.
    pub(crate) fn ask_for_acknowledgements(&self) {
        self.append_filler(GETACK);
    }

    pub(super) fn ping_replicas(&self) {
        self.append_filler(PING);
    }

    fn append_filler(&self, command: &[u8]) {
        let (mode, replication) = (&self.mode, &self.server.replication);
        let asks = command == GETACK;
        let fillers = &mut replication.waits.lock().fillers;
        let is_repeat = asks && fillers.asks && fillers.offsets.end == mode.tail();
        if is_repeat
            || replication.replicas.count() == 0
            || !mode.has_room(command.len(), Priority::Freeing)
        {
            return;
        }

        let end = mode.append(command, None);
        let start = end - command.len() as u64;
        if fillers.offsets.end != start {
            (fillers.offsets.start, fillers.asks) = (start, false);
        }
        fillers.offsets.end = end;
        fillers.asks |= asks;
    }
}
