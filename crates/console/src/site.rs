//! Which request gets which answer.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use minium_net::{Entrance, Peer, TlsServer};
use rustix::net::sockopt;

use crate::http::{BAD_REQUEST, FORBIDDEN, PATIENCE, Request, Response};
use crate::{assets, chart, guard, probe, tunnel};

/// What the console needs to know of its server.
#[derive(Clone)]
pub struct Site {
    pub entrance: Entrance,
    /// With this, the console speaks HTTPS only.
    pub tls: Option<TlsServer>,
    /// The DNS names that it answers to, besides `localhost`.
    pub host_names: Vec<String>,
}

impl Site {
    /// Serves one connection to its end.
    pub(crate) fn converse(&self, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        sockopt::set_socket_keepalive(&socket, true)?;
        match &self.tls {
            None => self.answer_all(&socket, &socket),
            Some(tls) => {
                let (mut session, mut transport) = (tls.handshake()?, &socket);
                let stream = rustls::Stream::new(&mut session, &mut transport);
                let outcome = self.answer_all(stream, &socket);
                session.send_close_notify();
                outcome.and(session.write_tls(&mut transport).map(drop))
            }
        }
    }

    fn answer_all(&self, mut stream: impl Read + Write, socket: &TcpStream) -> io::Result<()> {
        let remote = socket.peer_addr()?;
        let peer = Peer {
            remote: remote.to_string(),
            local: socket.local_addr()?.to_string(),
            loopback: remote.ip().is_loopback(),
            tls: self.tls.is_some(),
            ..Peer::default()
        };
        let mut unread = Vec::new();
        loop {
            let request = match Request::read(&mut stream, &mut unread) {
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    return Response::line(BAD_REQUEST, error).send(&mut stream, true);
                }
                request => request?,
            };
            let response = match (self.refusal(&request), request.header("sec-websocket-key")) {
                (Some(refusal), _) => refusal,
                (None, Some(key)) if request.path == "/resp" => {
                    let server = self.entrance.connect(peer)?;
                    return tunnel::run(stream, socket, key, unread, server);
                }
                (None, _) => self.answer(&request, &peer),
            };
            response.send(&mut stream, request.method != "HEAD")?;
            if request.is_last() {
                return Ok(());
            }
        }
    }

    fn refusal(&self, request: &Request) -> Option<Response> {
        if let Some(reason) = guard::objection(request, &self.host_names) {
            return Some(Response::line(FORBIDDEN, reason));
        }
        (!matches!(&*request.method, "GET" | "HEAD")).then(|| {
            Response::line("405 Method Not Allowed", "Only GET and HEAD are served.")
                .with_header("Allow: GET, HEAD")
        })
    }

    fn answer(&self, request: &Request, peer: &Peer) -> Response {
        match &*request.path {
            "/health" => probe::health(&self.entrance, peer, request),
            "/metrics" => probe::metrics(&self.entrance, peer, request),
            "/chart.svg" => chart::draw(&request.query),
            path => assets::find(path)
                .unwrap_or_else(|| Response::line("404 Not Found", "There is no such page.")),
        }
    }
}
