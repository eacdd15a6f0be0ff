//! The numbers that the format is made of.

use crc_fast::{CrcAlgorithm, Digest};

/// The newest version that both Redis and Valkey load.
pub(crate) const PORTABLE_VERSION: u16 = 11;
/// Redis 8.8's version.
pub(crate) const REDIS_VERSION: u16 = 14;
/// Valkey 9's version.
pub(crate) const VALKEY_VERSION: u16 = 80;
/// Files of earlier versions end without a checksum.
pub(crate) const FIRST_VERSION_WITH_CHECKSUM: u16 = 5;

pub(crate) const REDIS_MAGIC: &str = "REDIS";
pub(crate) const VALKEY_MAGIC: &str = "VALKEY";
/// A magic word and the decimal digits of the version.
pub(crate) const HEADER_BYTES: usize = 9;

/// What Valkey writes for a hash field that does not expire.
pub(crate) const VALKEY_NO_DEADLINE: i64 = -1;

pub(crate) fn is_known_version(version: u16) -> bool {
    (1..=REDIS_VERSION).contains(&version) || version == VALKEY_VERSION
}

pub(crate) fn checksum() -> Digest {
    Digest::new(CrcAlgorithm::Crc64Redis)
}

/// The first byte of a record that is not a key.
pub(crate) mod opcode {
    /// Redis: what modules have attached to the next key. Valkey: a slot import under way.
    pub const KEY_METADATA_OR_SLOT_IMPORT: u8 = 243;
    pub const SLOT_SIZES: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const FUNCTION_PRERELEASE: u8 = 246;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const SIZE_HINT: u8 = 251;
    pub const DEADLINE_MILLIS: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// The first byte of a key's record: the type of the value and how it is encoded.
pub(crate) mod kind {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const SORTED_SET_TEXT_SCORES: u8 = 3;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const MODULE_PRERELEASE: u8 = 6;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const SORTED_SET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_OF_ZIPLISTS: u8 = 14;
    pub const STREAM: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const SORTED_SET_LISTPACK: u8 = 17;
    pub const LIST_OF_LISTPACKS: u8 = 18;
    pub const STREAM_WITH_COUNTERS: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    pub const STREAM_WITH_ACTIVE_TIMES: u8 = 21;

    // From here on the two peers use the same numbers for different things.
    pub const VALKEY_EXPIRING_HASH: u8 = 22;

    pub const EXPIRING_HASH_PRERELEASE: u8 = 22;
    pub const EXPIRING_HASH_LISTPACK_PRERELEASE: u8 = 23;
    pub const EXPIRING_HASH: u8 = 24;
    pub const EXPIRING_HASH_LISTPACK: u8 = 25;
    pub const STREAM_WITH_PRODUCERS: u8 = 26;
    pub const STREAM_WITH_RELEASES: u8 = 27;
    pub const ARRAY: u8 = 28;
}

/// The first byte of a length, or of a string that is stored in a special way.
pub(crate) mod prefix {
    pub const LENGTH_14_BITS: u8 = 0x40;
    pub const LENGTH_32_BITS: u8 = 0x80;
    pub const LENGTH_64_BITS: u8 = 0x81;
    pub const INTEGER_8_BITS: u8 = 0xC0;
    pub const INTEGER_16_BITS: u8 = 0xC1;
    pub const INTEGER_32_BITS: u8 = 0xC2;
    pub const COMPRESSED: u8 = 0xC3;
}
