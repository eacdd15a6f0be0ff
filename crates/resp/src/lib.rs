//! RESP, the protocol of Redis clients: requests in, replies out.

#![forbid(unsafe_code)]

mod inline;
mod parser;
mod reply;
mod request;
mod value;

pub use inline::split_arguments;
pub use parser::{Limits, Parsed, Parser, ProtocolError};
pub use reply::{Aggregate, Deferred, Protocol, Reply, Sink};
pub use request::{Argv, Place, Request, Requests, Span, encode_command};
pub use value::Value;
