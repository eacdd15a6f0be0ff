//! Consumer groups, and the entries that they have handed out but not seen acknowledged.

use super::{Name, StreamId};
use crate::UnixMillis;
use crate::shared_map::SharedMap;

/// A reader that shares a stream's entries among its consumers.
#[derive(Clone, Default)]
pub struct Group {
    /// Entries up to this one have been handed out.
    pub last_id: StreamId,
    /// How many entries were ever added up to `last_id`, if that is known.
    pub entries_read: Option<u64>,
    pending: SharedMap<StreamId, Pending>,
    consumers: SharedMap<Name, Consumer>,
    /// The pending entries in the order in which they can be claimed. Few groups ever ask, so this
    /// is built on first use.
    by_age: Option<SharedMap<Age, StreamId>>,
    released: usize,
    /// Counts changes to pending entries, to order those of the same millisecond.
    turn: u64,
}

/// Released entries come first, then the rest by their time of delivery.
type Age = (Option<UnixMillis>, u64);

/// The latest delivery of an entry that is not acknowledged.
#[derive(Clone)]
pub struct Pending {
    owner: Option<Name>,
    turn: u64,
    /// Zero if the entry was released.
    pub delivered_at: UnixMillis,
    pub deliveries: u64,
}

#[derive(Clone)]
pub struct Consumer {
    name: Name,
    /// When it last tried to read or claim.
    pub seen_at: UnixMillis,
    /// When it last got an entry.
    pub active_at: Option<UnixMillis>,
    pending: SharedMap<StreamId, ()>,
}

impl Pending {
    /// The consumer that holds the entry. `None` if it was released, for anyone to claim at once.
    pub fn owner(&self) -> Option<&[u8]> {
        self.owner.as_deref()
    }

    /// Whether the entry has waited `min_idle` milliseconds for its acknowledgement.
    pub fn is_idle_for(&self, min_idle: i64, now: UnixMillis) -> bool {
        min_idle <= 0 || self.owner.is_none() || now.saturating_sub(self.delivered_at) >= min_idle
    }

    fn age(&self) -> Age {
        (self.owner.as_ref().map(|_| self.delivered_at), self.turn)
    }
}

impl Consumer {
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    /// The ids that this consumer holds, in order, from `start` on.
    pub fn pending_from(&self, start: StreamId) -> impl Iterator<Item = StreamId> {
        self.pending.iter_from(&start).map(|(&id, ())| id)
    }
}

impl Group {
    pub fn new(last_id: StreamId, entries_read: Option<u64>) -> Self {
        Self {
            last_id,
            entries_read,
            ..Self::default()
        }
    }

    pub fn consumer_count(&self) -> usize {
        self.consumers.len()
    }

    /// In the order of their names.
    pub fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.consumers.iter().map(|(_, consumer)| consumer)
    }

    pub fn consumer(&self, name: &[u8]) -> Option<&Consumer> {
        self.consumers.get(name)
    }

    pub fn consumer_mut(&mut self, name: &[u8]) -> Option<&mut Consumer> {
        self.consumers.get_mut(name)
    }

    /// False if the consumer exists already.
    pub fn create_consumer(&mut self, name: &[u8], seen_at: UnixMillis) -> bool {
        if self.consumer(name).is_some() {
            return false;
        }
        let consumer = Consumer {
            name: name.into(),
            seen_at,
            active_at: None,
            pending: SharedMap::new(),
        };
        self.consumers.insert(consumer.name.clone(), consumer);
        true
    }

    /// Drops a consumer with the entries that it holds, and counts those.
    pub fn delete_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        for id in consumer.pending_from(StreamId::MIN) {
            self.acknowledge(id);
        }
        Some(consumer.pending_count())
    }

    /// Released entries count too.
    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    pub fn released_count(&self) -> usize {
        self.released
    }

    pub fn pending(&self, id: StreamId) -> Option<&Pending> {
        self.pending.get(&id)
    }

    /// In the order of their ids, from `start` on.
    pub fn pending_from(&self, start: StreamId) -> impl Iterator<Item = (StreamId, &Pending)> {
        let all = self.pending.iter_from(&start);
        all.map(|(&id, pending)| (id, pending))
    }

    pub fn last_pending_id(&self) -> Option<StreamId> {
        self.pending.last().map(|(&id, _)| id)
    }

    /// The ids of the released entries, in the order in which they were released.
    pub fn released(&self) -> Vec<StreamId> {
        let mut released: Vec<_> = self
            .pending_from(StreamId::MIN)
            .filter(|(_, pending)| pending.owner.is_none())
            .take(self.released)
            .map(|(id, pending)| (pending.turn, id))
            .collect();
        released.sort_unstable();
        released.into_iter().map(|(_, id)| id).collect()
    }

    /// Released entries in the order of their release, then the others, longest idle first.
    pub fn pending_by_age(&mut self) -> impl Iterator<Item = (StreamId, &Pending)> {
        let pending = &self.pending;
        let by_age = self.by_age.get_or_insert_with(|| {
            let mut by_age = SharedMap::new();
            for (&id, pending) in pending.iter() {
                by_age.insert(pending.age(), id);
            }
            by_age
        });
        by_age
            .iter()
            .filter_map(|(_, &id)| Some((id, pending.get(&id)?)))
    }

    /// Makes `id` pending with `consumer`, whoever held it. False if there is no such consumer.
    pub fn assign(
        &mut self,
        id: StreamId,
        consumer: &[u8],
        delivered_at: UnixMillis,
        deliveries: u64,
    ) -> bool {
        let Some(consumer) = self.consumers.get_mut(consumer) else {
            return false;
        };
        let held_already = consumer.pending.insert(id, ()).is_some();
        let owner = Some(consumer.name.clone());
        let old = self.set_pending(id, owner, delivered_at, deliveries);
        if let Some(old) = old.filter(|_| !held_already) {
            self.disown(id, &old);
        }
        true
    }

    /// Makes `id` pending with no consumer, behind the entries that were released before it.
    pub fn release(&mut self, id: StreamId, deliveries: u64) {
        self.released += 1;
        if let Some(old) = self.set_pending(id, None, 0, deliveries) {
            self.disown(id, &old);
        }
    }

    /// False if `id` was not pending.
    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(old) = self.pending.remove(&id) else {
            return false;
        };
        if let Some(by_age) = &mut self.by_age {
            by_age.remove(&old.age());
        }
        self.disown(id, &old);
        true
    }

    pub(super) fn memory_usage(&self) -> usize {
        let owned = self.pending.len() - self.released;
        self.pending.memory_usage()
            + owned * size_of::<StreamId>()
            + self.consumers.memory_usage()
            + self.by_age.as_ref().map_or(0, SharedMap::memory_usage)
    }

    /// Returns the delivery that this one replaces.
    fn set_pending(
        &mut self,
        id: StreamId,
        owner: Option<Name>,
        delivered_at: UnixMillis,
        deliveries: u64,
    ) -> Option<Pending> {
        self.turn += 1;
        let pending = Pending {
            owner,
            turn: self.turn,
            delivered_at,
            deliveries,
        };
        let age = pending.age();
        let old = self.pending.insert(id, pending);
        if let Some(by_age) = &mut self.by_age {
            by_age.insert(age, id);
            if let Some(old) = &old {
                by_age.remove(&old.age());
            }
        }
        old
    }

    fn disown(&mut self, id: StreamId, old: &Pending) {
        match &old.owner {
            None => self.released -= 1,
            Some(name) => {
                if let Some(consumer) = self.consumers.get_mut(name) {
                    consumer.pending.remove(&id);
                }
            }
        }
    }
}
