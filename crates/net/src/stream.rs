//! Outgoing connections, for threads that may block.

use std::io::{self, ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustls::ClientConnection;
use socket2::{SockAddr, Socket};

use crate::listener::{Arrival, KEEPALIVE, keep_alive};
use crate::tls::Session;
use crate::{Peer, TlsClient};

/// A blocking connection over TCP, TLS or a Unix socket. A read or write that outlasts its
/// timeout fails with [`ErrorKind::WouldBlock`], and can be tried again.
pub struct Stream {
    socket: Socket,
    tls: Option<Box<ClientConnection>>,
}

/// Ends the reads and writes of a [`Stream`] from another thread.
pub struct Interrupter(Socket);

impl Interrupter {
    pub fn interrupt(&self) {
        // This fails only if the connection has ended already.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Stream {
    /// Connects to the first address of `host` that answers. `timeout` applies to each attempt,
    /// to the TLS handshake, and to later reads and writes until [`Self::set_timeout`].
    pub fn connect(
        host: &str,
        port: u16,
        tls: Option<&TlsClient>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let mut outcome = Err(io::Error::new(
            ErrorKind::NotFound,
            format!("{host} has no address"),
        ));
        for address in (host, port).to_socket_addrs()? {
            outcome = TcpStream::connect_timeout(&address, timeout);
            if outcome.is_ok() {
                break;
            }
        }
        let socket = Socket::from(outcome?);
        socket.set_tcp_nodelay(true)?;
        keep_alive(&socket, KEEPALIVE)?;

        let mut stream = Self { socket, tls: None };
        stream.set_timeout(Some(timeout))?;
        if let Some(tls) = tls {
            let connection = stream.tls.insert(Box::new(tls.connect(host)?));
            while connection.is_handshaking() {
                connection.complete_io(&mut stream.socket)?;
            }
        }
        Ok(stream)
    }

    pub fn unix(path: &Path) -> io::Result<Self> {
        Ok(Self {
            socket: UnixStream::connect(path)?.into(),
            tls: None,
        })
    }

    /// Limits every read and write; `None` waits for ever.
    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.socket.set_read_timeout(timeout)?;
        self.socket.set_write_timeout(timeout)
    }

    /// Whether the other side has neither hung up nor sent anything that is yet to be read.
    pub fn is_quiet(&self) -> bool {
        let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
        let peeked = self
            .socket
            .recv_with_flags(&mut [MaybeUninit::uninit()], flags);
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// The two ends of a TCP connection.
    pub fn peer(&self) -> io::Result<Peer> {
        let ip_address = |address: SockAddr| address.as_socket().ok_or(ErrorKind::Unsupported);
        let remote = ip_address(self.socket.peer_addr()?)?;
        Ok(Peer {
            remote: remote.to_string(),
            local: ip_address(self.socket.local_addr()?)?.to_string(),
            fd: self.socket.as_raw_fd(),
            unix: false,
            loopback: remote.ip().is_loopback(),
            tls: self.tls.is_some(),
        })
    }

    pub fn interrupter(&self) -> io::Result<Interrupter> {
        self.socket.try_clone().map(Interrupter)
    }

    pub(crate) fn into_arrival(mut self) -> io::Result<Arrival> {
        self.flush()?;
        Ok(Arrival {
            socket: self.socket,
            peer: Box::default(),
            tls: self.tls.map(|tls| Session::new((*tls).into())),
        })
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).write(bytes),
            None => self.socket.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).flush(),
            None => Ok(()),
        }
    }
}
