//! Eviction: sampling keys, and deleting the one that would be missed least.

use minium_collections::{Entry, TAG_COUNT, Tag};

use crate::database::Database;
use crate::locks::TryLock;
use crate::{Db, Event, Expiry, Key, SHARD_COUNT, Txn};

/// The best samples are kept from one eviction to the next, which comes close to a full ranking.
const POOL_SIZE: usize = 16;
/// Where keys with deadlines are rare, a search settles for fewer after this many keys a sample.
const KEYS_READ_PER_SAMPLE: usize = 16;

/// Which keys go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    /// By [`crate::Usage`].
    Coldest,
    SoonestToExpire,
    Random,
}

/// How keys are chosen for eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub ranking: Ranking,
    /// Whether keys without a deadline are spared.
    pub only_expiring: bool,
    pub samples: usize,
}

/// Why no key was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoVictim {
    NoneQualifies,
    /// One may be in a shard that is in use.
    Locked,
}

/// A sampled key. Its tag stands for it, so sampling copies nothing.
#[derive(Clone, Copy, Debug)]
pub struct Victim {
    pub shard: u16,
    db: Db,
    tag: Tag,
    rank: u64,
}

/// One thread's candidates under one rule.
pub struct EvictionPool {
    rule: Eviction,
    /// The best is last.
    victims: Vec<Victim>,
}

impl EvictionPool {
    pub fn new(rule: Eviction) -> Self {
        Self {
            rule,
            victims: Vec::with_capacity(POOL_SIZE + 1),
        }
    }

    fn offer(&mut self, victim: Victim) {
        if self.victims.len() == POOL_SIZE && victim.rank <= self.victims[0].rank {
            return;
        }
        let place = |victim: &Victim| (victim.shard, victim.db, victim.tag);
        self.victims.retain(|other| place(other) != place(&victim));
        let at = (self.victims).partition_point(|other| other.rank < victim.rank);
        self.victims.insert(at, victim);
        if self.victims.len() > POOL_SIZE {
            self.victims.remove(0);
        }
    }
}

impl Txn<'_> {
    /// Samples some keys, and takes the best of the pool. No lock may be held.
    pub fn choose_victim(&mut self, pool: &mut EvictionPool) -> Result<Victim, NoVictim> {
        let (rule, mut rng) = (pool.rule, self.rng());
        let wanted = match rule.ranking {
            Ranking::Random => 1,
            _ => rule.samples,
        };
        let (mut sampled, mut locked) = (0, 0);

        // An odd stride visits every shard, and favours none for its empty neighbours.
        let (start, stride) = (rng.usize(..SHARD_COUNT), rng.usize(..SHARD_COUNT) | 1);
        for step in 0..SHARD_COUNT {
            let shard = (start + step * stride) % SHARD_COUNT;
            let Some(data) = self.keyspace.shards[shard].try_lock() else {
                // Going on would empty the shards that a wide transaction has left, hot keys too.
                locked += 1;
                if locked > 2 + step / 4 {
                    return Err(NoVictim::Locked);
                }
                continue;
            };
            self.now = self.keyspace.clock.now();
            for db in 0..data.used_databases() {
                let database = data.database(db).expect("a used database");
                sample(database, rule, wanted, rng.u32(..TAG_COUNT), |entry| {
                    sampled += 1;
                    pool.offer(Victim {
                        shard: shard as u16,
                        db,
                        tag: entry.tag(),
                        rank: match rule.ranking {
                            Ranking::Random => rng.u64(..),
                            ranking => self.rank(entry, ranking),
                        },
                    });
                });
            }
            if sampled >= wanted {
                break;
            }
        }
        pool.victims.pop().ok_or(match locked {
            0 => NoVictim::NoneQualifies,
            _ => NoVictim::Locked,
        })
    }

    /// Deletes a victim in a held shard, and returns about how many bytes that frees. `None` if
    /// it has gone, or has been used, since it was sampled.
    pub fn evict(&mut self, pool: &EvictionPool, victim: Victim) -> Option<usize> {
        if self.policy.expiry != Expiry::Delete {
            return None;
        }
        let rule = pool.rule;
        let database = self.locks.get(victim.shard.into()).database(victim.db)?;
        let tag = victim.tag.index();
        let (slot, entry) = database.table.range(tag..tag + 1).find(|(_, entry)| {
            (!rule.only_expiring || entry.deadline().is_some())
                && self.rank(entry, rule.ranking) >= victim.rank
        })?;
        let (name, bytes) = (entry.key().to_vec(), entry.memory_usage());

        self.in_db(victim.db, |txn| {
            let key = Key::new(&name);
            txn.discard(key, slot);
            txn.stats.evicted_keys.add(1);
            txn.log_housekeeping(&[b"DEL"], [key].into_iter());
            txn.announce(key, Event::EVICTED);
        });
        Some(bytes)
    }

    /// The higher, the sooner an entry goes.
    fn rank(&self, entry: &Entry, ranking: Ranking) -> u64 {
        match ranking {
            Ranking::Coldest => self.policy.usage.coldness(entry.usage(), self.now),
            Ranking::SoonestToExpire => entry.deadline().map_or(0, |at| at.abs_diff(i64::MAX)),
            Ranking::Random => u64::MAX,
        }
    }
}

/// Shows up to `wanted` qualifying entries from the tag `start` on, and one at least if there are
/// any. Neighbours in hash order have nothing in common, so they are as good as separate draws.
fn sample(
    database: &Database,
    rule: Eviction,
    wanted: usize,
    start: u32,
    mut visit: impl FnMut(&Entry),
) {
    let table = &database.table;
    if table.is_empty() || (rule.only_expiring && database.expiring_keys == 0) {
        return;
    }
    let entries = || {
        let around = table.iter_from(start).chain(table.range(0..start));
        around
            .map(|(_, entry)| entry)
            .filter(|entry| !rule.only_expiring || database.may_expire(entry.tag()))
    };
    entries().take(wanted).for_each(Entry::prefetch);

    let mut found = 0;
    for (read, entry) in entries().enumerate() {
        if !rule.only_expiring || entry.deadline().is_some() {
            visit(entry);
            found += 1;
        }
        if found == wanted || (found > 0 && read >= wanted * KEYS_READ_PER_SAMPLE) {
            return;
        }
    }
}
