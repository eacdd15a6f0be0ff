//! Numbers and glob patterns, read and written the way Redis clients expect.

#![forbid(unsafe_code)]

pub mod glob;
mod grisu;
mod number;
mod quote;

pub use number::{NumberText, as_whole_number, parse_float, parse_float_bound, parse_int};
pub use quote::quoted;
