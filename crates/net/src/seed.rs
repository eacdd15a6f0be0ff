//! Chooses a backend, and prepares one driver for each worker.

use std::io;

use crate::backend::Backend;
use crate::event_loop::EventLoop;
use crate::readiness::Readiness;
use crate::{Driver, Entrance, Listener, Stream, Waker};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DriverKind {
    /// io_uring where it works, and mio elsewhere.
    #[default]
    Auto,
    IoUring,
    Mio,
}

/// A driver that has not been tied to a thread yet.
pub struct DriverSeed(EventLoop);

impl DriverSeed {
    /// `"io_uring"` or `"mio"`.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    pub fn waker(&self) -> Waker {
        self.0.waker()
    }

    /// Hands the driver an outgoing connection, which it reports like an accepted one.
    pub fn adopt(&self, stream: Stream) -> io::Result<()> {
        self.0.door().admit(stream.into_arrival()?);
        Ok(())
    }

    pub fn entrance(&self) -> Entrance {
        Entrance(self.0.door().clone())
    }

    /// Ties the driver to the calling thread.
    pub fn start(mut self) -> io::Result<Box<dyn Driver>> {
        self.0.start()?;
        Ok(Box::new(self.0))
    }
}

/// Prepares `count` drivers. The first accepts for all, and deals the connections out in turn.
pub fn drivers(
    kind: DriverKind,
    listeners: Vec<Listener>,
    count: usize,
) -> io::Result<Vec<DriverSeed>> {
    let backends = match kind {
        DriverKind::Auto => uring_backends(count).or_else(|error| {
            tracing::debug!("Using mio: {error}");
            mio_backends(count)
        }),
        DriverKind::IoUring => uring_backends(count),
        DriverKind::Mio => mio_backends(count),
    }?;
    let mut loops: Vec<_> = backends.into_iter().map(EventLoop::new).collect();
    let doors = loops.iter().map(|each| each.door().clone()).collect();
    if let Some(first) = loops.first_mut() {
        first.listen(listeners, doors)?;
    }
    Ok(loops.into_iter().map(DriverSeed).collect())
}

type Backends = io::Result<Vec<Box<dyn Backend>>>;

fn backends<B: Backend + 'static>(count: usize, new: fn() -> io::Result<B>) -> Backends {
    (0..count).map(|_| Ok(Box::new(new()?) as _)).collect()
}

fn mio_backends(count: usize) -> Backends {
    backends(count, Readiness::new)
}

#[cfg(target_os = "linux")]
fn uring_backends(count: usize) -> Backends {
    crate::uring::probe()
        .and_then(|()| backends(count, crate::uring::Uring::new))
        .map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("io_uring is not usable here: {error}"),
            )
        })
}

#[cfg(not(target_os = "linux"))]
fn uring_backends(_count: usize) -> Backends {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "io_uring needs Linux",
    ))
}
