//! The server: sessions that run commands on one shared keyspace, and all that joins them.

#![forbid(unsafe_code)]

mod acl;
mod blocking;
mod client;
mod commands;
mod executor;
mod info;
mod insight;
mod listeners;
mod maintenance;
mod memory;
mod migrate;
mod offline;
mod outline;
mod persistence;
mod pubsub;
pub mod reference;
mod replication;
mod scripting;
mod server;
mod session;
pub mod settings;
mod stats;
pub mod table;
mod tracking;
mod worker;

pub use offline::Offline;
pub use persistence::{DataError, check};
pub use server::{Server, StartError};

/// The Redis release whose behaviour Minium matches. Clients switch features on it.
pub const REDIS_VERSION: &str = "8.8.0";
/// The Valkey release that Minium stands in for, where only Valkey asks.
const VALKEY_VERSION: &str = "9.1.0";
pub const MINIUM_VERSION: &str = env!("CARGO_PKG_VERSION");
