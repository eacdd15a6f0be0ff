//! The end of leases and delays, and the move of dead letters to their lists.
//!
//! A lease can run out under any command that touches its list, and that command neither holds the
//! dead list nor expects it to change. So a dead letter stays hidden in its own list until the
//! command is over, and moves then if the other shard is free. If not, the sweep moves it.

use std::cmp::Reverse;
use std::sync::Arc;

use minium_collections::list::{Held, Ledger, MAX_LEN, Receipt, Stage};
use minium_collections::{Edit, List};

use super::expire_members::MEMBERS_PER_STEP;
use crate::{Error, Event, Key, OwnedKey, Ticket, Txn};

/// The command that records what became of leases.
pub const LEASE_EFFECT: &[u8] = b"QUEUE.APPLY";

impl Txn<'_> {
    /// Has the dead letters of a list moved once the running command is over.
    pub fn forward_dead_letters(&mut self, key: Key) {
        let key = OwnedKey::new(self.db, key);
        if self.with_dead_letters.last() != Some(&key) {
            self.with_dead_letters.push(key);
        }
    }

    /// Moves a bounded share of the dead letters that were met. False if some need the token.
    #[cold]
    pub(super) fn move_dead_letters(&mut self, may_wait: bool) -> bool {
        let mut reached_all = true;
        for source in std::mem::take(&mut self.with_dead_letters) {
            reached_all &= self.in_db(source.db, |txn| txn.drain_dead(source.key(), may_wait));
        }
        // Those of the dead lists themselves are left to the sweep.
        self.with_dead_letters.clear();
        (self.command_changed, self.command_logged) = (false, false);
        reached_all
    }

    /// Ends the due leases of a list that a command has come upon, unless that would stall the
    /// command or put it ahead of a client in line. A lease that ends late harms nobody.
    pub(super) fn meet_due_leases(&mut self, key: Key, slot: usize) {
        let list = OwnedKey::new(self.db, key);
        if self.left_to_sweep.contains(&list) {
            return;
        }
        let first_in_line = self.keyspace.next_in_line(&list, Ticket::default());
        if first_in_line.is_some() || self.end_some_leases(key, slot) == MEMBERS_PER_STEP {
            // Remembered, because a list must not change between two looks of one command.
            self.left_to_sweep.push(list);
        }
    }

    /// Ends the earliest of the due leases and delays, and counts them.
    pub(super) fn end_some_leases(&mut self, key: Key, slot: usize) -> usize {
        let now = self.now;
        let due = self.ledger(key).map(|ledger| ledger.due(now));
        let mut due: Vec<_> = due.into_iter().flatten().take(MEMBERS_PER_STEP).collect();
        // The element that was taken first ends up outermost again.
        due.sort_unstable_by_key(|&receipt| Reverse(receipt));

        if !due.is_empty() {
            // Expiry is not a use of the key.
            let usage = self.database(key.shard()).table.at(slot).usage();
            let entry = self.entry_to_change(key, slot);
            entry.set_usage(usage);
            let mut list = Edit::<List>::new(entry).expect("it has a ledger");
            due.iter().for_each(|&receipt| _ = list.lapse(receipt));

            let receipts = due.iter().map(|receipt| receipt.text());
            self.log_housekeeping(&[LEASE_EFFECT, &key, b"LAPSE"], receipts);
            self.announce(key, Event::list("queue.return"));
        }
        if self.first_dead_letter(key).is_some() {
            self.forward_dead_letters(key);
        }
        due.len()
    }

    fn drain_dead(&mut self, source: Key, may_wait: bool) -> bool {
        for _ in 0..MEMBERS_PER_STEP {
            let Some((receipt, held)) = self.first_dead_letter(source) else {
                break;
            };
            let name = held.lease.dead_list.as_ref().map(Arc::clone);
            let name = name.expect("a dead letter has a list to go to");
            let dead_list = Key::new(&name);
            if !self.reach(dead_list, may_wait) {
                return false;
            }
            let moved = self.push_dead_letter(dead_list, &held);
            self.settle_dead_letter(source, receipt, moved);
        }
        true
    }

    /// Adds a key to those held. Only the token's holder can wait for it.
    fn reach(&mut self, key: Key, may_wait: bool) -> bool {
        if may_wait && self.has_token() {
            self.hold(key);
        }
        self.try_add(key.shard())
    }

    /// Pushes where a producer would. False if the key cannot take the element.
    fn push_dead_letter(&mut self, key: Key, held: &Held) -> bool {
        let end = held.lease.end.opposite();
        let command = end.push_command();
        let pushed = self.update(key, Event::list(command), |list: &mut Edit<List>| {
            if list.view().len() + list.view().held_count() >= MAX_LEN {
                return Err(Error::OVERFLOW);
            }
            Ok(list.push(end, &held.element))
        });
        if pushed.is_ok() {
            self.log(&[command.as_bytes(), &key, &held.element]);
        }
        pushed.is_ok()
    }

    /// A letter that could not move returns to its own list, so that it is not lost.
    fn settle_dead_letter(&mut self, key: Key, receipt: Receipt, moved: bool) {
        let (event, effect) = if moved {
            ("queue.dead", b"DROP".as_slice())
        } else {
            ("queue.return", b"LAPSE".as_slice())
        };
        let slot = self.database(key.shard()).table.find(key.tag(), &key);
        let slot = slot.expect("it holds the letter");
        let settled = self.update_slot(key, slot, Event::list(event), |list: &mut Edit<List>| {
            Ok(if moved {
                list.drop_held(Stage::Dead, receipt)
            } else {
                list.lapse(receipt)
            })
        });
        debug_assert!(matches!(settled, Ok(true)));
        self.log(&[LEASE_EFFECT, &key, effect, &receipt.text()]);
    }

    fn first_dead_letter(&mut self, key: Key) -> Option<(Receipt, Held)> {
        let (receipt, held) = self.ledger(key)?.iter_from(Stage::Dead, 0).next()?;
        Some((receipt, held.clone()))
    }

    /// Looks at a held key without expiring anything.
    fn ledger(&mut self, key: Key) -> Option<&Ledger> {
        let table = &self.database(key.shard()).table;
        let entry = table.at(table.find(key.tag(), &key)?);
        entry.view::<List>()?.ledger()
    }
}
