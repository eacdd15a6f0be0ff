//! The one clock that all transactions read.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use minium_collections::UnixMillis;

/// A time that never decreases, so a key that one worker saw expired is expired for all.
#[repr(align(64))]
pub struct Clock {
    now: AtomicI64,
    source: Box<dyn Fn() -> Duration + Send + Sync>,
}

impl Clock {
    /// A clock that `source` drives with the time since the Unix epoch.
    pub fn new(source: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        Self {
            now: AtomicI64::new(source().as_millis() as i64),
            source: Box::new(source),
        }
    }

    pub fn system() -> Self {
        Self::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    /// The time of the latest [`Self::advance`].
    #[inline]
    pub fn now(&self) -> UnixMillis {
        self.now.load(Ordering::Acquire)
    }

    /// Asks the source. The shared word is written at most once a millisecond.
    #[inline]
    pub fn advance(&self) -> UnixMillis {
        let precise = self.precise();
        let fresh = precise.as_secs() as i64 * 1000 + i64::from(precise.subsec_millis());
        match self.now() {
            known if known >= fresh => known,
            _ => self.now.fetch_max(fresh, Ordering::AcqRel).max(fresh),
        }
    }

    /// The source's own reading, which may step back.
    #[inline]
    pub fn precise(&self) -> Duration {
        (self.source)()
    }
}
