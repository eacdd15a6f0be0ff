//! Tries what the backend relies on. A version number does not tell: sandboxes forbid or imitate
//! io_uring.
#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use super::ring::{Request, Ring};
use crate::buffers::Pool;

const SOCKET_BYTES: usize = 4096;
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn probe() -> io::Result<()> {
    // Tearing a ring down interrupts the thread that used it, so the caller's is not used.
    let trial = thread::Builder::new().spawn(trial)?;
    trial
        .join()
        .unwrap_or_else(|_| Err(ErrorKind::Unsupported.into()))
}

fn trial() -> io::Result<()> {
    let mut ring = Ring::new()?;
    ring.enable()?;
    ring.refill(&mut Pool::default());
    let (near, far) = Socket::pair(Domain::UNIX, Type::STREAM, None)?;
    near.set_send_buffer_size(SOCKET_BYTES)?;

    let too_much = vec![0; 16 * SOCKET_BYTES];
    // SAFETY: `too_much` outlives the call to `enter`.
    unsafe { ring.send(0, near.as_raw_fd(), &too_much)? };
    ring.enter(Some(Duration::ZERO))?;
    let short = 1..too_much.len() as i32;
    let send = ring.next_completion()?;
    require(
        send.is_some_and(|send| short.contains(&send.result)),
        "a short send is not reported at once",
    )?;

    ring.request(0, Request::Receive(far.as_raw_fd()))?;
    ring.enter(Some(PATIENCE))?;
    let receive = ring.next_completion()?;
    require(
        receive.is_some_and(|receive| receive.more && receive.chunk.is_some()),
        "multishot receive does not work",
    )
}

fn require(holds: bool, otherwise: &str) -> io::Result<()> {
    if holds {
        Ok(())
    } else {
        Err(io::Error::new(ErrorKind::Unsupported, otherwise))
    }
}
