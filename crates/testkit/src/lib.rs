//! Real servers and a small client, for tests that go through a socket.
//!
//! ```text
//! let server = Server::start();
//! let mut client = server.client();
//! client.script("
//!     RPUSH k a b   => 2
//!     LRANGE k 0 -1 => [a, b]
//!     INCR k        => WRONGTYPE ...
//! ");
//! ```
//!
//! Everything here panics when it fails, which fails the test.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `MINIUM_IO_DRIVER` | the `--io-driver` of every Minium | `auto` |
//! | `MINIUM_SERVER` | the Minium to test | the one built with the test |
//! | `REDIS_SERVER`, `VALKEY_SERVER` | the peers | found on `PATH` |

#![forbid(unsafe_code)]

mod certificates;
mod client;
mod load;
mod port;
mod replication;
mod server;
mod transcript;
mod wait;

pub use certificates::Certificates;
pub use client::Client;
pub use minium_resp::Value;
pub use port::Port;
pub use rustix::process::Signal;
pub use server::{Program, Server, build_folder};
pub use transcript::{show, show_bytes};
pub use wait::{PATIENCE, eventually};
