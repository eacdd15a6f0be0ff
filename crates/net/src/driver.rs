//! What an event loop offers to the code that serves its connections.

use std::collections::VecDeque;
use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

/// A small, dense index. It is reused only after its [`Event::Closed`] has been taken.
pub type ConnectionId = usize;

/// The two ends of a connection.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    /// `ip:port`, or `path:0` for a Unix socket.
    pub remote: String,
    pub local: String,
    pub fd: i32,
    pub unix: bool,
    /// Whether the remote end is this machine: loopback, or a Unix socket.
    pub loopback: bool,
    pub tls: bool,
}

impl Peer {
    /// Asks the kernel whether the other end has sent all that it will, which its driver may not
    /// have noticed yet. Once the driver has closed the connection, the answer is arbitrary.
    #[allow(unsafe_code)]
    pub fn has_finished(&self) -> bool {
        let mut socket = libc::pollfd {
            fd: self.fd,
            #[cfg(target_os = "linux")]
            events: libc::POLLRDHUP,
            #[cfg(not(target_os = "linux"))]
            events: libc::POLLHUP,
            revents: 0,
        };
        // SAFETY: it is given one valid `pollfd`, and changes no descriptor.
        unsafe { libc::poll(&raw mut socket, 1, 0) > 0 }
    }
}

/// Received bytes, on loan from the driver until [`Driver::recycle`].
pub struct Chunk {
    pub(crate) buffer: Box<[u8]>,
    pub(crate) len: usize,
}

impl Deref for Chunk {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

pub enum Event {
    Accepted(ConnectionId, Box<Peer>),
    Received(ConnectionId, Chunk),
    /// The other end will send no more, but may still read.
    Finished(ConnectionId),
    /// Everything given to [`Driver::send`] has left, after [`Driver::watch_drain`].
    Drained(ConnectionId),
    /// The connection's last event, whichever side ended it.
    Closed(ConnectionId),
}

/// Ends a [`Driver::poll`] from any thread, or the next one if none is under way.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// An event loop. Events are pulled, so a caller may poll again while it still holds a chunk.
pub trait Driver {
    fn name(&self) -> &'static str;

    fn waker(&self) -> Waker;

    /// Starts the queued sends, then waits for events, a wake-up or the timeout.
    fn poll(&mut self, timeout: Option<Duration>) -> io::Result<()>;

    fn next_event(&mut self) -> Option<Event>;

    /// What [`Self::next_event`] has yet to look at.
    fn coming_events(&self) -> &VecDeque<Event>;

    fn recycle(&mut self, chunk: Chunk);

    /// Queues `bytes`, and leaves an empty buffer in their place.
    fn send(&mut self, connection: ConnectionId, bytes: &mut Vec<u8>);

    /// The queued bytes that the kernel has not taken yet.
    fn unsent(&self, connection: ConnectionId) -> usize;

    /// Asks for one [`Event::Drained`].
    fn watch_drain(&mut self, connection: ConnectionId);

    /// Closes once the queued bytes have left. Nothing more is received.
    fn close(&mut self, connection: ConnectionId);

    /// Closes at once, dropping the queued bytes.
    fn abort(&mut self, connection: ConnectionId);
}
