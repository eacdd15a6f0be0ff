//! Numbers and glob patterns, read and written the way Redis clients expect.

#![forbid(unsafe_code)]

pub mod glob;
mod number;

pub use number::{NumberText, parse_float, parse_int};
