//! Expiry: on access, and by a sweep that visits only what is due.

use minium_collections::UnixMillis;

use super::read::Intent;
use crate::locks::TryLock;
use crate::{Event, Key, Keyspace, Txn};

/// Bounds the time for which one sweep holds its shard.
const RANGES_PER_SWEEP: usize = 16;

/// What becomes of a key or a member whose deadline has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    Delete,
    /// Reads miss it, but deleting it is left to a primary, or for after a pause.
    Hide,
    /// It lives on: recorded effects say when it went.
    Ignore,
}

#[derive(Default)]
struct DueKeys {
    expired: Vec<Box<[u8]>>,
    with_due_members: Vec<Box<[u8]>>,
}

impl Keyspace {
    /// Whether [`Txn::sweep`] would find work in `shard`. A shard in use is passed over.
    pub fn is_due(&self, shard: usize) -> bool {
        let now = self.clock.now();
        self.shards[shard].try_lock().is_some_and(|data| {
            (0..data.used_databases())
                .filter_map(|db| data.database(db))
                .any(|db| db.is_due(now))
        })
    }
}

impl Txn<'_> {
    /// Whether a deadline that a command sets deletes at once.
    #[inline]
    pub fn has_passed(&self, deadline: UnixMillis) -> bool {
        deadline <= self.now && !self.is_replaying()
    }

    /// Whether the command is a recorded one, from a file or from a primary.
    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.policy.expiry == Expiry::Ignore
    }

    /// Whether a command that only reads may have effects, as it may not on a replica.
    #[inline]
    pub fn may_change_on_read(&self) -> bool {
        self.policy.expiry != Expiry::Hide
    }

    /// Deletes a bounded share of what has expired in a held shard. False if some of the work
    /// needs the token.
    pub fn sweep(&mut self, shard: usize) -> bool {
        if self.policy.expiry != Expiry::Delete {
            return true;
        }
        for db in 0..self.locks.get(shard).used_databases() {
            self.in_db(db, |txn| {
                let due = txn.take_due_keys(shard);
                for key in due.expired {
                    txn.locate(Key::new(&key), Intent::Write);
                }
                txn.sweep_members(&due.with_due_members);
            });
        }
        self.move_dead_letters(true)
    }

    /// The keys in some due ranges that need a visit. The others there are scheduled anew.
    fn take_due_keys(&mut self, shard: usize) -> DueKeys {
        let now = self.now;
        let database = self.database(shard);
        let (mut due, mut later) = (DueKeys::default(), Vec::new());
        for tags in database.take_due(now, RANGES_PER_SWEEP) {
            database
                .table
                .range(tags.clone())
                .for_each(|(_, entry)| entry.prefetch());
            for (_, entry) in database.table.range(tags) {
                match entry.deadline() {
                    Some(deadline) if deadline < now => {
                        due.expired.push(entry.key().into());
                        continue;
                    }
                    Some(deadline) => later.push((entry.tag(), deadline)),
                    None => {}
                }
                match entry.next_member_deadline() {
                    Some(deadline) if deadline < now => {
                        due.with_due_members.push(entry.key().into())
                    }
                    Some(deadline) => later.push((entry.tag(), deadline)),
                    None => {}
                }
            }
        }
        for (tag, deadline) in later {
            database.schedule(tag, Some(deadline));
        }
        due
    }

    #[cold]
    pub(super) fn meet_expired(&mut self, key: Key, slot: usize, intent: Intent) -> Option<usize> {
        match (self.policy.expiry, intent) {
            (Expiry::Ignore, _) => return Some(slot),
            (Expiry::Hide, Intent::Read) => return None,
            _ => {}
        }
        self.discard(key, slot);
        self.stats.expired_keys.add(1);
        self.log_housekeeping(&[b"DEL"], [key].into_iter());
        self.announce(key, Event::EXPIRED);
        None
    }
}
