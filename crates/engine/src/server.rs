//! What all threads share, and starting and stopping them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use minium_keyspace::{Clock, Keyspace};
use minium_net::{Entrance, TlsServer};
use parking_lot::{Condvar, Mutex};

use crate::acl::Acl;
use crate::blocking::BlockedClients;
use crate::client::{Clients, SharedPause};
use crate::insight::Insight;
use crate::listeners::Listeners;
use crate::maintenance;
use crate::memory::MemoryState;
use crate::migrate::IdleLinks;
use crate::persistence::{self, DataError, Persistence, Store};
use crate::pubsub::PubSub;
use crate::replication::{self, Replication};
use crate::scripting::Scripting;
use crate::settings::{Settings, SharedSettings};
use crate::stats::{Rates, ThreadStats};
use crate::tracking::Tracking;
use crate::worker::{Mailbox, Worker};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {0}: {1}")]
    Listen(String, io::Error),
    #[error("there is nowhere to listen: set bind and a port, or unixsocket")]
    NowhereToListen,
    #[error("{0}")]
    Tls(io::Error),
    #[error("cannot start the I/O driver: {0}")]
    Driver(io::Error),
    #[error("{0}")]
    Users(String),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error(transparent)]
    Data(#[from] DataError),
}

pub struct Server {
    pub(crate) keyspace: Keyspace,
    pub(crate) settings: SharedSettings,
    pub(crate) clients: Clients,
    pub(crate) blocked: BlockedClients,
    pub(crate) persistence: Persistence,
    pub(crate) pubsub: PubSub,
    pub(crate) replication: Replication,
    pub(crate) scripting: Scripting,
    pub(crate) stats: Mutex<Vec<Arc<ThreadStats>>>,
    pub(crate) acl: Acl,
    pub(crate) memory: MemoryState,
    pub(crate) rates: Rates,
    pub(crate) insight: Insight,
    pub(crate) tracking: Tracking,
    pub(crate) pause: SharedPause,
    pub(crate) migration_links: IdleLinks,
    pub(crate) started: Instant,
    /// Forty hexadecimal digits that name this run.
    pub(crate) run_id: String,
    pub(crate) driver_name: &'static str,
    pub(crate) tls: Option<TlsServer>,
    entrance: Option<Entrance>,
    mailboxes: Vec<Arc<Mailbox>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    stopping: AtomicBool,
    stop_signal: (Mutex<()>, Condvar),
}

impl Server {
    /// Listens, and serves on threads of its own until [`Self::shut_down`].
    pub fn start(mut settings: Settings) -> Result<Arc<Self>, StartError> {
        settings.fit_file_limit();
        let Listeners {
            sockets,
            addresses,
            tls,
        } = Listeners::open(&settings)?;
        settings.link_tls().map_err(StartError::Tls)?;
        let store = Store::open(&settings)?;
        let seeds = minium_net::drivers(settings.io_driver, sockets, settings.threads.get())
            .map_err(StartError::Driver)?;

        let mailboxes: Vec<_> = seeds
            .iter()
            .map(|seed| Arc::new(Mailbox::new(seed.waker())))
            .collect();
        let server = Arc::new(Self {
            tls,
            entrance: Some(seeds[0].entrance()),
            ..Self::new(
                settings,
                Clock::system(),
                seeds[0].name(),
                mailboxes.clone(),
            )
        });
        server
            .acl
            .load(&server.settings.current())
            .map_err(StartError::Users)?;
        server
            .settings
            .current()
            .log_those_without_effect(&Settings::default());
        tracing::info!(
            "Minium {} listens on {} with {} {} worker(s)",
            crate::MINIUM_VERSION,
            addresses.join(", "),
            seeds.len(),
            server.driver_name,
        );
        server.memory.note_startup();
        persistence::start(&server, store)?;

        for (seed, mailbox) in seeds.into_iter().zip(mailboxes) {
            server.spawn("worker", move |server| {
                let served = seed
                    .start()
                    .and_then(|driver| Worker::new(server, driver, mailbox).run());
                if let Err(error) = served {
                    tracing::error!("The I/O driver failed: {error}");
                    std::process::exit(1);
                }
            })?;
        }
        server.spawn("link", replication::follow)?;
        server.spawn("maintenance", maintenance::run)?;
        Ok(server)
    }

    /// A server with no threads yet.
    pub(crate) fn new(
        settings: Settings,
        clock: Clock,
        driver_name: &'static str,
        mailboxes: Vec<Arc<Mailbox>>,
    ) -> Self {
        Self {
            keyspace: Keyspace::new(settings.databases.get(), clock),
            settings: SharedSettings::new(settings),
            clients: Clients::default(),
            blocked: BlockedClients::default(),
            persistence: Persistence::default(),
            pubsub: PubSub::default(),
            replication: Replication::default(),
            scripting: Scripting::default(),
            stats: Mutex::default(),
            acl: Acl::default(),
            memory: MemoryState::default(),
            rates: Rates::default(),
            insight: Insight::default(),
            tracking: Tracking::default(),
            pause: SharedPause::default(),
            migration_links: IdleLinks::default(),
            started: Instant::now(),
            run_id: random_id(),
            driver_name,
            tls: None,
            entrance: None,
            mailboxes,
            threads: Mutex::default(),
            stopping: AtomicBool::new(false),
            stop_signal: Default::default(),
        }
    }

    /// The way in for clients that come through a gateway in this process.
    pub fn entrance(&self) -> Option<Entrance> {
        self.entrance.clone()
    }

    /// The TLS of `tls-port`. It follows later changes to the settings.
    pub fn tls(&self) -> Option<TlsServer> {
        self.tls.clone()
    }

    /// Asks every thread to finish.
    pub(crate) fn stop(&self) {
        let (lock, signal) = &self.stop_signal;
        let _guard = lock.lock();
        self.stopping.store(true, Ordering::Release);
        signal.notify_all();
        self.wake_workers();
        self.replication.upstream.wake();
    }

    /// False if the server stops first.
    pub fn wait_until_loaded(&self) -> bool {
        while self.persistence.mode().loading && self.rest(Duration::from_millis(10)) {}
        !self.is_stopping()
    }

    /// Waits until the server has stopped. It fails if its data could not be loaded.
    pub fn join(&self) -> Result<(), DataError> {
        let next_thread = || self.threads.lock().pop();
        while let Some(thread) = next_thread() {
            thread.join().expect("a panic aborts the process");
        }
        self.persistence.take_failure().map_or(Ok(()), Err)
    }

    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }

    /// Sleeps, unless the server stops first. False if it is stopping.
    pub(crate) fn rest(&self, duration: Duration) -> bool {
        let (lock, signal) = &self.stop_signal;
        signal.wait_while_for(&mut lock.lock(), |()| !self.is_stopping(), duration);
        !self.is_stopping()
    }

    pub(crate) fn wake_workers(&self) {
        self.mailboxes.iter().for_each(|mailbox| mailbox.wake());
    }

    /// Starts a thread that [`Self::join`] waits for.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce(&Self) + Send + 'static,
    ) -> Result<(), StartError> {
        let server = Arc::clone(self);
        let thread = thread::Builder::new()
            .name(name.into())
            .stack_size(minium_lua::STACK_BYTES)
            .spawn(move || work(&server));
        self.threads
            .lock()
            .push(thread.map_err(StartError::Thread)?);
        Ok(())
    }
}

pub(crate) fn random_id() -> String {
    std::iter::repeat_with(|| fastrand::digit(16))
        .take(40)
        .collect()
}
