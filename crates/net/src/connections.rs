//! The life of every connection of a driver, from arrival to the closing of its socket.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::net::Shutdown;
use std::time::{Duration, Instant};

use slab::Slab;
use socket2::Socket;

use crate::buffers::{Outbox, Pool};
use crate::listener::Arrival;
use crate::tls::{Progress, Session};
use crate::{Chunk, ConnectionId, Event};

/// How long a closed connection may go without taking any of its last bytes, or hanging up.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// The most that is offered to the kernel for one connection in one poll.
const SEND_BYTES: usize = 1024 * 1024;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Open,
    /// Closed from this side, with bytes left to send.
    Flushing,
    /// [`Event::Closed`] is queued. The socket may linger until the other end hangs up: closing
    /// it with unread input would reset the connection and destroy the replies in transit.
    Over,
    /// [`Event::Closed`] was taken.
    Forgotten,
}

struct Connection {
    socket: Option<Socket>,
    tls: Option<Box<Session>>,
    /// Already encrypted, if the connection speaks TLS.
    outbox: Outbox,
    phase: Phase,
    close_by: Option<Instant>,
    /// The caller has closed it, and wants no event but the last.
    dismissed: bool,
    input_ended: bool,
    drain_watched: bool,
}

/// Bytes for a backend to send.
pub(crate) struct Output<'a> {
    pub socket: &'a Socket,
    pub bytes: &'a [u8],
    /// Whether sending them all leads to more work, which must not wait for the next event.
    pub has_sequel: bool,
}

#[derive(Default)]
pub(crate) struct Connections {
    pub pool: Pool,
    table: Slab<Connection>,
    events: VecDeque<Event>,
    /// Connections with output, except those that wait for room in their socket.
    due: Vec<ConnectionId>,
    /// Sockets that the backend must forget before they are closed and their ids reused.
    retired: Vec<(ConnectionId, Socket)>,
    deadlines: BTreeSet<(Instant, ConnectionId)>,
}

/// What the caller of the driver asks.
impl Connections {
    pub fn next_event(&mut self) -> Option<Event> {
        loop {
            match self.events.pop_front()? {
                Event::Received(id, chunk) if self.table[id].dismissed => self.recycle(chunk),
                Event::Finished(id) | Event::Drained(id) if self.table[id].dismissed => {}
                Event::Closed(id) => {
                    self.table[id].phase = Phase::Forgotten;
                    self.release_if_unused(id);
                    return Some(Event::Closed(id));
                }
                event => return Some(event),
            }
        }
    }

    pub fn coming_events(&self) -> &VecDeque<Event> {
        &self.events
    }

    pub fn recycle(&mut self, chunk: Chunk) {
        self.pool.put_chunk(chunk.buffer);
    }

    pub fn send(&mut self, id: ConnectionId, bytes: &mut Vec<u8>) {
        match self.table.get(id) {
            Some(connection) if connection.phase != Phase::Open => {}
            Some(Connection { tls: None, .. }) => self.queue(id, bytes),
            Some(_) => self.send_encrypted(id, bytes),
            None => {}
        }
        bytes.clear();
    }

    pub fn unsent(&self, id: ConnectionId) -> usize {
        self.table
            .get(id)
            .map_or(0, |connection| connection.outbox.unsent().len())
    }

    pub fn watch_drain(&mut self, id: ConnectionId) {
        if let Some(connection) = self.table.get_mut(id)
            && connection.phase == Phase::Open
        {
            if connection.outbox.is_empty() {
                self.events.push_back(Event::Drained(id));
            } else {
                connection.drain_watched = true;
            }
        }
    }

    pub fn close(&mut self, id: ConnectionId) {
        let Some(connection) = self.table.get_mut(id) else {
            return;
        };
        connection.dismissed = true;
        self.start_closing(id);
    }

    pub fn abort(&mut self, id: ConnectionId) {
        if let Some(connection) = self.table.get_mut(id) {
            connection.dismissed = true;
            self.hang_up(id);
        }
    }
}

/// What the event loop asks.
impl Connections {
    pub fn vacant_id(&self) -> ConnectionId {
        self.table.vacant_key()
    }

    pub fn insert(&mut self, arrival: Arrival) {
        let handshaking = arrival.tls.as_ref().is_some_and(|tls| tls.is_handshaking());
        let id = self.table.insert(Connection {
            tls: arrival.tls,
            socket: Some(arrival.socket),
            outbox: Outbox::default(),
            phase: Phase::Open,
            close_by: None,
            dismissed: false,
            input_ended: false,
            drain_watched: false,
        });
        self.events.push_back(Event::Accepted(id, arrival.peer));
        if handshaking {
            self.set_deadline(id, Some(Instant::now() + HANDSHAKE_TIMEOUT));
        }
    }

    /// Closes the sockets of ended connections, showing each to `detach` first.
    pub fn close_retired(&mut self, mut detach: impl FnMut(ConnectionId, &Socket)) {
        if self.retired.is_empty() {
            return;
        }
        for (id, socket) in self.retired.drain(..) {
            detach(id, &socket);
        }
        self.due
            .retain(|&id| self.table.get(id).is_some_and(|due| due.socket.is_some()));
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    pub fn hang_up_overdue(&mut self) {
        while let Some(&(deadline, id)) = self.deadlines.first()
            && deadline <= Instant::now()
        {
            self.hang_up(id);
        }
    }
}

/// What a backend asks and reports. A report may come after its connection has ended.
impl Connections {
    /// Whether there is work to do before waiting for the kernel.
    pub fn is_busy(&self) -> bool {
        !self.events.is_empty() || !self.due.is_empty()
    }

    pub fn socket(&self, id: ConnectionId) -> Option<&Socket> {
        self.table.get(id)?.socket.as_ref()
    }

    /// Trades an empty list for the connections whose [`Self::output`] should be sent now.
    pub fn take_due(&mut self, empty: &mut Vec<ConnectionId>) {
        mem::swap(&mut self.due, empty);
    }

    pub fn output(&self, id: ConnectionId) -> Option<Output<'_>> {
        let connection = self.table.get(id)?;
        let unsent = connection.outbox.unsent();
        if unsent.is_empty() {
            return None;
        }
        Some(Output {
            socket: connection.socket.as_ref()?,
            bytes: &unsent[..unsent.len().min(SEND_BYTES)],
            has_sequel: unsent.len() > SEND_BYTES
                || connection.drain_watched
                || connection.phase == Phase::Flushing,
        })
    }

    /// The kernel took `count` bytes of the output. Returns true if that was not all of it: the
    /// socket is full, and the backend owes a call to [`Self::writable`].
    pub fn sent(&mut self, id: ConnectionId, count: usize) -> bool {
        let Some(output) = self.output(id) else {
            return false;
        };
        let full = count < output.bytes.len();

        let connection = &mut self.table[id];
        connection.outbox.advance(count, &mut self.pool);
        if connection.outbox.is_empty() {
            if mem::take(&mut connection.drain_watched) {
                self.events.push_back(Event::Drained(id));
            }
        } else if !full {
            self.due.push(id);
        }
        if connection.phase == Phase::Flushing && count > 0 {
            self.continue_closing(id);
        }
        full
    }

    pub fn writable(&mut self, id: ConnectionId) {
        self.due.push(id);
    }

    pub fn received(&mut self, id: ConnectionId, chunk: Chunk) {
        match self.table.get(id) {
            Some(connection) if connection.phase == Phase::Open => {
                if connection.tls.is_some() {
                    self.receive_encrypted(id, chunk);
                } else {
                    self.events.push_back(Event::Received(id, chunk));
                }
            }
            _ => self.recycle(chunk),
        }
    }

    pub fn input_ended(&mut self, id: ConnectionId) {
        let Some(connection) = self.table.get_mut(id) else {
            return;
        };
        connection.input_ended = true;
        match connection.phase {
            Phase::Open
                if connection
                    .tls
                    .as_ref()
                    .is_some_and(|tls| tls.has_finished()) => {}
            Phase::Open => self.events.push_back(Event::Finished(id)),
            Phase::Flushing => {}
            Phase::Over | Phase::Forgotten => self.hang_up(id),
        }
    }

    /// Drops the socket and whatever was queued for it.
    pub fn hang_up(&mut self, id: ConnectionId) {
        let Some(connection) = self.table.get_mut(id) else {
            return;
        };
        let Some(socket) = connection.socket.take() else {
            return;
        };
        connection.outbox.clear(&mut self.pool);
        self.retired.push((id, socket));
        self.set_deadline(id, None);
        self.announce_closed(id);
        self.release_if_unused(id);
    }
}

impl Connections {
    fn queue(&mut self, id: ConnectionId, bytes: &mut Vec<u8>) {
        if bytes.is_empty() {
            return;
        }
        let outbox = &mut self.table[id].outbox;
        if outbox.is_empty() {
            self.due.push(id);
        }
        outbox.push(bytes, &mut self.pool);
    }

    /// Queues `plain`, behind any records that the TLS session wants to send for itself.
    fn send_encrypted(&mut self, id: ConnectionId, plain: &[u8]) {
        let Some(tls) = &mut self.table[id].tls else {
            return;
        };
        let mut records = self.pool.take_output();
        match tls.encrypt(plain, &mut records) {
            Ok(()) => self.queue(id, &mut records),
            Err(_) => self.hang_up(id),
        }
        self.pool.put_output(records);
    }

    fn receive_encrypted(&mut self, id: ConnectionId, records: Chunk) {
        let Some(tls) = &mut self.table[id].tls else {
            return;
        };
        let progress = tls.decrypt(&records, &mut self.pool, |chunk| {
            self.events.push_back(Event::Received(id, chunk));
        });
        self.recycle(records);
        match progress {
            Ok(Progress::Handshaking) => {}
            Ok(Progress::Established) => self.set_deadline(id, None),
            Ok(Progress::Finished) => {
                self.set_deadline(id, None);
                self.events.push_back(Event::Finished(id));
            }
            Err(error) => {
                tracing::debug!("Closing a TLS connection: {error}");
                return self.start_closing(id);
            }
        }
        self.send_encrypted(id, &[]);
    }

    fn start_closing(&mut self, id: ConnectionId) {
        let connection = &mut self.table[id];
        if connection.phase != Phase::Open {
            return;
        }
        connection.phase = Phase::Flushing;
        if let Some(tls) = &mut connection.tls {
            tls.close();
            self.send_encrypted(id, &[]);
        }
        self.continue_closing(id);
    }

    fn continue_closing(&mut self, id: ConnectionId) {
        if self.socket(id).is_none() {
            return;
        }
        self.set_deadline(id, Some(Instant::now() + CLOSE_TIMEOUT));
        let connection = &self.table[id];
        if !connection.outbox.is_empty() {
            return;
        }
        let lingers = !connection.input_ended
            && self
                .socket(id)
                .is_some_and(|socket| socket.shutdown(Shutdown::Write).is_ok());
        if lingers {
            self.announce_closed(id);
        } else {
            self.hang_up(id);
        }
    }

    fn announce_closed(&mut self, id: ConnectionId) {
        let phase = &mut self.table[id].phase;
        if matches!(phase, Phase::Open | Phase::Flushing) {
            *phase = Phase::Over;
            self.events.push_back(Event::Closed(id));
        }
    }

    fn set_deadline(&mut self, id: ConnectionId, deadline: Option<Instant>) {
        if let Some(previous) = mem::replace(&mut self.table[id].close_by, deadline) {
            self.deadlines.remove(&(previous, id));
        }
        self.deadlines
            .extend(deadline.map(|deadline| (deadline, id)));
    }

    fn release_if_unused(&mut self, id: ConnectionId) {
        let connection = &self.table[id];
        if connection.phase == Phase::Forgotten && connection.socket.is_none() {
            self.table.remove(id);
        }
    }
}
