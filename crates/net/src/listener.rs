//! Listening sockets.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use crate::tls::Session;
use crate::{Peer, TlsServer};

pub(crate) const KEEPALIVE: Duration = Duration::from_secs(300);
const KEEPALIVE_PROBES: u32 = 3;

/// The kernel lowers this to its own limit.
const UNIX_BACKLOG: i32 = 4096;

/// A bound socket. Connections wait in its backlog until a driver polls.
pub struct Listener {
    socket: Socket,
    /// The file of a Unix socket, removed on drop.
    path: Option<PathBuf>,
    tls: Option<TlsServer>,
}

/// An accepted connection on its way to the driver that will serve it.
pub(crate) struct Arrival {
    pub socket: Socket,
    pub peer: Box<Peer>,
    pub tls: Option<Box<Session>>,
}

impl Listener {
    /// Listens on `address`, and fails if anyone else does. An IPv6 address serves IPv6 only.
    pub fn tcp(address: SocketAddr, backlog: u32) -> io::Result<Self> {
        let socket = Socket::from(Self::blocking_tcp(address, backlog)?);
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            path: None,
            tls: None,
        })
    }

    /// The same for a thread that accepts by itself.
    pub fn blocking_tcp(address: SocketAddr, backlog: u32) -> io::Result<TcpListener> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        // Accepted sockets inherit these, which saves five system calls a connection.
        socket.set_tcp_nodelay(true)?;
        keep_alive(&socket, KEEPALIVE)?;

        socket.bind(&address.into())?;
        socket.listen(backlog.try_into().unwrap_or(i32::MAX))?;
        Ok(socket.into())
    }

    /// Listens at `path`, replacing a socket that nobody listens on any more.
    /// `permissions` of zero leave the file's mode to the umask.
    pub fn unix(path: &Path, permissions: u32) -> io::Result<Self> {
        if is_abandoned_socket(path) {
            fs::remove_file(path)?;
        }
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        socket.bind(&SockAddr::unix(path)?)?;

        let path = std::path::absolute(path)?;
        if permissions != 0 {
            fs::set_permissions(&path, Permissions::from_mode(permissions))?;
        }
        socket.listen(UNIX_BACKLOG)?;
        Ok(Self {
            socket,
            path: Some(path),
            tls: None,
        })
    }

    /// Probes a TCP client after this much silence instead of five minutes; zero never does.
    pub fn with_keepalive(self, silence: Duration) -> io::Result<Self> {
        keep_alive(&self.socket, silence)?;
        Ok(self)
    }

    /// Makes every connection speak TLS, with whatever `tls` holds when it arrives.
    pub fn with_tls(mut self, tls: TlsServer) -> Self {
        self.tls = Some(tls);
        self
    }

    /// The bound address, or `None` for a Unix socket.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.socket.local_addr().ok()?.as_socket()
    }

    pub(crate) fn fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    pub(crate) fn accept(&self) -> io::Result<Arrival> {
        let (socket, remote) = self.socket.accept()?;
        let peer = Box::new(Peer {
            remote: self.describe(&remote),
            local: self.describe(&socket.local_addr()?),
            fd: socket.as_raw_fd(),
            unix: self.path.is_some(),
            loopback: remote
                .as_socket()
                .is_none_or(|address| address.ip().is_loopback()),
            tls: self.tls.is_some(),
        });
        let tls = self.tls.as_ref().map(TlsServer::accept).transpose()?;
        Ok(Arrival { socket, peer, tls })
    }

    fn describe(&self, address: &SockAddr) -> String {
        match &self.path {
            Some(path) => format!("{}:0", path.display()),
            None => address
                .as_socket()
                .map(|address| address.to_string())
                .unwrap_or_default(),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            // A file left behind is replaced at the next start.
            let _ = fs::remove_file(path);
        }
    }
}

/// The other end is probed after `silence`, and given up after as long again.
pub(crate) fn keep_alive(socket: &Socket, silence: Duration) -> io::Result<()> {
    if silence.is_zero() {
        return socket.set_keepalive(false);
    }
    let interval = (silence / KEEPALIVE_PROBES).max(Duration::from_secs(1));
    socket.set_tcp_keepalive(
        &TcpKeepalive::new()
            .with_time(silence)
            .with_interval(interval)
            .with_retries(KEEPALIVE_PROBES),
    )
}

fn is_abandoned_socket(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && UnixStream::connect(path)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn accepted_sockets_inherit_the_listeners_options() {
        for seconds in [0, 1, 60] {
            let silence = Duration::from_secs(seconds);
            let listener = Listener::tcp(([127, 0, 0, 1], 0).into(), 1).unwrap();
            let listener = listener.with_keepalive(silence).unwrap();
            listener.socket.set_nonblocking(false).unwrap();
            let _client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();

            let socket = listener.accept().unwrap().socket;
            assert!(socket.tcp_nodelay().unwrap());
            assert_eq!(socket.keepalive().unwrap(), seconds > 0);
            assert!(seconds == 0 || socket.tcp_keepalive_time().unwrap() == silence);
        }
    }
}
