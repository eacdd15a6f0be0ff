//! The values of the memory settings.

use minium_keyspace::{Eviction, Frequency, Ranking, Usage};

use crate::settings::{Memory, SettingValue, Settings, choices};

/// A lower `maxmemory-clients` would drop clients for ordinary commands.
const MIN_CLIENT_MEMORY_BYTES: usize = 128 * 1024;

/// The value of `maxmemory-policy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EvictionPolicy {
    VolatileLru,
    VolatileLfu,
    VolatileRandom,
    VolatileTtl,
    VolatileLrm,
    AllKeysLru,
    AllKeysLfu,
    AllKeysRandom,
    AllKeysLrm,
    NoEviction,
}

choices!(EvictionPolicy {
    "volatile-lru" => VolatileLru,
    "volatile-lfu" => VolatileLfu,
    "volatile-random" => VolatileRandom,
    "volatile-ttl" => VolatileTtl,
    "volatile-lrm" => VolatileLrm,
    "allkeys-lru" => AllKeysLru,
    "allkeys-lfu" => AllKeysLfu,
    "allkeys-random" => AllKeysRandom,
    "allkeys-lrm" => AllKeysLrm,
    "noeviction" => NoEviction,
});

impl Settings {
    pub(super) fn eviction(&self) -> Option<Eviction> {
        use EvictionPolicy::*;
        let (ranking, only_expiring) = match self.maxmemory_policy {
            VolatileLru | VolatileLfu | VolatileLrm => (Ranking::Coldest, true),
            VolatileRandom => (Ranking::Random, true),
            VolatileTtl => (Ranking::SoonestToExpire, true),
            AllKeysLru | AllKeysLfu | AllKeysLrm => (Ranking::Coldest, false),
            AllKeysRandom => (Ranking::Random, false),
            NoEviction => return None,
        };
        Some(Eviction {
            ranking,
            only_expiring,
            samples: self.maxmemory_samples.get(),
        })
    }

    pub(crate) fn key_usage(&self) -> Usage {
        use EvictionPolicy::*;
        match self.maxmemory_policy {
            VolatileLfu | AllKeysLfu => Usage::Frequency(Frequency {
                log_factor: self.lfu_log_factor.get() as u32,
                decay_minutes: self.lfu_decay_time.get() as u32,
            }),
            VolatileLrm | AllKeysLrm => Usage::LastChange,
            _ => Usage::LastUse,
        }
    }

    /// The most that all clients together may hold.
    #[inline]
    pub(crate) fn client_memory_limit(&self) -> Option<usize> {
        let bytes = match self.maxmemory_clients {
            ClientMemory::Bytes(bytes) => bytes,
            ClientMemory::Percent(percent) => self.maxmemory.get().div_ceil(100) * percent,
        };
        (bytes > 0).then(|| bytes.max(MIN_CLIENT_MEMORY_BYTES))
    }
}

/// The value of `maxmemory-clients`.
#[derive(Clone, Copy, Debug)]
pub enum ClientMemory {
    Bytes(usize),
    /// Of `maxmemory`.
    Percent(usize),
}

impl SettingValue for ClientMemory {
    fn parse(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%').map(str::parse) {
            Some(Ok(percent @ ..=100)) => Ok(Self::Percent(percent)),
            Some(Ok(_)) => Err("percentage argument must be less or equal to 100".into()),
            _ => Memory::<0, { i64::MAX }>::parse(text)
                .map(|bytes| Self::Bytes(bytes.get()))
                .map_err(|_| "argument must be a memory or percent value".into()),
        }
    }

    fn render(&self) -> String {
        match self {
            Self::Bytes(bytes) => bytes.to_string(),
            Self::Percent(percent) => format!("{percent}%"),
        }
    }
}

/// The one value of `replica-ignore-maxmemory`. A replica's log is its primary's stream, which has
/// no place for deletions of its own.
#[derive(Clone, Copy, Debug)]
pub struct ReplicasNeverEvict;

impl SettingValue for ReplicasNeverEvict {
    fn parse(text: &str) -> Result<Self, String> {
        if bool::parse(text)? {
            Ok(Self)
        } else {
            Err("only 'yes' is supported: a replica holds exactly its primary's keys".into())
        }
    }

    fn render(&self) -> String {
        true.render()
    }
}
