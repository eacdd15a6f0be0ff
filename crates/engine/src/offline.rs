//! A server with no sockets, threads or files, for fuzzing. Its caller supplies bytes and time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use minium_keyspace::Clock;
use minium_net::Peer;

use crate::client::{Client, Handle};
use crate::executor::Executor;
use crate::session::{Batch, Session, Turn};
use crate::settings::Settings;
use crate::{Server, maintenance};

const START_MILLIS: u64 = 1_800_000_000_000;

pub struct Offline<'s> {
    executor: Executor<'s>,
    sessions: Vec<Session>,
    batch: Batch,
    millis: Arc<AtomicU64>,
}

impl Offline<'_> {
    /// Lends `scenario` an empty server with this many clients.
    pub fn run(settings: Settings, clients: usize, scenario: impl FnOnce(&mut Offline)) {
        let millis = Arc::new(AtomicU64::new(START_MILLIS));
        let source = Arc::clone(&millis);
        let clock = Clock::new(move || Duration::from_millis(source.load(Relaxed)));
        let server = Server::new(settings, clock, "offline", Vec::new());
        let connect = |_| {
            let handle = Handle::new(server.clients.next_id(), Peer::default(), 0, None);
            Session::new(Client::new(Arc::new(handle)))
        };
        let mut offline = Offline {
            executor: Executor::new(&server),
            sessions: (0..clients).map(connect).collect(),
            batch: Batch::default(),
            millis,
        };
        scenario(&mut offline);
        for session in &mut offline.sessions {
            session.client.reset(&server);
        }
    }

    /// Gives a client a turn with these bytes, and returns what it would be sent.
    pub fn send(&mut self, client: usize, bytes: &[u8]) -> Vec<u8> {
        let session = &mut self.sessions[client];
        let turn = &mut Turn {
            executor: &mut self.executor,
            batch: &mut self.batch,
            host: &mut (),
            unsent_bytes: 0,
        };
        session.run(bytes, turn);
        std::mem::take(&mut session.output)
    }

    /// Moves the clock on, and sweeps what has expired.
    pub fn pass(&mut self, millis: u64) {
        self.millis.fetch_add(millis, Relaxed);
        self.executor.refresh();
        maintenance::expire(&mut self.executor);
    }
}
