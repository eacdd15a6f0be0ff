//! A transaction's part in snapshots.

use minium_collections::Entry;

use super::LOCK_ATTEMPTS;
use crate::snapshot::{Fate, Unsaved};
use crate::{Db, Key, SHARD_COUNT, Txn, Walk};

impl<'k> Txn<'k> {
    /// Fixes the moment that a snapshot shows. Needs the token, and leaves everything held.
    pub fn begin_snapshot(&mut self) -> Walk<'k> {
        for shard in 0..SHARD_COUNT {
            let data = self.locks.get_mut(shard);
            for db in 0..data.used_databases() {
                let database = data.database_mut(db);
                assert!(database.unsaved.is_none(), "snapshots run one at a time");
                if !database.table.is_empty() {
                    database.unsaved = Some(Unsaved { db, next_tag: 0 });
                }
            }
        }
        self.keyspace.epochs.flip();
        Walk::new(self.keyspace)
    }

    /// Lets a running snapshot have an entry before it changes or goes.
    #[inline(always)]
    pub(super) fn preserve(&mut self, key: Key, slot: usize, fate: Fate) {
        let epochs = &self.keyspace.epochs;
        let database = self.database(key.shard());
        if database.table.at(slot).epoch() != epochs.current() {
            epochs.hand_over(database, slot, fate);
        }
    }

    /// Takes one step through a shard. True if nothing was left to save there.
    pub(crate) fn walk_shard(&mut self, shard: usize, saved: &mut Vec<(Db, Entry)>) -> bool {
        let was_held = self.locks.holds(shard);
        if !was_held && !self.locks.try_all(&[shard as u16], LOCK_ATTEMPTS) {
            return false;
        }
        let data = self.locks.get_mut(shard);
        let unsaved =
            (0..data.used_databases()).find(|&db| data.database_mut(db).unsaved.is_some());
        if let Some(db) = unsaved {
            self.keyspace.epochs.walk(data.database_mut(db), saved);
        }
        if !was_held {
            self.locks.release();
        }
        unsaved.is_none()
    }
}
