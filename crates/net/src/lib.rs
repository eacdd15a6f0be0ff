//! Sockets for one thread, on io_uring or on mio, behind one interface.
//!
//! Queueing, closing and accepting are written once, in the event loop. A backend only moves
//! bytes and waits.

mod acceptor;
mod backend;
mod buffers;
mod connections;
mod driver;
mod entrance;
mod event_loop;
mod listener;
mod readiness;
mod seed;
mod stream;
mod tls;
#[cfg(target_os = "linux")]
mod uring;

pub use driver::{Chunk, ConnectionId, Driver, Event, Peer, Waker};
pub use entrance::Entrance;
pub use listener::Listener;
pub use seed::{DriverKind, DriverSeed, drivers};
pub use stream::{Interrupter, Stream};
pub use tls::{ClientAuth, TlsClient, TlsProtocols, TlsServer, TlsSettings, Verification};
