//! The one hash function for data that clients choose.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

static KEYS: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

/// Hashes with a key drawn at start-up, so that clients cannot aim at one slot.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = KEYS.build_hasher();
    hasher.write(bytes);
    hasher.finish()
}
