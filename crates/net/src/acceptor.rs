//! Takes connections from the listeners and deals them out to the drivers in turn.

use std::io::{self, ErrorKind};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::listener::Arrival;
use crate::{Listener, Waker};

/// Keeps a burst of new connections from delaying the established ones.
const ACCEPTS_PER_POLL: usize = 64;

/// How long connections are left in the backlog when descriptors or memory have run out.
const EXHAUSTED_PAUSE: Duration = Duration::from_millis(50);

/// Connections never take the last descriptors, which the server needs for its files.
const SPARE_DESCRIPTORS: u64 = 64;

const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The way to hand a connection to one driver.
#[derive(Clone)]
pub(crate) struct Door {
    pub arrivals: Sender<Arrival>,
    pub waker: Waker,
}

impl Door {
    pub fn admit(&self, arrival: Arrival) {
        // A driver is gone only at shutdown, when dropping the connection is right.
        if self.arrivals.send(arrival).is_ok() {
            (self.waker)();
        }
    }
}

pub(crate) struct Acceptor {
    listeners: Vec<Listener>,
    doors: Vec<Door>,
    next_door: usize,
    /// When to return to a backlog that was not emptied; the kernel will not announce it again.
    retry_at: Option<Instant>,
    warned_at: Option<Instant>,
}

impl Acceptor {
    pub fn new(listeners: Vec<Listener>, doors: Vec<Door>) -> Self {
        Self {
            listeners,
            doors,
            next_door: 0,
            retry_at: None,
            warned_at: None,
        }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    /// Accepts if a listener was `announced` as ready, or if a retry is due.
    pub fn run(&mut self, announced: bool) {
        if !self.retry_at.map_or(announced, |at| at <= Instant::now()) {
            return;
        }
        self.retry_at = None;
        for listener in 0..self.listeners.len() {
            match self.accept_from(listener) {
                Ok(()) => self.retry_at = Some(Instant::now()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return self.pause(&error),
            }
        }
    }

    fn accept_from(&mut self, listener: usize) -> io::Result<()> {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let first_spare = limit - SPARE_DESCRIPTORS.min(limit / 4);
        for _ in 0..ACCEPTS_PER_POLL {
            match self.listeners[listener].accept() {
                // The system hands out the lowest free number, so all below are taken.
                Ok(arrival) if arrival.peer.fd as u64 >= first_spare => {
                    return Err(Errno::MFILE.into());
                }
                Ok(arrival) => self.deal(arrival),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn deal(&mut self, arrival: Arrival) {
        self.doors[self.next_door].admit(arrival);
        self.next_door = (self.next_door + 1) % self.doors.len();
    }

    fn pause(&mut self, error: &io::Error) {
        let now = Instant::now();
        self.retry_at = Some(now + EXHAUSTED_PAUSE);
        if self.warned_at.is_none_or(|at| now - at >= WARNING_INTERVAL) {
            self.warned_at = Some(now);
            tracing::warn!("Cannot take new connections: {error}");
        }
    }
}
