//! The versions of the format that Minium writes, and what each of them has no room for.

use std::fmt;
use std::ops::AddAssign;

use minium_collections::{Entry, Expiring, Hash, List, Set, SortedSet, Stream, ValueType};

use crate::format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Version 11, which Redis 7.2 and later and every Valkey load.
    Portable,
    /// Version 14, of Redis 8.8. It adds field deadlines and that release's stream state.
    Redis,
    /// Version 80, of Valkey 9. It adds field deadlines.
    Valkey,
}

impl Dialect {
    pub(crate) fn magic(self) -> &'static str {
        match self {
            Self::Portable | Self::Redis => format::REDIS_MAGIC,
            Self::Valkey => format::VALKEY_MAGIC,
        }
    }

    pub(crate) fn version(self) -> u16 {
        match self {
            Self::Portable => format::PORTABLE_VERSION,
            Self::Redis => format::REDIS_VERSION,
            Self::Valkey => format::VALKEY_VERSION,
        }
    }
}

/// Counts the keys of which a peer sees only a part. It displays as a list for the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Hashes whose fields will never expire.
    pub field_deadlines: u64,
    /// Sets and sorted sets whose members will never expire.
    pub member_deadlines: u64,
    /// Streams that forget their producers, or whose released entries get a stand-in consumer.
    pub stream_state: u64,
    /// Lists whose leased and delayed elements are ready again, with no count of deliveries.
    pub leases: u64,
}

impl Losses {
    /// What a peer misses of `entry` when it reads `dialect`.
    #[inline]
    pub fn of(entry: &Entry, dialect: Dialect) -> Self {
        let mut losses = Self::default();
        match entry.value_type() {
            ValueType::Hash if dialect == Dialect::Portable => {
                losses.field_deadlines = has_deadlines::<Hash>(entry).into();
            }
            ValueType::Set => losses.member_deadlines = has_deadlines::<Set>(entry).into(),
            ValueType::SortedSet => {
                losses.member_deadlines = has_deadlines::<SortedSet>(entry).into();
            }
            ValueType::Stream if dialect != Dialect::Redis => {
                losses.stream_state = has_redis_stream_state(entry).into();
            }
            ValueType::List => {
                let ledger = entry.view::<List>().unwrap_or_default().ledger();
                losses.leases = ledger.is_some_and(|ledger| ledger.tracks_elements()).into();
            }
            ValueType::String | ValueType::Hash | ValueType::Stream => {}
        }
        losses
    }

    /// What is lost, in words, each with its number of keys.
    pub fn kinds(self) -> impl Iterator<Item = (&'static str, u64)> {
        let kinds = [
            ("hash field deadlines", self.field_deadlines),
            ("set and sorted set member deadlines", self.member_deadlines),
            ("stream IDMP and XNACK state", self.stream_state),
            ("list leases, delays and delivery counts", self.leases),
        ];
        kinds.into_iter().filter(|&(_, keys)| keys > 0)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

impl AddAssign for Losses {
    fn add_assign(&mut self, other: Self) {
        self.field_deadlines += other.field_deadlines;
        self.member_deadlines += other.member_deadlines;
        self.stream_state += other.stream_state;
        self.leases += other.leases;
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut separator = "";
        for (what, keys) in self.kinds() {
            let plural = if keys == 1 { "" } else { "s" };
            write!(formatter, "{separator}{what} ({keys} key{plural})")?;
            separator = ", ";
        }
        Ok(())
    }
}

#[inline]
pub(crate) fn has_deadlines<T: Expiring>(entry: &Entry) -> bool {
    entry.view::<T>().unwrap_or_default().has_member_deadlines()
}

pub(crate) fn has_redis_stream_state(entry: &Entry) -> bool {
    let stream = entry.view::<Stream>().unwrap_or_default().stream();
    stream.idempotence.is_some() || stream.groups().any(|(_, group)| group.released_count() > 0)
}
