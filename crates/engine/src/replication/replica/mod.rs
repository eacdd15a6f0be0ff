//! The side that follows a primary, on a thread of its own.

mod link;
mod wire;

use std::convert::Infallible;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use minium_collections::UnixMillis;
use minium_net::Stream;
use parking_lot::{Condvar, Mutex};

pub(crate) use self::link::{Failure, Link};
use super::{PrimaryAddress, failover};
use crate::Server;
use crate::executor::Executor;

/// A change of primary, or a shutdown, may have to wait this long for an attempt to end.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a quiet link looks at the time, and at whether it is still wanted.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);
const MAX_ERROR_CHARACTERS: usize = 500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Down,
    Handshake,
    Sync,
    Connected,
    /// The primary sent what this server cannot apply. Only `REPLICAOF` tries again.
    Halted,
}

impl Phase {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Down => "connect",
            Self::Handshake => "handshake",
            Self::Sync => "sync",
            Self::Connected => "connected",
            Self::Halted => "none",
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct LinkState {
    pub(super) phase: Phase,
    /// Why the last attempt ended, in one line.
    pub(super) error: Option<String>,
    /// `None` until a link has been up.
    pub(super) down_since: Option<UnixMillis>,
    pub(super) heard_at: UnixMillis,
    pub(super) received_bytes: u64,
}

/// What other threads know of the link to the primary.
#[derive(Default)]
pub(crate) struct Upstream {
    /// Counts the changes of role. A link that was opened under another number must end.
    number: AtomicU64,
    is_up: AtomicBool,
    state: Mutex<LinkState>,
    bell: Condvar,
}

impl Upstream {
    pub(super) fn state(&self) -> LinkState {
        self.state.lock().clone()
    }

    pub(super) fn is_up(&self) -> bool {
        self.is_up.load(Acquire)
    }

    pub(super) fn is_halted(&self) -> bool {
        self.state.lock().phase == Phase::Halted
    }

    /// Disowns the link, and returns the number of the next.
    pub(super) fn renew(&self) -> u64 {
        let mut state = self.state.lock();
        *state = LinkState::default();
        self.is_up.store(false, Release);
        self.number.fetch_add(1, Release) + 1
    }

    pub(crate) fn wake(&self) {
        let _state = self.state.lock();
        self.bell.notify_all();
    }

    fn is_current(&self, number: u64) -> bool {
        self.number.load(Acquire) == number
    }

    fn update(&self, number: u64, change: impl FnOnce(&mut LinkState)) {
        let mut state = self.state.lock();
        if self.is_current(number) {
            change(&mut state);
            self.is_up.store(state.phase == Phase::Connected, Release);
        }
    }
}

/// Keeps a link to the primary, whenever the server has one, until it stops.
pub(crate) fn follow(server: &Server) {
    let upstream = &server.replication.upstream;
    let (mut executor, mut retry) = (None, FIRST_RETRY);
    while let Some((number, address)) = await_primary(server) {
        let executor = executor.get_or_insert_with(|| Executor::for_link(server));
        let started = Instant::now();
        let Err(failure) = connect(executor, number, &address);
        if started.elapsed() > SLOWEST_RETRY || !upstream.is_current(number) {
            retry = FIRST_RETRY;
        }
        conclude(executor, number, failure);

        let mut state = upstream.state.lock();
        let rests = |_: &mut LinkState| upstream.is_current(number) && !server.is_stopping();
        upstream.bell.wait_while_for(&mut state, rests, retry);
        retry = SLOWEST_RETRY.min(2 * retry);
    }
}

/// `None` once the server stops.
fn await_primary(server: &Server) -> Option<(u64, PrimaryAddress)> {
    let upstream = &server.replication.upstream;
    let mut state = upstream.state.lock();
    while !server.is_stopping() {
        let mode = server.persistence.mode();
        match (mode.link, &server.settings.current().replicaof) {
            (Some(number), Some(address))
                if upstream.is_current(number) && !mode.loading && state.phase != Phase::Halted =>
            {
                return Some((number, address.clone()));
            }
            _ => upstream.bell.wait(&mut state),
        }
    }
    None
}

fn connect(
    executor: &mut Executor,
    number: u64,
    address: &PrimaryAddress,
) -> Result<Infallible, Failure> {
    let open = || -> io::Result<_> {
        let tls = executor.server.settings.current().link_tls()?;
        let stream = Stream::connect(&address.host, address.port, tls.as_ref(), CONNECT_TIMEOUT)?;
        stream.set_timeout(Some(POLL_INTERVAL))?;
        Ok((stream.peer()?, stream))
    };
    let (peer, stream) = open()?;
    let mut link = Link::open(executor, &mut (), number, stream, peer)?;
    loop {
        link.step(executor)?;
    }
}

/// Deals with the end of a link, and tells users of it unless they were told the same before.
pub(crate) fn conclude(executor: &mut Executor, number: u64, failure: Failure) {
    let server = executor.server;
    let upstream = &server.replication.upstream;
    let (reason, phase) = match &failure {
        Failure::Broken(reason) => (reason, Phase::Down),
        Failure::Unusable(reason) => (reason, Phase::Halted),
    };
    let printable = |character: char| {
        if character.is_control() {
            ' '
        } else {
            character
        }
    };
    let reason: String = reason
        .chars()
        .take(MAX_ERROR_CHARACTERS)
        .map(printable)
        .collect();
    if !executor.begin_on_link(number, &[], true) {
        return;
    }

    if phase == Phase::Halted {
        tracing::error!("Replication has stopped: {reason}. REPLICAOF starts it anew");
    } else if upstream.state().error.as_ref() != Some(&reason) {
        tracing::warn!("The link to the primary is down: {reason}");
    }
    let now = executor.txn.now();
    upstream.update(number, |state| {
        if state.phase == Phase::Connected {
            state.down_since = Some(now);
        }
        (state.phase, state.error) = (phase, Some(reason.clone()));
    });
    if failover::has_stepped_down(server) {
        failover::abort(executor, &reason);
    }
    executor.commit();
}

impl<'s> Executor<'s> {
    pub(crate) fn for_link(server: &'s Server) -> Self {
        let mut executor = Self::new(server);
        executor.start_replaying();
        executor
    }

    /// Waits for the locks. False, with nothing held, if the link is no longer wanted.
    #[inline]
    pub(crate) fn begin_on_link(&mut self, number: u64, shards: &[u16], needs_token: bool) -> bool {
        while !self.try_begin(shards, needs_token) {
            if self.server.is_stopping() {
                return false;
            }
            std::thread::yield_now();
        }
        if self.mode.link != Some(number) {
            self.commit();
            return false;
        }
        true
    }
}
