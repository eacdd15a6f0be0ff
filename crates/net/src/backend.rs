//! What the event loop needs from the kernel.

use std::io;
use std::time::Duration;

use socket2::Socket;

use crate::connections::Connections;
use crate::{ConnectionId, Listener, Waker};

/// The most chunks that one connection delivers in one poll, so that a flood starves nobody.
pub(crate) const CHUNKS_PER_POLL: usize = 8;

/// What a turn saw besides traffic.
#[derive(Default)]
pub(crate) struct Signals {
    pub woken: bool,
    pub listener_ready: bool,
}

pub(crate) trait Backend: Send {
    fn name(&self) -> &'static str;

    /// Makes a turn end with [`Signals::woken`].
    fn waker(&self) -> Waker;

    /// Makes a turn end with [`Signals::listener_ready`] whenever a connection arrives.
    fn watch(&mut self, listener: &Listener) -> io::Result<()>;

    /// Called once, on the thread that will take the turns.
    fn start(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn attach(&mut self, id: ConnectionId, socket: &Socket) -> io::Result<()>;

    /// Forgets a socket that is about to be closed.
    fn detach(&mut self, id: ConnectionId, socket: &Socket);

    /// Sends what is due, waits, and reports what happened to `connections`.
    fn turn(
        &mut self,
        connections: &mut Connections,
        timeout: Option<Duration>,
    ) -> io::Result<Signals>;
}
