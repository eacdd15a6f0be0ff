//! The commands that concern a connection or the server as a whole.

mod absent;
mod client;
mod config;
mod connection;
mod introspection;
mod other_clients;
mod server;
mod syntax;
mod transaction;
mod unlink_match;

pub(crate) use introspection::help;
pub(crate) use unlink_match::Unlinking;
