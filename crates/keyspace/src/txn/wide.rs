//! Work on whole databases. All of it but a scan needs the token.

use std::mem;
use std::ops::Range;

use minium_collections::{Entry, TAG_COUNT, UnixMillis};

use crate::database::Database;
use crate::{Db, Expiry, Key, Notice, SHARD_COUNT, Txn};

/// How many expired keys `RANDOMKEY` meets before it settles for one.
const MAX_HIDDEN_DRAWS: usize = 100;

/// The size of one database.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub keys: usize,
    pub expiring_keys: usize,
    pub keys_with_expiring_members: usize,
    pub average_ttl_millis: i64,
    pub table_bytes: usize,
}

impl Txn<'_> {
    /// Locks every shard, so that no other transaction is under way.
    pub fn hold_everything(&mut self) {
        for shard in 0..SHARD_COUNT {
            self.locks.get_mut(shard);
        }
    }

    /// Databases from this number on are empty.
    pub fn used_databases(&mut self) -> usize {
        let used = (0..SHARD_COUNT).map(|shard| self.locks.get_mut(shard).used_databases());
        used.max().unwrap_or(0)
    }

    pub fn census(&mut self, db: Db) -> Census {
        let (mut census, mut deadline_sum) = (Census::default(), 0);
        for shard in 0..SHARD_COUNT {
            if let Some(database) = self.locks.get_mut(shard).database(db) {
                census.keys += database.table.len();
                census.expiring_keys += database.expiring_keys;
                census.keys_with_expiring_members += database.keys_with_expiring_members;
                census.table_bytes += database.table.memory_usage();
                deadline_sum += database.deadline_sum;
            }
        }
        if let Some(average) = deadline_sum.checked_div(census.expiring_keys as i128) {
            census.average_ttl_millis = (average as UnixMillis - self.now).max(0);
        }
        census
    }

    /// Shows about `count` keys from `cursor` on, and returns the next cursor, or 0 at the end.
    /// A key that exists throughout a scan is shown exactly once.
    ///
    /// A transaction without the token must hold the [cursor's shard](Self::shard_at), and stops
    /// early at one that is in use.
    pub fn scan(&mut self, cursor: u64, count: usize, mut visit: impl FnMut(&Entry)) -> u64 {
        let shows_expired = self.policy.expiry == Expiry::Ignore;
        let tags = u64::from(TAG_COUNT);
        let mut start = (cursor % tags) as u32;
        let (mut seen, mut expired, mut next) = (0, Vec::new(), 0);

        'shards: for shard in cursor / tags..SHARD_COUNT as u64 {
            if !self.has_token() && !self.try_add(shard as usize) {
                next = shard * tags + u64::from(start);
                break;
            }
            let Some(database) = self.locks.get_mut(shard as usize).database(self.db) else {
                start = 0;
                continue;
            };
            let entries = || database.table.iter_from(start).map(|(_, entry)| entry);
            entries()
                .take(count.saturating_sub(seen).min(64))
                .for_each(Entry::prefetch);
            let mut previous = None;
            for entry in entries() {
                // A cursor cannot point between two keys with one tag.
                if seen >= count && previous != Some(entry.tag()) {
                    next = shard * tags + u64::from(entry.tag().index());
                    break 'shards;
                }
                (seen, previous) = (seen + 1, Some(entry.tag()));
                if shows_expired || entry.deadline().is_none_or(|deadline| deadline >= self.now) {
                    visit(entry);
                } else {
                    expired.push(entry.key().to_vec());
                }
            }
            start = 0;
        }

        for key in expired {
            self.peek(Key::new(&key));
        }
        next
    }

    /// The share of the keys that a scan has passed when it returns `cursor`. Keys lie in hash
    /// order, so those passed are a fair sample.
    pub fn scan_progress(cursor: u64) -> f64 {
        match cursor {
            0 => 1.0,
            _ => cursor as f64 / (f64::from(TAG_COUNT) * SHARD_COUNT as f64),
        }
    }

    /// Where a cursor that [`Self::scan`] returned goes on.
    pub fn shard_at(cursor: u64) -> u16 {
        (cursor / u64::from(TAG_COUNT)) as u16
    }

    pub fn random_key(&mut self) -> Option<Vec<u8>> {
        let mut rng = self.rng();
        for draw in 0.. {
            // An odd stride visits every shard, and favours none for its empty neighbours.
            let (start, stride) = (rng.usize(..SHARD_COUNT), rng.usize(..SHARD_COUNT) | 1);
            let key = (0..SHARD_COUNT).find_map(|step| {
                let shard = self.locks.get_mut((start + step * stride) % SHARD_COUNT);
                Some(
                    shard
                        .database(self.db)?
                        .table
                        .random(&mut rng)?
                        .key()
                        .to_vec(),
                )
            })?;
            let gives_up = self.policy.expiry == Expiry::Hide && draw >= MAX_HIDDEN_DRAWS;
            if gives_up || self.peek(Key::new(&key)).is_some() {
                return Some(key);
            }
        }
        None
    }

    /// Empties `dbs`. With `in_background`, the memory is freed after this returns.
    pub fn flush(&mut self, dbs: Range<Db>, in_background: bool) {
        let mut removed: Vec<Database> = Vec::new();
        for shard in 0..SHARD_COUNT {
            self.signal_existing(shard, |db| dbs.contains(&db));
            let data = self.locks.get_mut(shard);
            for db in dbs.start..dbs.end.min(data.used_databases()) {
                removed.push(mem::take(data.database_mut(db)));
            }
        }

        let keys = removed
            .iter()
            .map(|database| database.table.len() as u64)
            .sum();
        self.stats.changes.add(keys);
        self.replaced_databases();
        self.keyspace.epochs.take_over_unsaved(&mut removed);
        if in_background && keys > 0 {
            let bytes = removed.iter().map(Database::estimated_bytes).sum();
            self.keyspace.reclaimer.free_later(removed, keys, bytes);
        }
    }

    /// Exchanges the contents of two databases. Watchers and waiters stay with their numbers.
    pub fn swap(&mut self, a: Db, b: Db) {
        for shard in (0..SHARD_COUNT).filter(|_| a != b) {
            self.signal_existing(shard, |db| db == a || db == b);
            let data = self.locks.get_mut(shard);
            let from_a = mem::take(data.database_mut(a));
            let from_b = mem::replace(data.database_mut(b), from_a);
            *data.database_mut(a) = from_b;
            self.signal_existing(shard, |db| db == a || db == b);
        }
        self.replaced_databases();
    }

    fn replaced_databases(&mut self) {
        self.mark_changed();
        if self.policy.reports_changes {
            self.notices.push(Notice::Flushed);
        }
    }

    /// Signals the watched and awaited keys of a shard that exist in the chosen databases.
    fn signal_existing(&mut self, shard: usize, chosen: impl Fn(Db) -> bool) {
        let data = self.locks.get_mut(shard);
        for interest in self.keyspace.shards[shard].interests.lock().iter_mut() {
            let (db, key) = (interest.key.db, interest.key.key());
            let exists = |database: &Database| database.table.find(key.tag(), &key).is_some();
            if chosen(db) && data.database(db).is_some_and(exists) {
                interest.signal(&mut self.ready);
            }
        }
    }
}
