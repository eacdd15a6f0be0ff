//! The mio backend: epoll or kqueue, then one read and one write for each request.

use std::io::{self, ErrorKind, Read};
use std::mem;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use socket2::Socket;

use crate::backend::{Backend, CHUNKS_PER_POLL, Signals};
use crate::buffers::CHUNK_BYTES;
use crate::connections::Connections;
use crate::{Chunk, ConnectionId, Listener, Waker};

const EVENTS_PER_POLL: usize = 256;

const WAKER: Token = Token(usize::MAX);
const LISTENER: Token = Token(usize::MAX - 1);

#[derive(Clone, Copy, Default, PartialEq)]
enum Input {
    #[default]
    Awaited,
    /// The connection is in the `readable` list.
    Ready,
    Ended,
}

#[derive(Clone, Copy, Default)]
struct Watch {
    input: Input,
    /// The end of input has been announced, so no further edge will come.
    ending: bool,
    full: bool,
    /// Asked for only once the socket has been full, since most never are.
    reports_writable: bool,
}

pub(crate) struct Readiness {
    poll: Poll,
    events: Events,
    waker: Arc<mio::Waker>,
    watches: Vec<Watch>,
    readable: Vec<ConnectionId>,
    sending: Vec<ConnectionId>,
}

impl Readiness {
    pub fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self {
            waker: Arc::new(mio::Waker::new(poll.registry(), WAKER)?),
            poll,
            events: Events::with_capacity(EVENTS_PER_POLL),
            watches: Vec::new(),
            readable: Vec::new(),
            sending: Vec::new(),
        })
    }

    fn write(&mut self, id: ConnectionId, connections: &mut Connections) -> io::Result<()> {
        let Some(output) = connections.output(id) else {
            return Ok(());
        };
        let fd = output.socket.as_raw_fd();
        let count = match output
            .socket
            .send_with_flags(output.bytes, libc::MSG_NOSIGNAL)
        {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            result => result?,
        };
        let watch = &mut self.watches[id];
        watch.full = connections.sent(id, count);
        if watch.full && !mem::replace(&mut watch.reports_writable, true) {
            let both = Interest::READABLE | Interest::WRITABLE;
            self.poll
                .registry()
                .reregister(&mut SourceFd(&fd), Token(id), both)?;
        }
        Ok(())
    }

    fn note_events(&mut self, connections: &mut Connections) -> Signals {
        let mut signals = Signals::default();
        for event in &self.events {
            match event.token() {
                WAKER => signals.woken = true,
                LISTENER => signals.listener_ready = true,
                Token(id) => {
                    let watch = &mut self.watches[id];
                    let broken = event.is_error() || event.is_write_closed();
                    watch.ending |= broken || event.is_read_closed();
                    if (event.is_readable() || watch.ending) && watch.input == Input::Awaited {
                        watch.input = Input::Ready;
                        self.readable.push(id);
                    }
                    if (event.is_writable() || broken) && mem::take(&mut watch.full) {
                        connections.writable(id);
                    }
                }
            }
        }
        signals
    }
}

/// Reads one poll's share, and says what is left.
fn read(id: ConnectionId, ending: bool, connections: &mut Connections) -> Input {
    for _ in 0..CHUNKS_PER_POLL {
        let mut buffer = connections.pool.take_chunk();
        let result = match connections.socket(id) {
            Some(mut socket) => socket.read(&mut buffer),
            None => Err(ErrorKind::NotConnected.into()),
        };
        let Ok(len @ 1..) = result else {
            connections.pool.put_chunk(buffer);
            match result {
                Ok(_) => connections.input_ended(id),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Input::Awaited,
                Err(_) => connections.hang_up(id),
            }
            return Input::Ended;
        };
        connections.received(id, Chunk { buffer, len });
        // A short read has emptied the socket; confirming that would cost a system call.
        if len < CHUNK_BYTES && !ending {
            return Input::Awaited;
        }
    }
    Input::Ready
}

impl Backend for Readiness {
    fn name(&self) -> &'static str {
        "mio"
    }

    fn waker(&self) -> Waker {
        let waker = self.waker.clone();
        // This fails only when the loop is gone, and then there is nobody to wake.
        Arc::new(move || drop(waker.wake()))
    }

    fn watch(&mut self, listener: &Listener) -> io::Result<()> {
        let fd = listener.fd().as_raw_fd();
        self.poll
            .registry()
            .register(&mut SourceFd(&fd), LISTENER, Interest::READABLE)
    }

    fn attach(&mut self, id: ConnectionId, socket: &Socket) -> io::Result<()> {
        if id >= self.watches.len() {
            self.watches.resize_with(id + 1, Watch::default);
        }
        socket.set_nonblocking(true)?;
        let fd = socket.as_raw_fd();
        self.poll
            .registry()
            .register(&mut SourceFd(&fd), Token(id), Interest::READABLE)
    }

    fn detach(&mut self, id: ConnectionId, socket: &Socket) {
        // Closing the socket ends its registration too, unless a child process shares it.
        let _ = self
            .poll
            .registry()
            .deregister(&mut SourceFd(&socket.as_raw_fd()));
        if mem::take(&mut self.watches[id]).input == Input::Ready {
            self.readable.retain(|&other| other != id);
        }
    }

    fn turn(
        &mut self,
        connections: &mut Connections,
        timeout: Option<Duration>,
    ) -> io::Result<Signals> {
        let mut sending = mem::take(&mut self.sending);
        connections.take_due(&mut sending);
        for id in sending.drain(..) {
            if self.write(id, connections).is_err() {
                connections.hang_up(id);
            }
        }
        self.sending = sending;

        let busy = connections.is_busy() || !self.readable.is_empty();
        let timeout = if busy { Some(Duration::ZERO) } else { timeout };
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() == ErrorKind::Interrupted => self.events.clear(),
            result => result?,
        }

        let signals = self.note_events(connections);
        self.readable.retain(|&id| {
            let watch = &mut self.watches[id];
            watch.input = read(id, watch.ending, connections);
            watch.input == Input::Ready
        });
        Ok(signals)
    }
}
