//! Clients that wait for a reply, and serving those that wait for keys.
//!
//! Whoever changes an awaited key runs the waiters' commands again, first come first served,
//! inside its own transaction. So nobody else can take the element in between.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use minium_collections::{Entry, List, UnixMillis, ValueType};
use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_keyspace::{OwnedKey, Ticket, Wait};
use minium_resp::{Argv, Protocol, Request};
use parking_lot::Mutex;

use crate::Server;
use crate::client::{Client, Handle};
use crate::executor::{Call, Executor};
use crate::table::{Command, Handler};

#[derive(Default)]
pub(crate) struct BlockedClients {
    last_ticket: AtomicU64,
    count: AtomicUsize,
}

impl BlockedClients {
    pub(crate) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    /// Counts one client more, or one less.
    pub(crate) fn adjust(&self, blocked: bool) {
        if blocked {
            self.count.fetch_add(1, Relaxed);
        } else {
            self.count.fetch_sub(1, Relaxed);
        }
    }
}

/// Only one party gets a waiter out of `Waiting`: a server, the timeout or a disconnect.
enum State {
    Waiting,
    /// Its reply is decided, and follows once the transaction that served it has committed.
    Claimed,
    Answered(Vec<u8>),
}

/// Writes the reply of a command whose time is up.
pub(crate) type OnTimeout = Box<dyn Fn(&Server, &mut Reply) + Send + Sync>;

pub(crate) struct Waiter {
    handle: Arc<Handle>,
    protocol: Protocol,
    deadline: Option<UnixMillis>,
    /// `None` while the server does a job for the client.
    on_timeout: Option<OnTimeout>,
    state: Mutex<State>,
    keys: Option<AwaitedKeys>,
}

struct AwaitedKeys {
    ticket: Ticket,
    keys: Vec<OwnedKey>,
    value_type: ValueType,
    wakes_on_loss: bool,
    /// See [`Wait::retry_at`]. Each run of the command may move it.
    retry_at: Mutex<Option<UnixMillis>>,
    command: &'static Command,
    request: Request,
    /// The generation of the settings under which the command was admitted.
    admitted_at: u64,
    /// How long the command ran before it blocked. It is reported once it has its reply, unless
    /// that is a refusal.
    spent_nanos: Mutex<Option<u64>>,
    /// What the command's own writes invalidated in its client's cache. That follows the reply.
    invalidations: Mutex<Vec<u8>>,
}

impl Client {
    /// Leaves the running command without a reply until someone calls [`Waiter::answer`], or the
    /// deadline passes.
    pub(crate) fn suspend(
        &mut self,
        server: &Server,
        deadline: Option<UnixMillis>,
        on_timeout: OnTimeout,
    ) -> Arc<Waiter> {
        self.start_waiting(server, deadline, Some(on_timeout), None)
    }

    /// Like [`Self::suspend`], for a job of the server's own that is sure to end.
    pub(crate) fn await_job(&mut self, server: &Server) -> Arc<Waiter> {
        self.start_waiting(server, None, None, None)
    }

    /// Whether the client waits for what may never come. Then the end of its input ends the wait.
    pub(crate) fn waits_for_others(&self) -> bool {
        self.waiter
            .as_ref()
            .is_some_and(|waiter| waiter.on_timeout.is_some())
    }

    /// Puts the client in line for the keys, which the transaction still holds.
    pub(crate) fn block(
        &mut self,
        server: &Server,
        command: &'static Command,
        argv: Argv,
        wait: Wait,
    ) {
        let number = server.blocked.last_ticket.fetch_add(1, Relaxed) + 1;
        let empty_reply = wait.empty_reply;
        let keys = AwaitedKeys {
            ticket: Ticket {
                number,
                moves: command.has(Flags::MOVES),
            },
            keys: wait.keys,
            value_type: wait.value_type,
            wakes_on_loss: wait.wakes_on_loss,
            retry_at: Mutex::new(wait.retry_at),
            command,
            admitted_at: self.login.generation,
            spent_nanos: Mutex::default(),
            invalidations: Mutex::default(),
            request: wait.retry.unwrap_or_else(|| argv.into()),
        };
        let waiter = self.start_waiting(
            server,
            wait.deadline,
            Some(Box::new(move |_, reply| empty_reply.write(reply, true))),
            Some(keys),
        );
        for (key, ticket) in waiter.places() {
            server.keyspace.join_line(key, ticket, waiter.clone());
        }
    }

    fn start_waiting(
        &mut self,
        server: &Server,
        deadline: Option<UnixMillis>,
        on_timeout: Option<OnTimeout>,
        keys: Option<AwaitedKeys>,
    ) -> Arc<Waiter> {
        let waiter = Arc::new(Waiter {
            handle: Arc::clone(&self.handle),
            protocol: self.protocol,
            deadline,
            on_timeout,
            state: Mutex::new(State::Waiting),
            keys,
        });
        self.waiter = Some(Arc::clone(&waiter));
        // Whoever sees the client counted may unblock it at once.
        self.publish_status();
        server.blocked.adjust(true);
        waiter
    }
}

impl Waiter {
    /// Gives the waiter its reply, from any thread. False if it was no longer waiting.
    pub(crate) fn answer(&self, server: &Server, write: impl FnOnce(&mut Reply)) -> bool {
        let reply = self.claim(server, |reply| {
            write(reply);
            true
        });
        reply.map(|reply| self.release(reply)).is_some()
    }

    /// False for a wait that is not for keys, whose command is reported at once.
    pub(crate) fn keep_duration(&self, nanos: u64) -> bool {
        let keep = |awaited: &AwaitedKeys| *awaited.spent_nanos.lock() = Some(nanos);
        self.keys.as_ref().map(keep).is_some()
    }

    pub(crate) fn collect_invalidations(&self, output: &mut Vec<u8>) {
        if let Some(awaited) = &self.keys {
            output.append(&mut awaited.invalidations.lock());
        }
    }

    /// The awaited keys whose deletion would end the wait.
    pub(crate) fn keys_that_must_exist(&self) -> &[OwnedKey] {
        match &self.keys {
            Some(awaited)
                if awaited.wakes_on_loss && matches!(*self.state.lock(), State::Waiting) =>
            {
                &awaited.keys
            }
            _ => &[],
        }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        matches!(*self.state.lock(), State::Waiting)
    }

    pub(crate) fn awaits_keys(&self) -> bool {
        self.keys.is_some()
    }

    /// When [`Self::ring`] is next due.
    pub(crate) fn alarm(&self) -> Option<UnixMillis> {
        self.deadline.into_iter().chain(self.retry_at()).min()
    }

    /// Ends a wait whose time is up. Before that, it has the session run the command again.
    pub(crate) fn ring(&self, server: &Server, now: UnixMillis) {
        if self.deadline.is_some_and(|deadline| deadline < now) {
            self.time_out(server);
        } else {
            self.handle.wake();
        }
    }

    pub(crate) fn time_out(&self, server: &Server) -> bool {
        self.answer(server, |reply| match &self.on_timeout {
            Some(on_timeout) => on_timeout(server, reply),
            None => reply.error(b"UNBLOCKED the job goes on"),
        })
    }

    /// The client is gone, so it must not be served.
    pub(crate) fn abandon(&self, server: &Server) {
        self.claim(server, |_| true);
    }

    /// The reply, once there is one.
    pub(crate) fn take_reply(&self) -> Option<Vec<u8>> {
        match &mut *self.state.lock() {
            State::Answered(reply) => Some(std::mem::take(reply)),
            State::Waiting | State::Claimed => None,
        }
    }

    /// Lets the client have the reply that a claim produced.
    pub(crate) fn release(&self, reply: Vec<u8>) {
        *self.state.lock() = State::Answered(reply);
        self.handle.wake();
    }

    /// Runs `attempt` unless the wait has ended. If it says that it replied, the wait ends.
    fn claim(&self, server: &Server, attempt: impl FnOnce(&mut Reply) -> bool) -> Option<Vec<u8>> {
        let mut state = self.state.lock();
        let mut reply = Vec::new();
        if !matches!(*state, State::Waiting) || !attempt(&mut Reply::new(&mut reply, self.protocol))
        {
            return None;
        }
        *state = State::Claimed;
        for (key, ticket) in self.places() {
            server.keyspace.leave_line(key, ticket);
        }
        server.blocked.adjust(false);
        Some(reply)
    }

    fn retry_at(&self) -> Option<UnixMillis> {
        *self.keys.as_ref()?.retry_at.lock()
    }

    fn places(&self) -> impl Iterator<Item = (&OwnedKey, Ticket)> {
        self.keys
            .iter()
            .flat_map(|awaited| awaited.keys.iter().map(|key| (key, awaited.ticket)))
    }
}

/// Whether the key is a list that exists only for elements that are out of it.
fn is_all_leased(txn: &mut Txn, key: &OwnedKey) -> bool {
    matches!(txn.peek_as::<List>(key.key()), Ok(Some(list)) if list.is_empty())
}

impl Executor<'_> {
    /// Offers a changed key to those who wait for it.
    pub(crate) fn serve_waiters(&mut self, ready: &OwnedKey) {
        let server = self.server;
        self.txn.select(ready.db);
        let value_type = |txn: &mut Txn| txn.peek(ready.key()).map(Entry::value_type);
        let existed = value_type(&mut self.txn).is_some();

        let mut ticket = Ticket::default();
        while let Some(waiter) = server.keyspace.next_in_line(ready, ticket) {
            let waiter: Arc<Waiter> = waiter.downcast().expect("only waiters join lines");
            let awaited = waiter.keys.as_ref().expect("a waiter in line awaits keys");
            ticket = awaited.ticket;

            let found = value_type(&mut self.txn);
            if existed && found.is_none() {
                break;
            }
            if awaited.value_type == ValueType::List && is_all_leased(&mut self.txn, ready) {
                break;
            }
            let has_news = found == Some(awaited.value_type) || awaited.wakes_on_loss;
            if !has_news || waiter.handle.has_left_unseen() {
                continue;
            }
            // Nothing may wait for a shard while it holds a waiter's state.
            if self.txn.has_token() {
                self.hold_keys(awaited.command, awaited.request.argv());
            }
            self.post_notices();
            if let Some(reply) = waiter.claim(server, |reply| self.retry(&waiter, awaited, reply)) {
                self.post_notices_of(&waiter.handle, &awaited.invalidations);
                self.served.push((waiter, reply));
            }
        }
        server.keyspace.close_offer(ready);
    }

    /// Offers a waiter's keys, if it asked to be run again by now. If they are locked, its alarm
    /// stays due.
    pub(crate) fn retry_if_due(&mut self, waiter: &Waiter) {
        let now = self.server.keyspace.clock().now();
        let is_due = waiter.retry_at().is_some_and(|time| time <= now);
        let Some(awaited) = waiter.keys.as_ref().filter(|_| is_due) else {
            return;
        };
        let shards: Vec<_> = awaited
            .keys
            .iter()
            .map(|key| key.key().shard() as u16)
            .collect();
        if self.try_begin(&shards, false) {
            *awaited.retry_at.lock() = None;
            awaited.keys.iter().for_each(|key| self.serve_waiters(key));
            self.commit();
        }
    }

    /// Counts a blocked command that has got its reply.
    pub(crate) fn report_finished(&self, waiter: &Waiter) {
        if let Some(awaited) = &waiter.keys
            && let Some(nanos) = awaited.spent_nanos.lock().take()
        {
            self.report_duration(
                &waiter.handle,
                awaited.command,
                awaited.request.argv(),
                nanos,
            );
        }
    }

    /// Runs a blocked command again. False if it still has to wait.
    fn retry(&mut self, waiter: &Waiter, awaited: &AwaitedKeys, reply: &mut Reply) -> bool {
        let (command, argv) = (awaited.command, awaited.request.argv());
        if awaited.admitted_at != self.generation
            && let Err(error) = self.authorize_waiter(&waiter.handle, command, argv)
        {
            self.stats.commands[command.id].rejected.add(1);
            *awaited.spent_nanos.lock() = None;
            self.reply_with_error(error.text(), reply);
            return true;
        }
        let Handler::Data(handler) = command.handler else {
            unreachable!("only data commands wait for keys");
        };
        let result = handler(
            &mut self.txn,
            &mut Args::new(&command.spec, argv, &[], command.name_words),
            reply,
        );
        self.txn.end_command(argv);
        match result {
            Ok(()) => {}
            Err(Error::WouldBlock(wait)) => {
                // The run may have seen only some of the keys, so it never puts the time off.
                let mut retry_at = awaited.retry_at.lock();
                if wait
                    .retry_at
                    .is_some_and(|new| retry_at.is_none_or(|old| new < old))
                {
                    *retry_at = wait.retry_at;
                    waiter.handle.wake();
                }
                return false;
            }
            Err(error) => self.fail(command, &error, reply),
        }
        true
    }
}

/// Counts the clients that are blocked on each key that the user may read, by the type they await.
#[command(server, arity = 1, readonly, acl = keyspace)]
fn waiters(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let (permit, name) = (call.client.login.key_permit(), args.spec().name);
    let may_read = |key: &[u8]| permit.as_ref().is_none_or(|user| user.may_read(name, key));
    let waiters: Vec<_> = (call.server().clients.all().iter())
        .filter_map(|handle| handle.status.lock().waiter.as_ref()?.upgrade())
        .collect();

    let mut counts = BTreeMap::<_, usize>::new();
    for awaited in waiters.iter().filter_map(|waiter| waiter.keys.as_ref()) {
        for key in awaited.keys.iter().filter(|key| key.db == call.client.db) {
            let line = (key.key().to_vec(), awaited.value_type.name());
            *counts.entry(line).or_default() += 1;
        }
    }
    counts.retain(|(key, _), _| may_read(key));

    reply.array(counts.len());
    for ((key, type_name), count) in counts {
        reply.array(3);
        reply.bulk(key);
        reply.status(type_name);
        reply.count(count);
    }
    Ok(())
}
