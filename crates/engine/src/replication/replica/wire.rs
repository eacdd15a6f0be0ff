//! The connection to a primary, which waits only as long as that makes sense.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use minium_collections::UnixMillis;
use minium_net::Peer;
use minium_resp::encode_command;

use crate::Server;
use crate::client::Handle;

const MAX_LINE_BYTES: usize = 4096;
const KEEPALIVE_MILLIS: i64 = 1000;

/// Reads of `S` must time out now and then. The link is listed among the clients while this lives.
pub(super) struct Wire<'s, S> {
    socket: S,
    server: &'s Server,
    number: u64,
    pub(super) handle: Arc<Handle>,
    pub(super) heard_at: UnixMillis,
    spoke_at: UnixMillis,
    /// Whether the primary expects signs of life, as it does during a full sync.
    pub(super) keeps_alive: bool,
    /// What was read too early, and is read again first.
    pub(super) returned: io::Cursor<Vec<u8>>,
}

impl<S> Drop for Wire<'_, S> {
    fn drop(&mut self) {
        self.server.clients.remove(self.handle.id);
    }
}

impl<'s, S: Read + Write> Wire<'s, S> {
    pub(super) fn new(server: &'s Server, number: u64, socket: S, peer: Peer) -> Self {
        let now = server.keyspace.clock().advance();
        Self {
            socket,
            server,
            number,
            handle: Arc::new(Handle::new(server.clients.next_id(), peer, now, None)),
            heard_at: now,
            spoke_at: now,
            keeps_alive: false,
            returned: io::Cursor::default(),
        }
    }

    pub(super) fn send(&mut self, command: &[&str]) -> io::Result<()> {
        let mut bytes = Vec::new();
        encode_command(&mut bytes, command);
        self.write(&bytes)
    }

    /// Whether nothing has been sent for so long that the primary may wonder.
    pub(super) fn is_due_to_speak(&self) -> bool {
        self.server.keyspace.clock().advance() - self.spoke_at >= KEEPALIVE_MILLIS
    }

    pub(super) fn keep_alive(&mut self) -> io::Result<()> {
        if self.keeps_alive && self.is_due_to_speak() {
            self.write(b"\n")?;
        }
        Ok(())
    }

    /// The next line that is not empty. The primary sends empty ones to keep the link alive.
    pub(super) fn read_line(&mut self) -> io::Result<String> {
        let (mut line, mut byte) = (Vec::new(), [0]);
        while line.len() < MAX_LINE_BYTES {
            self.read_exact(&mut byte)?;
            match byte {
                [b'\n'] if !line.is_empty() => return Ok(String::from_utf8_lossy(&line).into()),
                [b'\r' | b'\n'] => {}
                [byte] => line.push(byte),
            }
        }
        Err(io::Error::other("it does not answer as a Redis server"))
    }

    /// Reads what has arrived, which may be nothing.
    pub(super) fn poll(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (server, upstream) = (self.server, &self.server.replication.upstream);
        if self.handle.is_killed() || server.is_stopping() || !upstream.is_current(self.number) {
            return Err(io::Error::other("it was closed on this side"));
        }
        if let count @ 1.. = self.returned.read(buffer)? {
            return Ok(count);
        }
        self.keep_alive()?;

        let result = self.socket.read(buffer);
        let now = server.keyspace.clock().advance();
        match result {
            Ok(0) => Err(io::Error::other("the primary closed it")),
            Ok(count) => {
                self.heard_at = now;
                upstream.update(self.number, |state| {
                    state.heard_at = now;
                    state.received_bytes += count as u64;
                });
                Ok(count)
            }
            Err(error)
                if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Err(error)
            }
            Err(_) if now - self.heard_at > server.settings.current().repl_timeout.0 * 1000 => {
                Err(io::Error::other("the primary was silent for repl-timeout"))
            }
            Err(_) => Ok(0),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.spoke_at = self.server.keyspace.clock().now();
        self.socket.write_all(bytes)?;
        self.socket.flush()
    }
}

impl<S: Read + Write> Read for Wire<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            if let count @ 1.. = self.poll(buffer)? {
                return Ok(count);
            }
        }
        Ok(0)
    }
}
