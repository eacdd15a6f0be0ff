//! Elements that are out of their list for a while: leased, delayed, or bound for a dead list.
//!
//! The list knows no clock and no other key. Its owner ends the leases that are due, and carries
//! dead letters over.

mod edit;
mod history;
mod receipt;

use std::sync::Arc;

pub use self::edit::Terms;
pub(super) use self::history::History;
pub use self::receipt::Receipt;
use super::{End, List};
use crate::shared_map::SharedMap;
use crate::{UnixMillis, View};

/// How many elements `memory_usage` looks at in each stage.
const SAMPLED_ELEMENTS: usize = 32;

/// Why an element is out of its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A consumer has it.
    Leased,
    /// It was given back, with a time before which it must not be delivered.
    Delayed,
    /// It has failed its last delivery, and has yet to reach its dead list.
    Dead,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::Leased, Self::Delayed, Self::Dead];
}

/// The latest delivery of an element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// Where the element was taken, and so where it returns.
    pub end: End,
    /// This one included.
    pub deliveries: u32,
    pub taken_at: UnixMillis,
    pub deadline: UnixMillis,
    /// Where the element goes if this delivery fails, which is set only for its last.
    pub dead_list: Option<Arc<[u8]>>,
}

/// An element that is out of its list.
#[derive(Clone)]
pub struct Held {
    pub lease: Lease,
    pub element: Arc<[u8]>,
}

/// All that a list knows of its deliveries.
#[derive(Clone, Default)]
pub struct Ledger {
    stages: [SharedMap<Receipt, Held>; Stage::ALL.len()],
    /// The deadlines of the leased and the delayed.
    timers: SharedMap<(UnixMillis, Receipt), ()>,
    pub(super) history: History,
    redeliveries: u64,
}

impl Ledger {
    #[inline]
    pub fn count(&self, stage: Stage) -> usize {
        self.stages[stage as usize].len()
    }

    #[inline]
    pub fn get(&self, stage: Stage, receipt: Receipt) -> Option<&Held> {
        self.stages[stage as usize].get(&receipt)
    }

    /// The elements in a stage from a serial number on, in the order in which they were taken.
    pub fn iter_from(&self, stage: Stage, serial: u64) -> impl Iterator<Item = (Receipt, &Held)> {
        let held = self.stages[stage as usize].iter_from(&Receipt { serial, nonce: 0 });
        held.map(|(&receipt, held)| (receipt, held))
    }

    /// Every element that is out of the list.
    pub fn iter(&self) -> impl Iterator<Item = (Stage, Receipt, &Held)> {
        Stage::ALL.into_iter().flat_map(move |stage| {
            let held = self.iter_from(stage, 0);
            held.map(move |(receipt, held)| (stage, receipt, held))
        })
    }

    /// The leases and delays that ended before `now`, the earliest first.
    pub fn due(&self, now: UnixMillis) -> impl Iterator<Item = Receipt> {
        let timers = self.timers.iter().map(|(&timer, ())| timer);
        timers.map_while(move |(deadline, receipt)| (deadline < now).then_some(receipt))
    }

    /// The index and the deliveries of each element that is back in the list.
    pub fn returned(&self) -> impl Iterator<Item = (usize, u32)> {
        self.history.iter()
    }

    /// How many deliveries were not an element's first.
    pub fn redeliveries(&self) -> u64 {
        self.redeliveries
    }

    /// Whether any element is out of the list, or has come back to it.
    pub fn tracks_elements(&self) -> bool {
        self.held_count() > 0 || !self.history.is_empty()
    }

    /// Whether the list would be the same without this ledger.
    pub fn is_blank(&self) -> bool {
        !self.tracks_elements() && self.redeliveries == 0
    }

    /// A dead letter is always due.
    #[inline]
    pub(super) fn next_deadline(&self) -> Option<UnixMillis> {
        if self.count(Stage::Dead) > 0 {
            return Some(0);
        }
        self.timers.first().map(|(&(deadline, _), ())| deadline)
    }

    pub(super) fn memory_usage(&self) -> usize {
        let stages = self.stages.iter().map(|stage| {
            let sample = stage.iter().take(SAMPLED_ELEMENTS);
            let bytes = sample.map(|(_, held)| 2 * size_of::<usize>() + held.element.len());
            let average = bytes.sum::<usize>() / stage.len().clamp(1, SAMPLED_ELEMENTS);
            stage.memory_usage() + average * stage.len()
        });
        size_of::<Self>()
            + stages.sum::<usize>()
            + self.timers.memory_usage()
            + self.history.memory_usage()
    }

    #[inline]
    fn held_count(&self) -> usize {
        self.stages.iter().map(SharedMap::len).sum()
    }

    #[inline]
    fn insert(&mut self, stage: Stage, receipt: Receipt, held: Held) {
        if stage != Stage::Dead {
            self.timers.insert((held.lease.deadline, receipt), ());
        }
        self.stages[stage as usize].insert(receipt, held);
    }

    #[inline]
    fn remove(&mut self, stage: Stage, receipt: Receipt) -> Option<Held> {
        let held = self.stages[stage as usize].remove(&receipt)?;
        self.timers.remove(&(held.lease.deadline, receipt));
        Some(held)
    }
}

impl<'a> View<'a, List> {
    /// `None` for a list that knows of no delivery.
    #[inline]
    pub fn ledger(self) -> Option<&'a Ledger> {
        match self {
            Self::Packed(_) => None,
            Self::Large(list) => list.ledger.as_deref(),
        }
    }

    /// How many elements are out of the list. Its length leaves them out.
    #[inline]
    pub fn held_count(self) -> usize {
        self.ledger().map_or(0, Ledger::held_count)
    }

    /// The receipt for the next element taken. `nonce` must be random.
    #[inline]
    pub fn next_receipt(self, now: UnixMillis, nonce: u64) -> Receipt {
        let stages = self.ledger().into_iter().flat_map(|ledger| &ledger.stages);
        let latest = stages.filter_map(|stage| Some(*stage.last()?.0)).max();
        Receipt::after(latest, now, nonce)
    }
}
