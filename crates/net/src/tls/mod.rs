//! TLS through rustls, for both ends of a connection.

mod client;
mod server;
mod session;
mod settings;

pub use client::{TlsClient, Verification};
pub use server::{ClientAuth, TlsServer};
pub(crate) use session::{Progress, Session};
pub use settings::{TlsProtocols, TlsSettings};
