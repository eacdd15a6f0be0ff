//! Strings and counters.

mod bounded;
mod counter;
mod get;
mod range;
mod set;
mod subsequence;

use crate::prelude::*;

/// Refuses to let a string grow past `proto-max-bulk-len`.
pub(crate) fn check_length(len: usize, max_bytes: usize) -> Result {
    if len > max_bytes {
        return Err(Error::Fixed(
            "ERR string exceeds maximum allowed size (proto-max-bulk-len)",
        ));
    }
    Ok(())
}
