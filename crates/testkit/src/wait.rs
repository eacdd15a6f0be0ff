//! Waiting for something to happen, without guessing how long it takes.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a test waits for anything. Only a failing test waits this long, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(60);

const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Polls until the condition holds.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(1);
    while !condition() {
        assert!(Instant::now() < deadline, "still false after {PATIENCE:?}");
        sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
