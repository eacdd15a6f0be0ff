//! Taking elements out of a list, and settling what becomes of them.

use std::sync::Arc;

use super::{Held, Lease, Ledger, Receipt, Stage};
use crate::list::{End, List};
use crate::{Edit, UnixMillis};

/// What the leases of one take have in common.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub end: End,
    pub taken_at: UnixMillis,
    pub deadline: UnixMillis,
    /// A dead list, and the number of failed deliveries after which an element moves there.
    pub dead: Option<(&'a [u8], u32)>,
}

impl Edit<'_, List> {
    /// Leases up to `count` elements under receipts from `first` on, and shows each to `deliver`.
    #[inline]
    pub fn lease(
        &mut self,
        terms: Terms,
        first: Receipt,
        count: usize,
        mut deliver: impl FnMut(Receipt, &Held),
    ) {
        let mut receipt = first;
        for _ in 0..count {
            let Some((element, earlier)) = self.take_out(terms.end) else {
                return;
            };
            let deliveries = earlier.saturating_add(1);
            let dead = terms.dead.filter(|&(_, limit)| deliveries >= limit);
            let lease = Lease {
                end: terms.end,
                deliveries,
                taken_at: terms.taken_at,
                deadline: terms.deadline,
                dead_list: dead.map(|(key, _)| key.into()),
            };
            let held = Held { lease, element };
            deliver(receipt, &held);

            let ledger = self.ledger_mut();
            ledger.redeliveries = ledger.redeliveries.saturating_add((earlier > 0).into());
            ledger.insert(Stage::Leased, receipt, held);
            receipt = receipt.next();
        }
    }

    /// Forgets an element for good. False if it was not in that stage.
    #[inline]
    pub fn drop_held(&mut self, stage: Stage, receipt: Receipt) -> bool {
        self.release(stage, receipt).is_some()
    }

    /// Moves the end of a lease. False if there is none.
    pub fn extend_lease(&mut self, receipt: Receipt, deadline: UnixMillis) -> bool {
        let Some(mut held) = self.release(Stage::Leased, receipt) else {
            return false;
        };
        held.lease.deadline = deadline;
        self.ledger_mut().insert(Stage::Leased, receipt, held);
        true
    }

    /// Ends a lease as failed. Unless it was the element's last, that returns to the list: now, or
    /// after `delayed_until`. False if there is no such lease.
    pub fn fail_lease(&mut self, receipt: Receipt, delayed_until: Option<UnixMillis>) -> bool {
        let Some(mut held) = self.release(Stage::Leased, receipt) else {
            return false;
        };
        if held.lease.dead_list.is_some() {
            self.ledger_mut().insert(Stage::Dead, receipt, held);
        } else if let Some(deadline) = delayed_until {
            held.lease.deadline = deadline;
            self.ledger_mut().insert(Stage::Delayed, receipt, held);
        } else {
            self.put_back(&held);
        }
        true
    }

    /// Ends the stage that an element is in: a lease fails, and any other element returns.
    pub fn lapse(&mut self, receipt: Receipt) -> bool {
        if self.fail_lease(receipt, None) {
            return true;
        }
        let mut stages = [Stage::Delayed, Stage::Dead].into_iter();
        let held = stages.find_map(|stage| self.release(stage, receipt));
        held.map(|held| self.put_back(&held)).is_some()
    }

    /// Takes the outermost element out again, as it was when the list was saved. False if that
    /// makes no sense.
    pub fn restore_held(&mut self, stage: Stage, receipt: Receipt, lease: Lease) -> bool {
        let ledger = self.ledger_mut();
        let is_known = |stage| ledger.get(stage, receipt).is_some();
        if Stage::ALL.into_iter().any(is_known)
            || (stage == Stage::Dead && lease.dead_list.is_none())
        {
            return false;
        }
        let Some((element, _)) = self.take_out(lease.end) else {
            return false;
        };
        let held = Held { lease, element };
        self.ledger_mut().insert(stage, receipt, held);
        true
    }

    /// Restores an item of [`Ledger::returned`]. False if there is no such element.
    pub fn restore_deliveries(&mut self, index: usize, deliveries: u32) -> bool {
        let exists = index < self.view().len();
        if exists {
            self.ledger_mut().history.set(index, deliveries);
        }
        exists
    }

    /// Restores [`Ledger::redeliveries`].
    pub fn restore_redeliveries(&mut self, count: u64) {
        self.ledger_mut().redeliveries = count;
    }

    /// Removes the element at `end`, and returns it with its deliveries so far.
    #[inline]
    fn take_out(&mut self, end: End) -> Option<(Arc<[u8]>, u32)> {
        let element = self.view().peek(end)?.into();
        let index = end.index(0, self.view().len());
        let deliveries = self.ledger_mut().history.get(index);
        self.discard_unpacked(end, 1);
        Some((element, deliveries))
    }

    fn put_back(&mut self, held: &Held) {
        let Lease {
            end, deliveries, ..
        } = held.lease;
        let len = self.push(end, &held.element);
        self.ledger_mut().history.set(end.index(0, len), deliveries);
    }

    #[inline]
    fn release(&mut self, stage: Stage, receipt: Receipt) -> Option<Held> {
        let held = self.large_mut()?.ledger.as_mut()?.remove(stage, receipt)?;
        self.mark_changed();
        Some(held)
    }

    #[inline]
    fn ledger_mut(&mut self) -> &mut Ledger {
        if self.large_mut().is_none() {
            self.enlarge();
        }
        let list = self.large_mut().expect("it was enlarged");
        list.ledger.get_or_insert_default()
    }
}
