//! How other threads get a worker to look at one of its connections.

use minium_net::{ConnectionId, Waker};
use parking_lot::Mutex;

#[derive(Default)]
struct Contents {
    connections: Vec<ConnectionId>,
    /// Only a sleeping worker is worth a system call.
    asleep: bool,
}

pub(crate) struct Mailbox {
    contents: Mutex<Contents>,
    waker: Waker,
}

impl Mailbox {
    pub(crate) fn new(waker: Waker) -> Self {
        Self {
            contents: Mutex::default(),
            waker,
        }
    }

    pub(crate) fn post(&self, connection: ConnectionId) {
        let mut contents = self.contents.lock();
        contents.connections.push(connection);
        let asleep = std::mem::take(&mut contents.asleep);
        drop(contents);
        if asleep {
            self.wake();
        }
    }

    pub(crate) fn wake(&self) {
        (self.waker)();
    }

    /// False if there is mail, so the worker must not sleep.
    pub(super) fn may_sleep(&self) -> bool {
        let mut contents = self.contents.lock();
        contents.asleep = contents.connections.is_empty();
        contents.asleep
    }

    /// Moves the mail to `connections`. The worker is awake from now on.
    pub(super) fn collect(&self, connections: &mut Vec<ConnectionId>) {
        let mut contents = self.contents.lock();
        contents.asleep = false;
        connections.append(&mut contents.connections);
    }
}
