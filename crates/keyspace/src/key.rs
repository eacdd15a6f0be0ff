//! A key with its hash, which chooses its shard and its place in that shard's table.

use std::ops::Deref;

use minium_collections::{Tag, hash_bytes};

pub const SHARD_COUNT: usize = 1024;

/// The number of a database.
pub type Db = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key<'a> {
    hash: u64,
    bytes: &'a [u8],
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::with_hash(bytes, hash_bytes(bytes))
    }

    /// `hash` comes from [`Self::hash`] of the same bytes.
    #[inline]
    pub fn with_hash(bytes: &'a [u8], hash: u64) -> Self {
        Self { hash, bytes }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn hash(self) -> u64 {
        self.hash
    }

    #[inline]
    pub fn tag(self) -> Tag {
        Tag::of(self.hash)
    }

    /// The one place that decides which shard holds a key.
    #[inline]
    pub fn shard(self) -> usize {
        self.hash as usize % SHARD_COUNT
    }
}

impl Deref for Key<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

impl AsRef<[u8]> for Key<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

/// A key of one database, kept beyond its request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnedKey {
    pub db: Db,
    hash: u64,
    bytes: Box<[u8]>,
}

impl OwnedKey {
    pub fn new(db: Db, key: Key) -> Self {
        Self {
            db,
            hash: key.hash,
            bytes: key.bytes.into(),
        }
    }

    pub fn key(&self) -> Key<'_> {
        Key::with_hash(&self.bytes, self.hash)
    }
}
