//! One slice of the keyspace, with its lock.

use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use crate::Db;
use crate::database::Database;
use crate::interest::Interests;
use crate::locks::TryLock;

/// Laid out so that a command on database 0 touches one cache line of it.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Shard {
    /// The keys that are watched or waited for.
    pub(crate) interesting_keys: AtomicU32,
    /// The waiters whose command would write to a second key.
    pub(crate) moving_waiters: AtomicU32,
    data: SpinMutex<ShardData>,
    /// Joined under the shard's lock, but left without it, so a client can always disconnect.
    pub(crate) interests: Mutex<Interests>,
}

impl TryLock for Shard {
    type Guard<'a> = SpinMutexGuard<'a, ShardData>;

    #[inline]
    fn try_lock(&self) -> Option<Self::Guard<'_>> {
        self.data.try_lock()
    }
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct ShardData {
    first: Database,
    /// Databases 1 and up, as far as they have been used.
    others: Vec<Database>,
}

impl ShardData {
    #[inline]
    pub(crate) fn database(&self, db: Db) -> Option<&Database> {
        match db {
            0 => Some(&self.first),
            _ => self.others.get(db - 1),
        }
    }

    #[inline]
    pub(crate) fn database_mut(&mut self, db: Db) -> &mut Database {
        if db == 0 {
            return &mut self.first;
        }
        if self.others.len() < db {
            self.others.resize_with(db, Database::default);
        }
        &mut self.others[db - 1]
    }

    /// Databases from this number on have never been used.
    pub(crate) fn used_databases(&self) -> usize {
        1 + self.others.len()
    }
}
