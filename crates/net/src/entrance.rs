//! Connections that start inside the process.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use crate::Peer;
use crate::acceptor::Door;
use crate::listener::Arrival;

/// Lets a gateway in this process connect on behalf of its own clients.
#[derive(Clone)]
pub struct Entrance(pub(crate) Door);

impl Entrance {
    /// Opens a blocking connection, which the driver reports as accepted from `peer`.
    pub fn connect(&self, peer: Peer) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        theirs.set_nonblocking(true)?;
        self.0.admit(Arrival {
            peer: Box::new(Peer {
                fd: theirs.as_raw_fd(),
                ..peer
            }),
            socket: theirs.into(),
            tls: None,
        });
        Ok(ours)
    }
}
