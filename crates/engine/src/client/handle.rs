//! The part of a client that any thread may touch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use minium_allocator::Exemption;
use minium_collections::UnixMillis;
use minium_net::{ConnectionId, Peer};
use minium_resp::Protocol;
use parking_lot::Mutex;

use super::status::Status;
use crate::Server;
use crate::blocking::Waiter;
use crate::worker::Mailbox;

/// What a client has said about itself.
#[derive(Default)]
pub(crate) struct Profile {
    /// `None` for the server's own clients.
    pub(crate) user: Option<Arc<str>>,
    pub(crate) name: String,
    pub(crate) library_name: String,
    pub(crate) library_version: String,
}

pub(crate) struct Handle {
    pub(crate) id: u64,
    pub(crate) peer: Peer,
    pub(crate) connected_at: UnixMillis,
    pub(crate) profile: Mutex<Profile>,
    pub(crate) status: Mutex<Status>,
    killed: AtomicBool,
    /// The worker that serves the client, and the client's place there.
    home: Option<(Arc<Mailbox>, ConnectionId)>,
    home_thread: ThreadId,
    /// Encoded messages, which the session sends between two replies.
    inbox: Mutex<(Vec<u8>, Exemption)>,
    has_mail: AtomicBool,
    resp3: AtomicBool,
}

impl Handle {
    pub(crate) fn new(
        id: u64,
        peer: Peer,
        now: UnixMillis,
        home: Option<(Arc<Mailbox>, ConnectionId)>,
    ) -> Self {
        Self {
            id,
            peer,
            connected_at: now,
            profile: Mutex::default(),
            status: Mutex::default(),
            killed: AtomicBool::new(false),
            home,
            home_thread: thread::current().id(),
            inbox: Mutex::default(),
            has_mail: AtomicBool::new(false),
            resp3: AtomicBool::new(false),
        }
    }

    /// For a client inside the server, which has no connection.
    pub(crate) fn detached() -> Arc<Self> {
        Arc::new(Self::new(0, Peer::default(), 0, None))
    }

    #[inline]
    pub(crate) fn protocol(&self) -> Protocol {
        if self.resp3.load(Ordering::Relaxed) {
            Protocol::Resp3
        } else {
            Protocol::Resp2
        }
    }

    pub(super) fn set_protocol(&self, protocol: Protocol) {
        self.resp3
            .store(protocol == Protocol::Resp3, Ordering::Relaxed);
    }

    /// The client's wait, if it is blocked.
    pub(crate) fn waiter(&self) -> Option<Arc<Waiter>> {
        self.status.lock().waiter.as_ref()?.upgrade()
    }

    /// Drops the connection. From now on the client is neither listed nor served.
    pub(crate) fn kill(&self, server: &Server) {
        self.killed.store(true, Ordering::Release);
        server.clients.remove(self.id);
        if let Some(waiter) = self.waiter() {
            waiter.abandon(server);
        }
        self.wake();
    }

    #[inline]
    pub(crate) fn is_killed(&self) -> bool {
        self.killed.load(Ordering::Acquire)
    }

    /// Whether the client has left, unknown to this thread. Its own worker sees that in order.
    pub(crate) fn has_left_unseen(&self) -> bool {
        self.home_thread != thread::current().id() && self.peer.has_finished()
    }

    /// Has the client's worker look at it soon.
    pub(crate) fn wake(&self) {
        if let Some((mailbox, connection)) = &self.home {
            mailbox.post(*connection);
        }
    }

    /// Sends whole, encoded messages to the client.
    #[inline]
    pub(crate) fn deliver(&self, messages: &[u8]) {
        let mut inbox = self.inbox.lock();
        let (mail, exemption) = &mut *inbox;
        let first = mail.is_empty();
        mail.extend_from_slice(messages);
        exemption.set(mail.capacity());
        self.has_mail.store(true, Ordering::Release);
        drop(inbox);
        if first {
            self.wake();
        }
    }

    #[inline]
    pub(crate) fn collect_mail(&self, output: &mut Vec<u8>) {
        if self.has_mail.load(Ordering::Acquire) {
            let mut inbox = self.inbox.lock();
            self.has_mail.store(false, Ordering::Relaxed);
            output.extend_from_slice(&std::mem::take(&mut *inbox).0);
        }
    }
}
