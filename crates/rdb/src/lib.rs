//! The RDB format, in which Redis and Valkey write snapshots and `DUMP` payloads.
//!
//! [`Reader`] takes every version that either has written, and trusts none of it. [`Writer`]
//! writes one of three [`Dialect`]s. Whatever a dialect has no room for follows its key in an
//! annex, which the peers skip and Minium reads back.

#![forbid(unsafe_code)]

mod annex;
mod decode;
mod dialect;
mod encode;
mod error;
mod format;
mod input;
mod leases;
mod lzf;
mod output;
mod packed;
pub mod payload;
mod reader;
mod stream;
mod writer;

pub use dialect::{Dialect, Losses};
pub use error::{Error, Fault};
pub use reader::{Reader, Record};
pub use writer::Writer;
