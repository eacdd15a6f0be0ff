//! Who watches a key and who waits for it.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashTable;

use crate::shard::Shard;
use crate::{Db, Key, Keyspace, OwnedKey};

/// Set when a watched key changes. It is written and read under that key's lock.
pub type Watcher = Arc<AtomicBool>;

/// A blocked client. The keyspace only keeps it in line.
pub type Waiter = Arc<dyn Any + Send + Sync>;

/// A waiter's place in the line of each key that it waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    /// Rises with each new waiter, from 1.
    pub number: u64,
    /// Whether serving the waiter writes to a key that it does not wait for.
    pub moves: bool,
}

pub(crate) type Interests = HashTable<Interest>;

pub(crate) struct Interest {
    pub(crate) key: OwnedKey,
    watchers: Vec<Watcher>,
    waiters: BTreeMap<Ticket, Waiter>,
    /// Whether the transaction that holds the key has yet to offer it to the waiters.
    ready: bool,
}

impl Interest {
    /// Tells the watchers of a change, and adds the key to `ready` if anyone waits for it.
    pub(crate) fn signal(&mut self, ready: &mut impl Extend<OwnedKey>) {
        for watcher in self.watchers.drain(..) {
            watcher.store(true, Relaxed);
        }
        if !self.waiters.is_empty() && !self.ready {
            self.ready = true;
            ready.extend([self.key.clone()]);
        }
    }
}

impl Shard {
    /// Runs `action` on the key's interest, which exists only while someone is interested.
    fn with_interest<R>(
        &self,
        db: Db,
        key: Key,
        create: bool,
        action: impl FnOnce(&mut Interest) -> R,
    ) -> Option<R> {
        // The low bits are the same throughout a shard.
        let hash = |key: Key| key.hash().rotate_left(32);
        let is_key = |interest: &Interest| interest.key.db == db && interest.key.key() == key;
        let mut interests = self.interests.lock();
        let mut entry = match interests.find_entry(hash(key), is_key) {
            Ok(entry) => entry,
            Err(_) if !create => return None,
            Err(absent) => {
                let interest = Interest {
                    key: OwnedKey::new(db, key),
                    watchers: Vec::new(),
                    waiters: BTreeMap::new(),
                    ready: false,
                };
                absent
                    .into_table()
                    .insert_unique(hash(key), interest, |other| hash(other.key.key()))
            }
        };
        let result = action(entry.get_mut());
        if entry.get().watchers.is_empty() && entry.get().waiters.is_empty() {
            entry.remove();
        }
        self.interesting_keys.store(interests.len() as u32, Relaxed);
        Some(result)
    }

    #[inline]
    pub(crate) fn signal(&self, db: Db, key: Key, ready: &mut impl Extend<OwnedKey>) {
        if self.interesting_keys.load(Relaxed) != 0 {
            self.with_interest(db, key, false, |interest| interest.signal(ready));
        }
    }
}

impl Keyspace {
    fn with_interest<R>(
        &self,
        key: &OwnedKey,
        create: bool,
        action: impl FnOnce(&mut Interest) -> R,
    ) -> Option<R> {
        self.shards[key.key().shard()].with_interest(key.db, key.key(), create, action)
    }

    /// The caller holds the key.
    pub fn watch(&self, key: &OwnedKey, watcher: &Watcher) {
        self.with_interest(key, true, |interest| {
            interest.watchers.push(Arc::clone(watcher))
        });
    }

    pub fn unwatch(&self, key: &OwnedKey, watcher: &Watcher) {
        self.with_interest(key, false, |interest| {
            interest
                .watchers
                .retain(|other| !Arc::ptr_eq(other, watcher));
        });
    }

    /// The caller holds the key.
    pub fn join_line(&self, key: &OwnedKey, ticket: Ticket, waiter: Waiter) {
        let joined = self.with_interest(key, true, |line| {
            line.waiters.insert(ticket, waiter).is_none()
        });
        if joined == Some(true) && ticket.moves {
            self.shards[key.key().shard()]
                .moving_waiters
                .fetch_add(1, Relaxed);
        }
    }

    pub fn leave_line(&self, key: &OwnedKey, ticket: Ticket) {
        let left = self.with_interest(key, false, |line| line.waiters.remove(&ticket).is_some());
        if left == Some(true) && ticket.moves {
            self.shards[key.key().shard()]
                .moving_waiters
                .fetch_sub(1, Relaxed);
        }
    }

    /// The first waiter behind `ticket`. The default ticket is ahead of all.
    pub fn next_in_line(&self, key: &OwnedKey, ticket: Ticket) -> Option<Waiter> {
        let behind = Ticket {
            number: ticket.number + 1,
            moves: false,
        };
        self.with_interest(key, false, |line| {
            line.waiters
                .range(behind..)
                .next()
                .map(|(_, waiter)| Arc::clone(waiter))
        })?
    }

    /// The number of keys that are watched, and the number that are waited for.
    pub fn interest_counts(&self) -> (usize, usize) {
        let (mut watched, mut awaited) = (0, 0);
        for shard in self
            .shards
            .iter()
            .filter(|shard| shard.interesting_keys.load(Relaxed) != 0)
        {
            for interest in shard.interests.lock().iter() {
                watched += usize::from(!interest.watchers.is_empty());
                awaited += usize::from(!interest.waiters.is_empty());
            }
        }
        (watched, awaited)
    }

    /// Ends the offer of a ready key, so that its next change makes it ready again.
    pub fn close_offer(&self, key: &OwnedKey) {
        self.with_interest(key, false, |interest| interest.ready = false);
    }
}
