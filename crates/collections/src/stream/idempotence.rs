//! What a stream remembers so that a producer can retry an append without doubling it.

use super::{Name, StreamId};
use crate::UnixMillis;
use crate::shared_map::SharedMap;

/// How long, and how many of each producer's tokens, a stream remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub seconds: u64,
    pub tokens: usize,
}

impl Retention {
    pub const DEFAULT: Self = Self {
        seconds: 100,
        tokens: 100,
    };
    pub const MAX: Self = Self {
        seconds: 86_400,
        tokens: 10_000,
    };

    /// A token's age is that of its entry's id.
    fn keeps(self, id: StreamId, now_ms: u64) -> bool {
        id.ms.saturating_add(self.seconds.saturating_mul(1000)) > now_ms
    }
}

/// The tokens (`iid`) that each producer (`pid`) has sent lately, with the entries they made.
///
/// Lookups pass over old tokens. They are dropped by the time in newer ids, never by the clock, so
/// that a replay drops the same ones.
#[derive(Clone)]
pub struct Idempotence {
    retention: Retention,
    producers: SharedMap<Name, Producer>,
    /// The id at which all producers were last swept.
    swept_at: StreamId,
    /// How many tokens were ever recorded.
    pub added: u64,
    /// How many appends were ever refused as repeats.
    pub duplicates: u64,
}

#[derive(Clone, Default)]
struct Producer {
    ids: SharedMap<Name, StreamId>,
    /// Tokens by their turn of arrival.
    arrivals: SharedMap<u64, (Name, StreamId)>,
}

impl Producer {
    /// Drops the oldest tokens, until `room` more fit and the rest are young enough.
    fn prune(&mut self, retention: Retention, room: usize, now_ms: u64) {
        while let Some((&turn, (token, id))) = self.arrivals.first()
            && (self.ids.len() + room > retention.tokens || !retention.keeps(*id, now_ms))
        {
            self.ids.remove(token);
            self.arrivals.remove(&turn);
        }
    }
}

impl Idempotence {
    pub const fn new(retention: Retention) -> Self {
        Self {
            retention,
            producers: SharedMap::new(),
            swept_at: StreamId::MIN,
            added: 0,
            duplicates: 0,
        }
    }

    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// A change forgets all tokens. False if there is none.
    pub fn set_retention(&mut self, retention: Retention) -> bool {
        let changed = self.retention != retention;
        if changed {
            self.retention = retention;
            self.producers = SharedMap::new();
        }
        changed
    }

    /// The entry that `token` made, if that is still remembered.
    pub fn find(&self, producer: &[u8], token: &[u8], now: UnixMillis) -> Option<StreamId> {
        let id = *self.producers.get(producer)?.ids.get(token)?;
        self.retention.keeps(id, now as u64).then_some(id)
    }

    /// Remembers that `token` made the entry `id`, in place of any other.
    pub fn record(&mut self, producer: &[u8], token: &[u8], id: StreamId) {
        if !self.retention.keeps(self.swept_at, id.ms) {
            self.sweep(id);
        }
        if self.producers.get(producer).is_none() {
            self.producers.insert(producer.into(), Producer::default());
        }
        let producer = self.producers.get_mut(producer).expect("just inserted");
        producer.prune(self.retention, 0, id.ms);
        if producer.ids.remove(token).is_some() {
            let earlier = producer.arrivals.iter().find(|(_, old)| *old.0 == *token);
            if let Some((&turn, _)) = earlier {
                producer.arrivals.remove(&turn);
            }
        }
        producer.prune(self.retention, 1, id.ms);

        let token = Name::from(token);
        let turn = producer.arrivals.last().map_or(0, |(turn, _)| turn + 1);
        producer.ids.insert(token.clone(), id);
        producer.arrivals.insert(turn, (token, id));
        self.added = self.added.saturating_add(1);
    }

    /// Each producer with the tokens that are remembered at `now`, oldest first. At time zero,
    /// that is all that are stored.
    pub fn producers(
        &self,
        now: UnixMillis,
    ) -> impl Iterator<Item = (&[u8], Vec<(&[u8], StreamId)>)> {
        self.producers.iter().filter_map(move |(name, producer)| {
            let tokens: Vec<_> = producer
                .arrivals
                .iter()
                .map(|(_, (token, id))| (&**token, *id))
                .filter(|(_, id)| self.retention.keeps(*id, now as u64))
                .collect();
            (!tokens.is_empty()).then_some((&**name, tokens))
        })
    }

    pub(super) fn memory_usage(&self) -> usize {
        let each = self.producers.iter().map(|(name, producer)| {
            name.len() + producer.ids.memory_usage() + producer.arrivals.memory_usage()
        });
        self.producers.memory_usage() + each.sum::<usize>()
    }

    /// Drops the producers that have fallen silent.
    fn sweep(&mut self, now: StreamId) {
        self.swept_at = now;
        for (name, producer) in self.producers.clone().iter() {
            let newest = producer.arrivals.last();
            if !newest.is_some_and(|(_, (_, id))| self.retention.keeps(*id, now.ms)) {
                self.producers.remove(name);
            }
        }
    }
}
