//! Connections to the targets of `MIGRATE`, which are kept a while for the next one.

use std::io::{BufReader, Read, Write};
use std::time::{Duration, Instant};

use minium_commands::prelude::*;
use minium_net::Stream;
use minium_resp::{Value, encode_command};
use minium_text::NumberText;
use parking_lot::Mutex;

const MAX_IDLE_LINKS: usize = 64;
const MAX_IDLE_TIME: Duration = Duration::from_secs(10);
/// Commands are sent once this much has gathered.
const SEND_BYTES: usize = 64 * 1024;
/// A target answers with one short line.
const MAX_REPLY_BYTES: u64 = 64 * 1024;

const CONNECT_FAILED: Error = Error::Fixed("IOERR error or timeout connecting to the client");
const WRITE_FAILED: Error = Error::Fixed("IOERR error or timeout writing to target instance");
const READ_FAILED: Error = Error::Fixed("IOERR error or timeout reading to target instance");

/// A link is reused only with the credentials that it was opened with.
#[derive(PartialEq)]
pub(super) struct Target {
    host: String,
    port: String,
    credentials: Vec<Vec<u8>>,
}

impl Target {
    pub(super) fn new(host: &[u8], port: &[u8], credentials: &[&[u8]]) -> Self {
        Self {
            host: String::from_utf8_lossy(host).into_owned(),
            port: String::from_utf8_lossy(port).into_owned(),
            credentials: credentials.iter().map(|word| word.to_vec()).collect(),
        }
    }

    fn connect(&self, timeout: Duration) -> Option<Stream> {
        Stream::connect(&self.host, self.port.parse().ok()?, None, timeout).ok()
    }
}

/// The links that no command is using, oldest first.
#[derive(Default)]
pub(crate) struct IdleLinks(Mutex<Vec<(Target, Link, Instant)>>);

impl IdleLinks {
    pub(crate) fn len(&self) -> usize {
        self.0.lock().len()
    }

    pub(crate) fn close_stale(&self) {
        let mut links = self.0.lock();
        links.retain(|(_, _, since)| since.elapsed() < MAX_IDLE_TIME);
    }

    /// An idle link to `target` that is still sound, or else a new one.
    pub(super) fn open(&self, target: &Target, timeout: Duration) -> Result<Link> {
        if let Some(link) = self.take(target).filter(Link::is_quiet) {
            let timed = link.stream.get_ref().set_timeout(Some(timeout));
            return timed.map(|()| link).map_err(|_| CONNECT_FAILED);
        }

        let mut link = Link {
            stream: BufReader::new(target.connect(timeout).ok_or(CONNECT_FAILED)?),
            unsent: Vec::new(),
            unanswered: 0,
            db: None,
        };
        if !target.credentials.is_empty() {
            let mut command = vec![&b"AUTH"[..]];
            command.extend(target.credentials.iter().map(Vec::as_slice));
            link.send(&command)?;
            link.receive()??;
        }
        Ok(link)
    }

    /// Keeps a link for later, unless a failure has left it out of step.
    pub(super) fn keep(&self, target: Target, mut link: Link) {
        if link.unanswered > 0 {
            return;
        }
        link.unsent = Vec::new();
        let mut links = self.0.lock();
        if links.len() == MAX_IDLE_LINKS {
            links.remove(0);
        }
        links.push((target, link, Instant::now()));
    }

    fn take(&self, target: &Target) -> Option<Link> {
        let mut links = self.0.lock();
        let place = links.iter().rposition(|(other, ..)| other == target)?;
        Some(links.remove(place).1)
    }
}

pub(super) struct Link {
    stream: BufReader<Stream>,
    unsent: Vec<u8>,
    unanswered: usize,
    db: Option<i64>,
}

impl Link {
    /// Waits for the answer, so that no key can land in the wrong database.
    pub(super) fn select(&mut self, db: i64) -> Result {
        if self.db != Some(db) {
            self.send(&[b"SELECT", &NumberText::int(db)])?;
            self.receive()??;
            self.db = Some(db);
        }
        Ok(())
    }

    pub(super) fn send(&mut self, command: &[&[u8]]) -> Result {
        encode_command(&mut self.unsent, command);
        self.unanswered += 1;
        if self.unsent.len() >= SEND_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    /// The next answer. The outer error is the link's, and the inner one the target's refusal.
    pub(super) fn receive(&mut self) -> Result<Result> {
        self.flush()?;
        let answer = match Value::read(&mut (&mut self.stream).take(MAX_REPLY_BYTES)) {
            Ok(Value::Status(status)) if status == b"OK" => Ok(()),
            Ok(Value::Error(text)) => Err(Error::concat(&[
                b"ERR Target instance replied with error: ",
                &text,
            ])),
            // A key is deleted on the strength of the answer, so nothing else will do.
            _ => return Err(READ_FAILED),
        };
        self.unanswered -= 1;
        Ok(answer)
    }

    fn flush(&mut self) -> Result {
        let written = self.stream.get_mut().write_all(&self.unsent);
        self.unsent.clear();
        written.map_err(|_| WRITE_FAILED)
    }

    fn is_quiet(&self) -> bool {
        self.stream.buffer().is_empty() && self.stream.get_ref().is_quiet()
    }
}
