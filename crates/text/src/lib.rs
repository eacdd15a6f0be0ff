//! Numbers, glob patterns and other text, read and written the way Redis clients expect.

#![forbid(unsafe_code)]

pub mod bulk;
pub mod glob;
mod grisu;
mod number;
mod quote;

pub use number::{NumberText, as_whole_number, parse_float, parse_float_bound, parse_int};
pub use quote::quoted;
