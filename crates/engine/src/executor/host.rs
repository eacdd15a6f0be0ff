//! How long work lets other clients in.

use std::thread;
use std::time::{Duration, Instant};

/// The thread on which a command runs.
pub(crate) trait Host {
    /// Gives the thread's other clients one turn. A long script calls this now and then.
    fn serve_others(&mut self);
}

/// For threads that have no other clients.
impl Host for () {
    fn serve_others(&mut self) {}
}

/// For a background thread, whose core a worker may be waiting for. Left alone, the kernel would
/// switch only at its next tick, perhaps while a shard is held.
pub(crate) struct Background {
    running_since: Instant,
}

impl Background {
    const SLICE: Duration = Duration::from_millis(1);

    pub(crate) fn new() -> Self {
        Self {
            running_since: Instant::now(),
        }
    }
}

impl Host for Background {
    fn serve_others(&mut self) {
        if self.running_since.elapsed() >= Self::SLICE {
            thread::yield_now();
            self.running_since = Instant::now();
        }
    }
}
