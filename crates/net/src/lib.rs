//! Sockets for one thread, on io_uring or on mio, behind one interface.

mod driver;

pub use driver::{Chunk, ConnectionId, Driver, Event, Peer, Waker};
