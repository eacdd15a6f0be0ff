//! A WebSocket whose binary messages are the bytes of one client connection.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;

use data_encoding::BASE64;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Error, Message, WebSocket};

use crate::http::PATIENCE;

/// The pages cut longer commands into several messages.
const MAX_MESSAGE_BYTES: usize = 256 * 1024;

/// RFC 6455 has this appended to the browser's key.
const HANDSHAKE_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/// Accepts the upgrade, and relays both ways until either side hangs up. `socket` underlies `stream`.
pub(crate) fn run(
    mut stream: impl Read + Write,
    socket: &TcpStream,
    key: &str,
    unread: Vec<u8>,
    mut server: UnixStream,
) -> io::Result<()> {
    let digest = sha1_smol::Sha1::from(format!("{key}{HANDSHAKE_SUFFIX}")).digest();
    let acceptance = format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {}\r\n\r\n",
        BASE64.encode(&digest.bytes())
    );
    stream.write_all(acceptance.as_bytes())?;
    stream.flush()?;

    // A server that reads no more until its replies are taken must not hold this thread for ever.
    server.set_write_timeout(Some(PATIENCE))?;
    let limits = WebSocketConfig::default()
        .max_frame_size(Some(MAX_MESSAGE_BYTES))
        .max_message_size(Some(MAX_MESSAGE_BYTES));
    let mut browser = WebSocket::from_partially_read(stream, unread, Role::Server, Some(limits));
    let mut replies = vec![0; MAX_MESSAGE_BYTES];
    loop {
        socket.set_nonblocking(true)?;
        forward_commands(&mut browser, &mut server)?;
        socket.set_nonblocking(false)?;

        let mut ends = [
            PollFd::new(&server, PollFlags::IN),
            PollFd::new(socket, PollFlags::IN),
        ];
        retry_on_intr(|| poll(&mut ends, None))?;
        if ends[0].revents().is_empty() {
            continue;
        }
        let sent = match server.read(&mut replies)? {
            0 => return browser.close(None).map_err(io::Error::other),
            len => browser.send(Message::binary(replies[..len].to_vec())),
        };
        sent.map_err(io::Error::other)?;
    }
}

/// Passes on all that has arrived, so that nothing waits in a buffer that `poll` cannot see.
fn forward_commands(
    browser: &mut WebSocket<impl Read + Write>,
    server: &mut UnixStream,
) -> io::Result<()> {
    loop {
        match browser.read() {
            Ok(Message::Binary(bytes)) => match server.write_all(&bytes) {
                // The server has hung up, and its last reply, which is yet to be read, says why.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            },
            Ok(_) => {}
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            Err(error) => return Err(io::Error::other(error)),
        }
    }
}
