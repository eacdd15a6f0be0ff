//! The [`Driver`], over either backend.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use crate::acceptor::{Acceptor, Door};
use crate::backend::Backend;
use crate::connections::Connections;
use crate::listener::Arrival;
use crate::{Chunk, ConnectionId, Driver, Event, Listener, Waker};

pub(crate) struct EventLoop {
    backend: Box<dyn Backend>,
    connections: Connections,
    /// Only the first loop of a server accepts.
    acceptor: Option<Acceptor>,
    arrivals: Receiver<Arrival>,
    door: Door,
    /// Set while a wake-up is on its way, so that further ones cost no system call.
    waking: Arc<AtomicBool>,
}

impl EventLoop {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        let waking = Arc::new(AtomicBool::new(false));
        let waker: Waker = Arc::new({
            let (waking, wake) = (waking.clone(), backend.waker());
            move || {
                if !waking.swap(true, Ordering::AcqRel) {
                    wake();
                }
            }
        });
        let (sender, arrivals) = mpsc::channel();
        Self {
            backend,
            connections: Connections::default(),
            acceptor: None,
            arrivals,
            door: Door {
                arrivals: sender,
                waker,
            },
            waking,
        }
    }

    pub fn door(&self) -> &Door {
        &self.door
    }

    pub fn listen(&mut self, listeners: Vec<Listener>, doors: Vec<Door>) -> io::Result<()> {
        for listener in &listeners {
            self.backend.watch(listener)?;
        }
        self.acceptor = Some(Acceptor::new(listeners, doors));
        Ok(())
    }

    pub fn start(&mut self) -> io::Result<()> {
        self.backend.start()
    }

    /// Shortens the caller's timeout to the loop's own next deadline.
    fn shorten(&self, timeout: Option<Duration>) -> Option<Duration> {
        let retry = self.acceptor.as_ref().and_then(Acceptor::retry_at);
        let deadlines = [retry, self.connections.next_deadline()];
        let waits = deadlines.into_iter().flatten();
        waits
            .map(|at| at.saturating_duration_since(Instant::now()))
            .chain(timeout)
            .min()
    }

    fn close_retired(&mut self) {
        self.connections
            .close_retired(|id, socket| self.backend.detach(id, socket));
    }

    fn adopt_arrivals(&mut self) {
        for arrival in self.arrivals.try_iter() {
            match self
                .backend
                .attach(self.connections.vacant_id(), &arrival.socket)
            {
                Ok(()) => self.connections.insert(arrival),
                Err(error) => tracing::warn!("Cannot serve {}: {error}", arrival.peer.remote),
            }
        }
    }
}

impl Driver for EventLoop {
    fn name(&self) -> &'static str {
        self.backend.name()
    }

    fn waker(&self) -> Waker {
        self.door.waker.clone()
    }

    fn poll(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.close_retired();
        let timeout = self.shorten(timeout);
        let signals = self.backend.turn(&mut self.connections, timeout)?;
        self.connections.hang_up_overdue();
        self.close_retired();

        if let Some(acceptor) = &mut self.acceptor {
            acceptor.run(signals.listener_ready);
        }
        if signals.woken {
            // A swap, to see what was written before the wake-ups that the flag absorbed.
            self.waking.swap(false, Ordering::AcqRel);
            self.adopt_arrivals();
        }
        Ok(())
    }

    fn next_event(&mut self) -> Option<Event> {
        self.connections.next_event()
    }

    fn coming_events(&self) -> &VecDeque<Event> {
        self.connections.coming_events()
    }

    fn recycle(&mut self, chunk: Chunk) {
        self.connections.recycle(chunk);
    }

    fn send(&mut self, connection: ConnectionId, bytes: &mut Vec<u8>) {
        self.connections.send(connection, bytes);
    }

    fn unsent(&self, connection: ConnectionId) -> usize {
        self.connections.unsent(connection)
    }

    fn watch_drain(&mut self, connection: ConnectionId) {
        self.connections.watch_drain(connection);
    }

    fn close(&mut self, connection: ConnectionId) {
        self.connections.close(connection);
    }

    fn abort(&mut self, connection: ConnectionId) {
        self.connections.abort(connection);
    }
}
