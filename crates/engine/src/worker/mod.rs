//! A worker: one thread's event loop over its sessions.

mod mailbox;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use minium_allocator::Exemption;
use minium_collections::UnixMillis;
use minium_log::Offset;
use minium_net::{ConnectionId, Driver, Event, Peer};

pub(crate) use self::mailbox::Mailbox;
use crate::Server;
use crate::client::{Client, Handle};
use crate::executor::{Executor, Host};
use crate::persistence::{Horizon, LogFollower};
use crate::session::{Batch, Pause, Session, Turn};
use crate::stats::ThreadStats;

/// Parked sessions are retried at once for this many turns, and then once per `PARKED_REST`.
const EAGER_PARKED_TURNS: u32 = 16;
const PARKED_REST: Duration = Duration::from_millis(1);
/// Past this a turn ends early, so that the kernel copies the replies while they are in cache.
const MAX_TURN_OUTPUT_BYTES: usize = 192 * 1024;
/// With fewer, reading the requests twice costs more than it saves.
const MIN_FORESEEN_EVENTS: usize = 3;
/// Output buffers are shared among sessions, so that an idle one holds none.
const MAX_SPARE_BUFFERS: usize = 256;
const MAX_SPARE_BUFFER_BYTES: usize = 256 * 1024;

const PROTECTED: &[u8] = b"-DENIED Minium is running in protected mode: the default user has no \
    password, so only this machine may connect. Set requirepass, or turn protected-mode off.\r\n";

struct Connection {
    session: Session,
    pause: Pause,
    /// Whether the other end has sent all that it will.
    finished: bool,
    /// Whether it is in `Worker::runnable`, and in `Worker::unflushed`.
    runnable: bool,
    unflushed: bool,
    /// Its entry in `Worker::timers`.
    timer: Option<UnixMillis>,
    /// Output that may leave once the log is safe up to this offset. Newer output waits behind it.
    held: Option<(Offset, Vec<u8>, Exemption)>,
}

#[derive(Default)]
enum Slot {
    #[default]
    Vacant,
    Resting(Box<Connection>),
    /// The connection is out for its turn. If that turn serves others, its own news gathers here.
    Running {
        client_id: u64,
        received: Vec<u8>,
        finished: bool,
    },
}

pub(crate) struct Worker<'s> {
    server: &'s Server,
    driver: Box<dyn Driver>,
    mailbox: Arc<Mailbox>,
    stats: Arc<ThreadStats>,
    log_follower: LogFollower,
    slots: Vec<Slot>,
    /// What a turn needs. A second set serves the others while a long script holds the first.
    #[expect(clippy::vec_box, reason = "a turn moves its tools out and back")]
    tools: Vec<Box<(Executor<'s>, Batch)>>,
    runnable: Vec<ConnectionId>,
    unflushed: Vec<ConnectionId>,
    timers: BTreeSet<(UnixMillis, ConnectionId)>,
    spare_buffers: Vec<Vec<u8>>,
    spare_exemption: Exemption,
    /// Whether a runnable session is sure to get on, and for how many turns none has been.
    has_work: bool,
    parked_turns: u32,
    /// The output of this turn so far.
    fresh_output_bytes: usize,
}

impl<'s> Worker<'s> {
    pub(crate) fn new(server: &'s Server, driver: Box<dyn Driver>, mailbox: Arc<Mailbox>) -> Self {
        let executor = Executor::new(server);
        Self {
            server,
            driver,
            mailbox,
            stats: Arc::clone(&executor.stats),
            log_follower: LogFollower::default(),
            slots: Vec::new(),
            tools: vec![Box::new((executor, Batch::default()))],
            runnable: Vec::new(),
            unflushed: Vec::new(),
            timers: BTreeSet::new(),
            spare_buffers: Vec::new(),
            spare_exemption: Exemption::default(),
            has_work: false,
            parked_turns: 0,
            fresh_output_bytes: 0,
        }
    }

    pub(crate) fn run(mut self) -> io::Result<()> {
        while !self.server.is_stopping() {
            let timeout = self.idle_time();
            self.turn(timeout)?;
        }
        // The last replies still have to leave.
        self.flush();
        self.driver.poll(Some(Duration::ZERO))
    }

    fn turn(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.driver.poll(timeout)?;
        self.stats.loop_turns.add(1);
        let mut due = mem::take(&mut self.runnable);
        (self.has_work, self.fresh_output_bytes) = (false, 0);
        self.mailbox.collect(&mut due);

        self.foresee();
        while let Some(event) = self.driver.next_event() {
            self.handle(event);
            if self.fresh_output_bytes > MAX_TURN_OUTPUT_BYTES {
                self.has_work = true;
                break;
            }
        }
        self.fire_timers();
        // Mail from this very turn, such as a pushed element for a waiter, leaves with it.
        self.mailbox.collect(&mut due);
        for id in due {
            if let Some(Slot::Resting(connection)) = self.slots.get_mut(id) {
                connection.runnable = false;
                self.run_session(id, &[]);
            }
        }
        self.flush();
        minium_allocator::settle();
        Ok(())
    }

    /// Lets the cache misses of clients that do not pipeline overlap with one another.
    fn foresee(&mut self) {
        let events = self.driver.coming_events();
        let inputs = events.iter().filter_map(|event| match event {
            Event::Received(id, chunk) => match self.slots.get(*id)? {
                Slot::Resting(connection) => Some((connection.session.client.db, &**chunk)),
                _ => None,
            },
            _ => None,
        });
        if events.len() >= MIN_FORESEEN_EVENTS
            && let Some((db, _)) = inputs.clone().next()
            && let Some(tools) = self.tools.last_mut()
        {
            let inputs = inputs.filter_map(|(own_db, input)| (own_db == db).then_some(input));
            tools.1.foresee(inputs, (&self.server.keyspace, db));
        }
    }

    /// How long the next poll may wait.
    fn idle_time(&mut self) -> Option<Duration> {
        let parked = !self.runnable.is_empty();
        self.parked_turns = if parked {
            self.parked_turns.saturating_add(1)
        } else {
            0
        };
        if self.has_work
            || (parked && self.parked_turns < EAGER_PARKED_TURNS)
            || !self.mailbox.may_sleep()
        {
            return Some(Duration::ZERO);
        }
        if parked {
            return Some(PARKED_REST);
        }
        let (deadline, _) = self.timers.first()?;
        let left = deadline.saturating_sub(self.server.keyspace.clock().advance());
        Some(Duration::from_millis(
            left.clamp(-1, 60_000).wrapping_add(1) as u64,
        ))
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Accepted(id, peer) => self.accept(id, *peer),
            Event::Received(id, chunk) => {
                self.stats.count_read(chunk.len());
                match &mut self.slots[id] {
                    Slot::Running { received, .. } => received.extend_from_slice(&chunk),
                    _ => self.run_session(id, &chunk),
                }
                self.driver.recycle(chunk);
            }
            Event::Finished(id) => {
                match &mut self.slots[id] {
                    Slot::Resting(connection) => connection.finished = true,
                    Slot::Running { finished, .. } => *finished = true,
                    Slot::Vacant => {}
                }
                self.run_session(id, &[]);
            }
            Event::Drained(id) => self.run_session(id, &[]),
            Event::Closed(id) => {
                if let Slot::Resting(connection) = mem::take(&mut self.slots[id]) {
                    self.forget(id, *connection);
                }
            }
        }
    }

    fn accept(&mut self, id: ConnectionId, peer: Peer) {
        if self.slots.len() <= id {
            self.slots.resize_with(id + 1, Slot::default);
        }
        let (clients, now) = (&self.server.clients, self.server.keyspace.clock().advance());
        let handle = Arc::new(Handle::new(
            clients.next_id(),
            peer,
            now,
            Some((Arc::clone(&self.mailbox), id)),
        ));
        if !handle.peer.loopback && self.server.is_protected() {
            return self.turn_away(id, PROTECTED);
        }
        if !clients.try_add(&handle, self.server.settings.current().maxclients.get()) {
            return self.turn_away(id, b"-ERR max number of clients reached\r\n");
        }
        self.stats.connections.add(1);

        let mut client = Client::new(handle);
        client.log_out(self.server);
        self.slots[id] = Slot::Resting(Box::new(Connection {
            session: Session::new(client),
            pause: Pause::NeedsInput,
            finished: false,
            runnable: false,
            unflushed: false,
            timer: None,
            held: None,
        }));
    }

    fn turn_away(&mut self, id: ConnectionId, error_line: &[u8]) {
        self.stats.rejected_connections.add(1);
        self.driver.send(id, &mut error_line.to_vec());
        self.driver.close(id);
    }

    fn forget(&mut self, id: ConnectionId, mut connection: Connection) {
        if let Some(deadline) = connection.timer {
            self.timers.remove(&(deadline, id));
        }
        let client = &mut connection.session.client;
        client.reset(self.server);
        self.server.clients.remove(client.handle.id);
    }

    /// Gives a resting session a turn.
    fn run_session(&mut self, id: ConnectionId, received: &[u8]) {
        let Slot::Resting(connection) = &self.slots[id] else {
            return;
        };
        let client_id = connection.session.client.handle.id;
        let running = Slot::Running {
            client_id,
            received: Vec::new(),
            finished: false,
        };
        let Slot::Resting(mut connection) = mem::replace(&mut self.slots[id], running) else {
            unreachable!("the slot was just read");
        };
        if connection.session.output.capacity() == 0 {
            connection.session.output = self.spare_buffers.pop().unwrap_or_default();
            self.spare_exemption
                .remove(connection.session.output.capacity());
        }

        let new_tools = || Box::new((Executor::new(self.server), Batch::default()));
        let mut tools = self.tools.pop().unwrap_or_else(new_tools);
        let (executor, batch) = &mut *tools;
        let held_bytes = connection
            .held
            .as_ref()
            .map_or(0, |(_, held, _)| held.len());
        let unsent_bytes = self.driver.unsent(id) + held_bytes;
        connection.pause = connection.session.run(
            received,
            &mut Turn {
                executor,
                batch,
                host: self,
                unsent_bytes,
            },
        );
        self.tools.push(tools);
        self.fresh_output_bytes += connection.session.output.len();

        match &mut self.slots[id] {
            Slot::Running {
                client_id: owner,
                received,
                finished,
            } if *owner == client_id => {
                connection.finished |= *finished;
                if !received.is_empty() {
                    connection.session.hold_input(received);
                    connection.pause = Pause::Yielded;
                }
                self.settle(id, connection);
            }
            // It closed during its own turn.
            _ => self.forget(id, *connection),
        }
    }

    /// Arranges for whatever the session now waits for.
    fn settle(&mut self, id: ConnectionId, mut connection: Box<Connection>) {
        let client = &mut connection.session.client;
        match connection.pause {
            Pause::Dropped => {
                self.slots[id] = Slot::Vacant;
                self.driver.abort(id);
                return self.forget(id, *connection);
            }
            Pause::Blocked if !client.waits_for_others() => {}
            Pause::NeedsInput | Pause::Blocked if connection.finished => {
                connection.pause = Pause::Quitting
            }
            Pause::Yielded | Pause::Parked => {
                self.has_work |= connection.pause == Pause::Yielded;
                if !mem::replace(&mut connection.runnable, true) {
                    self.runnable.push(id);
                }
            }
            _ => {}
        }
        if connection.pause == Pause::Quitting {
            client.quitting = true;
            client.reset(self.server);
        }

        let timer = client.waiter.as_ref().and_then(|waiter| waiter.alarm());
        if timer != connection.timer {
            if let Some(old) = mem::replace(&mut connection.timer, timer) {
                self.timers.remove(&(old, id));
            }
            self.timers.extend(timer.map(|deadline| (deadline, id)));
        }
        if !mem::replace(&mut connection.unflushed, true) {
            self.unflushed.push(id);
        }
        self.slots[id] = Slot::Resting(connection);
    }

    fn fire_timers(&mut self) {
        if self.timers.is_empty() {
            return;
        }
        let now = self.server.keyspace.clock().advance();
        while let Some(&(deadline, id)) = self.timers.first()
            && deadline < now
        {
            self.timers.pop_first();
            if let Slot::Resting(connection) = &mut self.slots[id]
                && let Some(waiter) = &connection.session.client.waiter
            {
                connection.timer = None;
                waiter.ring(self.server, now);
            }
        }
    }

    /// Hands output to the driver, once the log has all that it may show. No reply or message
    /// leaves by any other way.
    fn flush(&mut self) {
        let Horizon { tail, safe } = self.log_follower.flush(self.server);
        let mut unflushed = mem::take(&mut self.unflushed);
        for id in unflushed.drain(..) {
            let connection = match &mut self.slots[id] {
                Slot::Resting(connection) => connection,
                Slot::Running { .. } => {
                    self.unflushed.push(id);
                    continue;
                }
                Slot::Vacant => continue,
            };
            // An offset beyond the tail is one of an earlier log, which was synced at its end.
            let may_leave = |offset| offset <= safe || offset > tail;
            if let Some((_, mut held, _)) =
                connection.held.take_if(|(offset, ..)| may_leave(*offset))
            {
                self.stats.count_write(held.len());
                self.driver.send(id, &mut held);
            }
            let output = &mut connection.session.output;
            if safe < tail && connection.held.is_none() && !output.is_empty() {
                let exemption = Exemption::of(output.capacity());
                connection.held = Some((tail, mem::take(output), exemption));
                connection.session.client.exempt_buffers(output);
            }
            if connection.held.is_some() {
                self.unflushed.push(id);
                continue;
            }

            connection.unflushed = false;
            let mut output = mem::take(output);
            if !output.is_empty() {
                self.stats.count_write(output.len());
                self.driver.send(id, &mut output);
            }
            if self.spare_buffers.len() < MAX_SPARE_BUFFERS
                && (1..=MAX_SPARE_BUFFER_BYTES).contains(&output.capacity())
            {
                self.spare_exemption.add(output.capacity());
                self.spare_buffers.push(output);
            }
            let session = &mut connection.session;
            session.client.exempt_buffers(&session.output);

            match connection.pause {
                Pause::Backlogged => self.driver.watch_drain(id),
                Pause::Quitting => {
                    self.driver.close(id);
                    if let Slot::Resting(connection) = mem::take(&mut self.slots[id]) {
                        self.forget(id, *connection);
                    }
                }
                _ if connection.session.client.traffic.backlog_bytes() > 0 => {
                    self.driver.watch_drain(id)
                }
                _ => {}
            }
        }
        if self.unflushed.is_empty() {
            self.unflushed = unflushed;
        }
    }
}

impl Host for Worker<'_> {
    fn serve_others(&mut self) {
        if let Err(error) = self.turn(Some(Duration::ZERO)) {
            tracing::warn!("The I/O driver failed during a script: {error}");
        }
    }
}
