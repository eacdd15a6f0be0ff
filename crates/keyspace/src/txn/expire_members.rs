//! Expiry of hash fields, and of the members of sets and sorted sets.

use minium_collections::{Edit, Entry, Expiring, Hash, Set, SortedSet, UnixMillis, ValueType};
use minium_resp::Request;

use super::read::Intent;
use crate::database::has_expiring_members;
use crate::{Event, Expiry, Key, Txn};

/// Bounds one recorded command, and the time for which one sweep holds its shard.
pub(super) const MEMBERS_PER_STEP: usize = 2048;

/// Evaluates `$body` with `$T` naming the type of `$entry`, which has members with deadlines.
macro_rules! with_expiring {
    ($entry:expr, $T:ident => $body:expr) => {
        match $entry.value_type() {
            ValueType::Hash => {
                type $T = Hash;
                $body
            }
            ValueType::Set => {
                type $T = Set;
                $body
            }
            _ => {
                type $T = SortedSet;
                $body
            }
        }
    };
}

/// Whether some member of the entry has expired.
#[inline]
pub(super) fn has_due_members(entry: &Entry, now: UnixMillis) -> bool {
    entry
        .next_member_deadline()
        .is_some_and(|deadline| deadline < now)
}

impl Txn<'_> {
    /// Removes or hides all due members of a key. `None` if that leaves nothing of it.
    #[cold]
    pub(super) fn meet_due_members(
        &mut self,
        key: Key,
        slot: usize,
        intent: Intent,
    ) -> Option<usize> {
        let now = self.now;
        let is_list = self.is_list(key, slot);
        match (self.policy.expiry, intent) {
            (Expiry::Ignore, _) => {}
            // A lease stands until whoever may end it does so.
            (Expiry::Hide, _) if is_list => {}
            _ if is_list => self.meet_due_leases(key, slot),
            (Expiry::Hide, Intent::Read) => {
                let database = self.database(key.shard());
                if has_only_due_members(database.table.at(slot), now) {
                    return None;
                }
                let mask = database.mask(slot);
                while has_due_members(mask, now) {
                    with_expiring!(mask, T => remove_due::<T>(mask, now));
                }
            }
            _ => {
                while has_due_members(self.database(key.shard()).table.at(slot), now) {
                    self.expire_some_members(key, slot)?;
                }
            }
        }
        Some(slot)
    }

    /// Removes a bounded share of the due members of `keys`, and schedules the keys anew.
    pub(super) fn sweep_members(&mut self, keys: &[Box<[u8]>]) {
        let mut removed = 0;
        for key in keys.iter().map(|key| Key::new(key)) {
            let table = &self.database(key.shard()).table;
            let slot = table
                .find(key.tag(), &key)
                .expect("a key of the held shard");
            if removed < MEMBERS_PER_STEP && self.is_list(key, slot) {
                removed += self.end_some_leases(key, slot);
            } else if removed < MEMBERS_PER_STEP {
                let Some(count) = self.expire_some_members(key, slot) else {
                    continue;
                };
                removed += count;
            }
            let database = self.database(key.shard());
            database.schedule(key.tag(), database.table.at(slot).next_member_deadline());
        }
    }

    fn is_list(&mut self, key: Key, slot: usize) -> bool {
        self.database(key.shard()).table.at(slot).value_type() == ValueType::List
    }

    /// Removes the earliest of the due members and counts them. `None` if the key went with them.
    fn expire_some_members(&mut self, key: Key, slot: usize) -> Option<usize> {
        let now = self.now;
        let entry = self.database(key.shard()).table.at(slot);
        let event = match entry.value_type() {
            ValueType::Hash => Event::hash("hexpired"),
            ValueType::Set => Event::set("sexpired"),
            _ => Event::sorted_set("zexpired"),
        };

        if has_only_due_members(entry, now) {
            let count = entry.member_count();
            self.stats.expired_members.add(count as u64);
            self.discard(key, slot);
            self.log_housekeeping(&[b"DEL"], [key].into_iter());
            self.announce(key, event);
            self.notify(key, Event::DEL);
            return None;
        }

        // Expiry is not a use of the key.
        let usage = entry.usage();
        let entry = self.entry_to_change(key, slot);
        entry.set_usage(usage);
        let (command, members) =
            with_expiring!(entry, T => (T::REMOVE_COMMAND, remove_due::<T>(entry, now)));
        let has = has_expiring_members(entry);
        self.database(key.shard()).recount(true, has);
        let members = members.argv();
        self.stats.expired_members.add(members.len() as u64);
        self.log_housekeeping(&[command.as_bytes(), &key], members.iter());
        self.announce(key, event);
        Some(members.len())
    }
}

fn has_only_due_members(entry: &Entry, now: UnixMillis) -> bool {
    let last = with_expiring!(entry, T => entry.view::<T>().and_then(|view| view.final_deadline()));
    last.is_some_and(|deadline| deadline < now)
}

/// Removes and returns up to [`MEMBERS_PER_STEP`] due members.
fn remove_due<T: Expiring>(entry: &mut Entry, now: UnixMillis) -> Request {
    let mut edit = Edit::<T>::new(entry).expect("the type was checked");
    let mut members = Request::default();
    let deadlines = edit.view().member_deadlines().take(MEMBERS_PER_STEP);
    for (member, _) in deadlines.take_while(|&(_, deadline)| deadline < now) {
        members.push(member);
    }
    for member in members.argv().iter() {
        T::remove_member(&mut edit, member);
    }
    members
}
