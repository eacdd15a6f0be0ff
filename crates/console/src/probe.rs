//! `/health` and `/metrics`: one command each, run as the user that the request names.

use std::io::{self, BufReader, Write};

use minium_net::{Entrance, Peer};
use minium_resp::{Value, encode_command};

use crate::http::{FORBIDDEN, OK, PATIENCE, Request, Response, UNAVAILABLE};
use crate::metrics;

pub(crate) fn health(entrance: &Entrance, peer: &Peer, request: &Request) -> Response {
    match ask(entrance, peer, request, &["PING"]) {
        // Being asked for a password shows a live server just as well.
        Err(error) if !error.starts_with("NOAUTH") => failure(&error),
        _ => Response::line(OK, "ok"),
    }
}

pub(crate) fn metrics(entrance: &Entrance, peer: &Peer, request: &Request) -> Response {
    match ask(entrance, peer, request, &["INFO", "everything"]) {
        Ok(info) => Response::ok("text/plain; version=0.0.4", metrics::from_info(&info)),
        Err(error) => failure(&error),
    }
}

fn failure(error: &str) -> Response {
    match error.split(' ').next() {
        Some("NOAUTH" | "WRONGPASS") => Response::line("401 Unauthorized", error)
            .with_header("WWW-Authenticate: Basic realm=\"Minium\", charset=\"UTF-8\""),
        Some("NOPERM" | "DENIED") => Response::line(FORBIDDEN, error),
        _ => Response::line(UNAVAILABLE, error),
    }
}

/// The text of the command's reply, or of the first error on the way to it.
fn ask(
    entrance: &Entrance,
    peer: &Peer,
    request: &Request,
    command: &[&str],
) -> Result<String, String> {
    let exchange = || -> io::Result<Value> {
        let mut server = BufReader::new(entrance.connect(peer.clone())?);
        server.get_ref().set_read_timeout(Some(PATIENCE))?;
        let mut call = |arguments: &[&[u8]]| {
            let mut bytes = Vec::new();
            encode_command(&mut bytes, arguments);
            // A server that has hung up already has left its reason to be read.
            let written = server.get_mut().write_all(&bytes);
            Value::read(&mut server).map_err(|error| written.err().unwrap_or(error))
        };
        if let Some((user, password)) = request.credentials()
            && let refusal @ Value::Error(_) = call(&[b"AUTH", &user, &password])?
        {
            return Ok(refusal);
        }
        call(&Vec::from_iter(command.iter().map(|word| word.as_bytes())))
    };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match exchange() {
        Ok(Value::Error(error)) => Err(text(&error)),
        Ok(reply) => Ok(text(reply.as_bytes().unwrap_or_default())),
        Err(error) => Err(format!("The server does not answer: {error}")),
    }
}
