//! The io_uring backend: one system call a turn sends all replies and collects all requests.
#![allow(unsafe_code)]

mod probe;
mod ring;

use std::collections::VecDeque;
use std::io;
use std::mem;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, epoll, eventfd};
use socket2::Socket;

use crate::backend::{Backend, CHUNKS_PER_POLL, Signals};
use crate::connections::Connections;
use crate::{Chunk, ConnectionId, Listener, Waker};
pub(crate) use probe::probe;
use ring::{BUFFERS, Completion, Request, Ring};

// A request's tag holds its operation in the low byte, then the connection's generation and id.
const RECEIVE: u8 = 0;
const SEND: u8 = 1;
const WRITABLE: u8 = 2;
const CANCEL: u8 = 3;
const WAKE: u8 = 4;
const LISTEN: u8 = 5;

const GENERATION_MASK: u32 = (1 << 24) - 1;

#[derive(Clone, Copy, Default, PartialEq)]
enum Input {
    /// No receive is with the kernel, and none is planned.
    #[default]
    Stopped,
    /// The connection is in the `unarmed` list.
    Planned,
    Armed,
    Cancelled,
    /// The end of input lies behind the backlog.
    Ending,
    Ended,
}

#[derive(Default)]
struct Watch {
    /// Tells late completions from those of the id's next connection.
    generation: u32,
    input: Input,
    /// The last turn in which chunks were delivered, and how many.
    turn: u32,
    delivered: u8,
    /// Chunks beyond the connection's share of a turn. Receiving stops until they are delivered.
    backlog: VecDeque<Chunk>,
    /// How much of this turn's send the kernel took.
    sent: Option<u32>,
    full: bool,
}

impl Watch {
    fn tag(&self, id: ConnectionId, operation: u8) -> u64 {
        (id as u64) << 32 | u64::from(self.generation) << 8 | u64::from(operation)
    }

    fn claim_share(&mut self, turn: u32) -> bool {
        if mem::replace(&mut self.turn, turn) != turn {
            self.delivered = 0;
        }
        let granted = usize::from(self.delivered) < CHUNKS_PER_POLL;
        self.delivered += u8::from(granted);
        granted
    }
}

pub(crate) struct Uring {
    ring: Ring,
    wake: Arc<OwnedFd>,
    /// The listeners, behind an epoll descriptor. A request on a listener itself would keep it
    /// open until the kernel has torn the ring down, and a restart would find its port busy.
    listeners: OwnedFd,
    watches: Vec<Watch>,
    turn: u32,
    unarmed: VecDeque<ConnectionId>,
    backlogged: Vec<ConnectionId>,
    sending: Vec<ConnectionId>,
    /// Connections whose socket was found full in the last turn.
    filled: Vec<ConnectionId>,
    /// The tags of requests to cancel.
    unwanted: Vec<u64>,
}

impl Uring {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            ring: Ring::new()?,
            wake: Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?),
            listeners: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            watches: Vec::new(),
            turn: 0,
            unarmed: VecDeque::new(),
            backlogged: Vec::new(),
            sending: Vec::new(),
            filled: Vec::new(),
            unwanted: Vec::new(),
        })
    }

    fn watch_signal(&mut self, operation: u8) -> io::Result<()> {
        let fd = if operation == WAKE {
            &*self.wake
        } else {
            &self.listeners
        };
        self.ring
            .request(operation.into(), Request::WatchReadable(fd.as_raw_fd()))
    }

    fn deliver_backlogs(&mut self, connections: &mut Connections) {
        self.backlogged.retain(|&id| {
            let watch = &mut self.watches[id];
            while watch.claim_share(self.turn)
                && let Some(chunk) = watch.backlog.pop_front()
            {
                connections.received(id, chunk);
            }
            if !watch.backlog.is_empty() {
                return true;
            }
            watch.backlog.shrink_to_fit();
            resume(id, watch, &mut self.unarmed, connections);
            false
        });
    }

    /// Requests that name a socket are queued only here and in `send_and_wait`, just before they are
    /// submitted, so none can meet a descriptor that has been closed and reused.
    fn queue_requests(&mut self, connections: &Connections) -> io::Result<()> {
        for tag in self.unwanted.drain(..) {
            self.ring.request(CANCEL.into(), Request::Cancel(tag))?;
        }
        for id in self.filled.drain(..) {
            let watch = &self.watches[id];
            if let Some(socket) = connections.socket(id).filter(|_| watch.full) {
                let request = Request::AwaitWritable(socket.as_raw_fd());
                self.ring.request(watch.tag(id, WRITABLE), request)?;
            }
        }
        // Arming more receives than there are buffers would only make them fail again.
        for id in self.unarmed.drain(..self.unarmed.len().min(BUFFERS)) {
            let watch = &mut self.watches[id];
            if let Some(socket) = connections
                .socket(id)
                .filter(|_| watch.input == Input::Planned)
            {
                watch.input = Input::Armed;
                self.ring
                    .request(watch.tag(id, RECEIVE), Request::Receive(socket.as_raw_fd()))?;
            }
        }
        Ok(())
    }

    /// Sends what is due and waits, in one system call.
    fn send_and_wait(
        &mut self,
        connections: &mut Connections,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        connections.take_due(&mut self.sending);
        let mut busy =
            connections.is_busy() || !self.unarmed.is_empty() || !self.backlogged.is_empty();
        for &id in &self.sending {
            let Some(output) = connections.output(id) else {
                continue;
            };
            busy |= output.has_sequel;
            let watch = &mut self.watches[id];
            watch.sent = Some(output.bytes.len() as u32);
            // SAFETY: `connections` is not changed before `enter` below has returned.
            unsafe {
                self.ring
                    .send(watch.tag(id, SEND), output.socket.as_raw_fd(), output.bytes)?
            };
        }
        self.ring
            .enter(if busy { Some(Duration::ZERO) } else { timeout })
    }

    fn settle_sends(&mut self, connections: &mut Connections) {
        for id in self.sending.drain(..) {
            let watch = &mut self.watches[id];
            if let Some(count) = watch.sent.take()
                && connections.sent(id, count as usize)
            {
                watch.full = true;
                self.filled.push(id);
            }
        }
    }

    fn complete(&mut self, completion: Completion, connections: &mut Connections) {
        let (id, operation) = ((completion.tag >> 32) as ConnectionId, completion.tag as u8);
        let watch = &mut self.watches[id];
        if watch.tag(id, operation) != completion.tag {
            if let Some(chunk) = completion.chunk {
                connections.recycle(chunk);
            }
            return;
        }
        match (operation, completion.result) {
            (RECEIVE, _) => self.complete_receive(id, completion, connections),
            (SEND, count @ 0..) => watch.sent = Some(count as u32),
            (SEND, error) if error == -libc::EAGAIN => watch.sent = Some(0),
            (WRITABLE, 0..) => {
                watch.full = false;
                connections.writable(id);
            }
            _ => connections.hang_up(id),
        }
    }

    fn complete_receive(
        &mut self,
        id: ConnectionId,
        completion: Completion,
        connections: &mut Connections,
    ) {
        let watch = &mut self.watches[id];
        match completion.chunk {
            None => {}
            Some(chunk) if chunk.is_empty() => connections.recycle(chunk),
            Some(chunk) if !watch.backlog.is_empty() => watch.backlog.push_back(chunk),
            Some(chunk) if watch.claim_share(self.turn) => connections.received(id, chunk),
            Some(chunk) => {
                watch.backlog.push_back(chunk);
                self.backlogged.push(id);
                if watch.input == Input::Armed && completion.more {
                    watch.input = Input::Cancelled;
                    self.unwanted.push(watch.tag(id, RECEIVE));
                }
            }
        }
        if completion.more {
            return;
        }
        watch.input = match -completion.result {
            0 => Input::Ending,
            ..0 | libc::ENOBUFS | libc::ECANCELED => Input::Stopped,
            _ => return connections.hang_up(id),
        };
        if watch.backlog.is_empty() {
            resume(id, watch, &mut self.unarmed, connections);
        }
    }
}

/// Goes on with the input of a connection that has no backlog.
fn resume(
    id: ConnectionId,
    watch: &mut Watch,
    unarmed: &mut VecDeque<ConnectionId>,
    connections: &mut Connections,
) {
    match watch.input {
        Input::Stopped => {
            watch.input = Input::Planned;
            unarmed.push_back(id);
        }
        Input::Ending => {
            watch.input = Input::Ended;
            connections.input_ended(id);
        }
        _ => {}
    }
}

impl Backend for Uring {
    fn name(&self) -> &'static str {
        "io_uring"
    }

    fn waker(&self) -> Waker {
        let wake = self.wake.clone();
        // Every write is an edge, so the counter is never read; it would take 2^64 to fill it.
        Arc::new(move || _ = rustix::io::write(&wake, &1u64.to_ne_bytes()))
    }

    fn watch(&mut self, listener: &Listener) -> io::Result<()> {
        let data = epoll::EventData::new_u64(0);
        Ok(epoll::add(
            &self.listeners,
            listener.fd(),
            data,
            epoll::EventFlags::IN,
        )?)
    }

    fn start(&mut self) -> io::Result<()> {
        self.ring.enable()?;
        self.watch_signal(WAKE)?;
        self.watch_signal(LISTEN)
    }

    fn attach(&mut self, id: ConnectionId, _socket: &Socket) -> io::Result<()> {
        if id >= self.watches.len() {
            self.watches.resize_with(id + 1, Watch::default);
        }
        self.watches[id].input = Input::Planned;
        self.unarmed.push_back(id);
        Ok(())
    }

    fn detach(&mut self, id: ConnectionId, _socket: &Socket) {
        let watch = mem::take(&mut self.watches[id]);
        self.watches[id].generation = (watch.generation + 1) & GENERATION_MASK;
        if watch.input == Input::Armed {
            self.unwanted.push(watch.tag(id, RECEIVE));
        }
        if watch.full {
            self.unwanted.push(watch.tag(id, WRITABLE));
        }
        if !watch.backlog.is_empty() {
            self.backlogged.retain(|&other| other != id);
        }
    }

    fn turn(
        &mut self,
        connections: &mut Connections,
        timeout: Option<Duration>,
    ) -> io::Result<Signals> {
        self.turn = self.turn.wrapping_add(1);
        self.deliver_backlogs(connections);
        self.ring.refill(&mut connections.pool);
        self.queue_requests(connections)?;
        self.send_and_wait(connections, timeout)?;

        let mut signals = Signals::default();
        while let Some(completion) = self.ring.next_completion()? {
            match completion.tag as u8 {
                CANCEL => {}
                signal @ (WAKE | LISTEN) => {
                    signals.woken |= signal == WAKE;
                    signals.listener_ready |= signal == LISTEN;
                    if !completion.more {
                        self.watch_signal(signal)?;
                    }
                }
                _ => self.complete(completion, connections),
            }
        }
        self.settle_sends(connections);
        Ok(signals)
    }
}
