//! Transactions: the only way to the data.

mod compact;
mod evict;
mod expire;
mod expire_leases;
mod expire_members;
mod load;
mod log;
mod prefetch;
mod read;
mod snapshot;
mod usage;
mod wide;
mod write;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use minium_collections::stream::{BlockLimits, Retention};
use minium_collections::{UnixMillis, ValueType};

pub use self::compact::CompactionCursor;
pub use self::evict::{Eviction, EvictionPool, NoVictim, Ranking, Victim};
pub use self::expire::Expiry;
pub use self::expire_leases::LEASE_EFFECT;
pub use self::prefetch::Prefetcher;
pub use self::wide::Census;
pub use self::write::Lifetime;
use crate::database::Database;
use crate::locks::{LockSet, Token};
use crate::shard::Shard;
use crate::{
    Db, Effects, EmptyReply, EventClass, Key, Keyspace, Notice, OwnedKey, Stats, Usage, Wait,
};

/// About 20 µs of tries, which outlasts an ordinary command or a short script on another worker.
const LOCK_ATTEMPTS: u32 = 56;

/// The settings and modes that bear on transactions.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub expiry: Expiry,
    pub usage: Usage,
    /// Whether anyone reads the effects.
    pub records_effects: bool,
    /// The events to report as notices.
    pub events: EventClass,
    /// Whether every change is reported as a notice.
    pub reports_changes: bool,
    pub max_string_bytes: usize,
    pub stream_blocks: BlockLimits,
    /// For streams that have not set their own.
    pub stream_retention: Retention,
    pub max_sparse_hyperloglog_bytes: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            expiry: Expiry::Delete,
            usage: Usage::LastUse,
            records_effects: false,
            events: EventClass::empty(),
            reports_changes: false,
            max_string_bytes: 512 << 20,
            stream_blocks: BlockLimits::default(),
            stream_retention: Retention::DEFAULT,
            max_sparse_hyperloglog_bytes: 3000,
        }
    }
}

/// A restricted user's rights over the keys that a command finds by itself.
pub trait KeyPermit: Send + Sync {
    fn may_read_any(&self, command: &str) -> bool;
    fn may_read(&self, command: &str, key: &[u8]) -> bool;
    fn may_write(&self, command: &str, key: &[u8]) -> bool;
}

/// One thread's transaction. It is reused: lock, run commands, [`release`](Self::release).
pub struct Txn<'k> {
    keyspace: &'k Keyspace,
    locks: LockSet<'k, Shard, Token>,
    pub policy: Policy,
    /// Whether reading a key counts as a use of it, for eviction.
    pub counts_uses: bool,
    /// `None` if the running command's user may touch any key.
    pub permit: Option<Arc<dyn KeyPermit>>,
    db: Db,
    now: UnixMillis,
    effects: Effects,
    /// Whether the running command has changed anything, and has said how to log that.
    command_changed: bool,
    command_logged: bool,
    notices: Vec<Notice>,
    /// Changed keys that clients wait for.
    ready: VecDeque<OwnedKey>,
    /// Lists in which the running command has met dead letters.
    with_dead_letters: Vec<OwnedKey>,
    /// Lists whose due leases this transaction leaves as they are.
    left_to_sweep: Vec<OwnedKey>,
    stats: Arc<Stats>,
    rng: fastrand::Rng,
}

impl<'k> Txn<'k> {
    pub fn new(keyspace: &'k Keyspace, rng: fastrand::Rng) -> Self {
        let stats = Arc::<Stats>::default();
        keyspace.stats.lock().push(Arc::clone(&stats));
        Self {
            keyspace,
            locks: LockSet::new(&keyspace.shards, &keyspace.token),
            policy: Policy::default(),
            counts_uses: true,
            permit: None,
            db: 0,
            now: keyspace.clock.now(),
            effects: Effects::default(),
            command_changed: false,
            command_logged: false,
            notices: Vec::new(),
            ready: VecDeque::new(),
            with_dead_letters: Vec::new(),
            left_to_sweep: Vec::new(),
            stats,
            rng,
        }
    }

    /// Begins with all of `shards`. On `false` nothing is held, and the caller tries again later.
    #[inline(always)]
    pub fn try_begin(&mut self, shards: &[u16]) -> bool {
        if self.locks.try_all(shards, LOCK_ATTEMPTS) {
            let has_movers = |&shard: &u16| {
                self.keyspace.shards[usize::from(shard)]
                    .moving_waiters
                    .load(Relaxed)
                    != 0
            };
            if !shards.iter().any(has_movers) {
                self.now = self.keyspace.clock.now();
                return true;
            }
            self.locks.release();
        }
        // Serving a mover needs keys not known yet. And as the token's holder keeps what it gets,
        // a wide transaction cannot starve.
        self.try_begin_open(shards)
    }

    /// Begins with the token, which allows any key to be touched. `shards` are locked at once.
    pub fn try_begin_open(&mut self, shards: &[u16]) -> bool {
        if !self.locks.try_token(LOCK_ATTEMPTS) {
            return false;
        }
        for &shard in shards {
            self.locks.get_mut(shard.into());
        }
        self.now = self.keyspace.clock.now();
        true
    }

    /// Adds a shard if it is free, and if the transaction could serve whoever waits there.
    fn try_add(&mut self, shard: usize) -> bool {
        let movers = &self.keyspace.shards[shard].moving_waiters;
        self.locks.try_one(shard) && (self.has_token() || movers.load(Relaxed) == 0)
    }

    /// Ends the transaction. Its effects and notices must have been passed on.
    #[inline(always)]
    pub fn release(&mut self) {
        debug_assert!(self.ready.is_empty() && self.notices.is_empty());
        self.effects.clear();
        if self.with_dead_letters.len() + self.left_to_sweep.len() > 0 {
            self.with_dead_letters.clear();
            self.left_to_sweep.clear();
        }
        self.locks.release();
    }

    #[inline]
    pub fn has_token(&self) -> bool {
        self.locks.has_token()
    }

    /// Locks `key` now instead of at first use. Needs the token, unless the key is held.
    #[inline]
    pub fn hold(&mut self, key: Key) {
        self.locks.get_mut(key.shard());
    }

    /// A blocking command skips keys that are not held. It is then being run again for another
    /// key, and whoever changes these will offer them. The token is as good as any key.
    #[inline]
    pub fn holds(&self, key: Key) -> bool {
        self.has_token() || self.locks.holds(key.shard())
    }

    #[inline]
    pub fn keyspace(&self) -> &'k Keyspace {
        self.keyspace
    }

    /// The transaction's time, which stands still.
    #[inline]
    pub fn now(&self) -> UnixMillis {
        self.now
    }

    #[inline]
    pub fn db(&self) -> Db {
        self.db
    }

    #[inline]
    pub fn select(&mut self, db: Db) {
        self.db = db;
    }

    /// Runs `action` in another database.
    pub fn in_db<R>(&mut self, db: Db, action: impl FnOnce(&mut Self) -> R) -> R {
        let home = std::mem::replace(&mut self.db, db);
        let result = action(self);
        self.db = home;
        result
    }

    /// A generator of its own, so that it can be used while a value is borrowed.
    #[inline]
    pub fn rng(&mut self) -> fastrand::Rng {
        self.rng.fork()
    }

    /// A wait for one of `keys` to hold a `value_type`: `Err(txn.wait(..).into())`.
    pub fn wait<'a>(
        &self,
        keys: impl IntoIterator<Item = Key<'a>>,
        value_type: ValueType,
        deadline: Option<UnixMillis>,
    ) -> Wait {
        Wait {
            keys: keys
                .into_iter()
                .map(|key| OwnedKey::new(self.db, key))
                .collect(),
            value_type,
            wakes_on_loss: false,
            deadline,
            retry_at: None,
            retry: None,
            empty_reply: EmptyReply::NullArray,
        }
    }

    /// The next changed key that clients wait for. [`Keyspace::close_offer`] must follow.
    #[inline]
    pub fn next_ready(&mut self) -> Option<OwnedKey> {
        self.ready.pop_front()
    }

    /// What others may want to hear of, for the caller to drain.
    #[inline]
    pub fn notices(&mut self) -> &mut Vec<Notice> {
        &mut self.notices
    }

    #[inline(always)]
    fn database(&mut self, shard: usize) -> &mut Database {
        self.locks.get_mut(shard).database_mut(self.db)
    }
}
