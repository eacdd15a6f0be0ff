//! Deadlines on the fields of hashes and the members of sets and sorted sets.
//!
//! The collections know no clock: a due member stays until its owner removes it.

use crate::paged_map::PagedMap;
use crate::sorted_runs::SortedRuns;
use crate::{Collection, Edit, UnixMillis, View, hash_bytes};

/// A collection whose members can have deadlines. Only its large form holds any, and removing a
/// member removes its deadline.
pub trait Expiring: Collection {
    /// The command that removes members, which is how their expiry is recorded.
    const REMOVE_COMMAND: &'static str;

    fn has_member(view: View<'_, Self>, member: &[u8]) -> bool;

    /// True if the member was there.
    fn remove_member(edit: &mut Edit<'_, Self>, member: &[u8]) -> bool;

    fn deadlines(&self) -> &Deadlines;

    /// Turns the value into its large form if it is packed.
    fn deadlines_mut<'a>(edit: &'a mut Edit<'_, Self>) -> &'a mut Deadlines;
}

impl<'a, T: Expiring> View<'a, T> {
    #[inline]
    pub fn has_member_deadlines(self) -> bool {
        self.deadline_index().is_some()
    }

    #[inline]
    pub fn member_deadline(self, member: &[u8]) -> Option<UnixMillis> {
        self.deadline_index()?.get(member)
    }

    /// The members that have a deadline, the earliest first.
    pub fn member_deadlines(self) -> impl Iterator<Item = (&'a [u8], UnixMillis)> {
        self.deadline_index().into_iter().flat_map(Index::iter)
    }

    /// The time after which no member is left, if all have deadlines.
    pub fn final_deadline(self) -> Option<UnixMillis> {
        let index = self.deadline_index()?;
        let (deadline, _) = index.by_time.last()?;
        (index.by_member.len() == self.len()).then_some(deadline)
    }

    #[inline]
    fn deadline_index(self) -> Option<&'a Index> {
        match self {
            Self::Packed(_) => None,
            Self::Large(large) => large.deadlines().0.as_deref(),
        }
    }
}

impl<T: Expiring> Edit<'_, T> {
    /// Sets or clears the deadline of a member, which must exist.
    pub fn set_member_deadline(&mut self, member: &[u8], deadline: Option<UnixMillis>) {
        debug_assert!(T::has_member(self.view(), member));
        match deadline {
            Some(deadline) => T::deadlines_mut(self).set(member, deadline),
            None if self.view().member_deadline(member).is_none() => return,
            None => T::deadlines_mut(self).remove(member),
        }
        self.mark_changed();
    }
}

/// The deadlines of one collection's members. With none, this is a null pointer.
#[derive(Clone, Default)]
pub struct Deadlines(Option<Box<Index>>);

impl Deadlines {
    #[inline]
    pub(crate) fn earliest(&self) -> Option<UnixMillis> {
        let (deadline, _) = self.0.as_ref()?.by_time.first()?;
        Some(deadline)
    }

    /// Forgets a member's deadline, if it has one.
    #[inline]
    pub(crate) fn remove(&mut self, member: &[u8]) {
        if let Some(index) = &mut self.0 {
            index.remove(member);
            if index.by_member.len() == 0 {
                self.0 = None;
            }
        }
    }

    pub(crate) fn memory_usage(&self) -> usize {
        self.0.as_ref().map_or(0, |index| {
            size_of::<Index>() + index.by_member.memory_usage() + index.by_time.memory_usage()
        })
    }

    fn set(&mut self, member: &[u8], deadline: UnixMillis) {
        let index = self.0.get_or_insert_default();
        let old = index.get(member);
        index.by_member.insert(member, &deadline.to_le_bytes());
        let hash = hash_bytes(member);
        if let Some(old) = old {
            index.release((old, hash));
        }
        index.by_time.insert((deadline, hash));
    }
}

/// A deadline and a member's hash, which leads to the member without a second copy of it.
/// Members that agree in both share one.
type Timer = (UnixMillis, u64);

#[derive(Clone, Default)]
struct Index {
    by_member: PagedMap,
    by_time: SortedRuns<Timer>,
}

impl Index {
    fn get(&self, member: &[u8]) -> Option<UnixMillis> {
        let bytes = self.by_member.get(member)?.first_chunk()?;
        Some(UnixMillis::from_le_bytes(*bytes))
    }

    fn iter(&self) -> impl Iterator<Item = (&[u8], UnixMillis)> {
        let timers = self.by_time.iter();
        timers.flat_map(|timer| self.members(timer).map(move |member| (member, timer.0)))
    }

    fn members(&self, (deadline, hash): Timer) -> impl Iterator<Item = &[u8]> {
        self.by_member
            .neighbours(hash)
            .filter(move |(member, bytes)| {
                **bytes == deadline.to_le_bytes() && hash_bytes(member) == hash
            })
            .map(|(member, _)| member)
    }

    fn remove(&mut self, member: &[u8]) {
        if let Some(deadline) = self.get(member) {
            self.by_member.remove(member);
            self.release((deadline, hash_bytes(member)));
        }
    }

    fn release(&mut self, timer: Timer) {
        if self.members(timer).next().is_none() {
            self.by_time.remove(timer);
        }
    }
}
