//! Sets. A small one is packed sorted integers or a [`Bucket`] of members in insertion order. A
//! large one keeps its integers in sorted runs and the rest in a paged map, so that no new member
//! ever makes it convert.

mod algebra;
mod integers;
mod load;
mod scan;
#[cfg(test)]
mod tests;

use minium_allocator::Compactor;
use minium_text::{NumberText, parse_int};

pub use self::algebra::{difference, intersection, union};
use self::integers::Integers;
use crate::bucket::{self, Bucket, MAX_RECORD_BYTES, Records, Slot, tag_of};
use crate::packed::same_bytes;
use crate::paged_map::{self, PagedMap};
use crate::prefetch::prefetch_lines;
use crate::sorted_runs::{self, SortedRuns};
use crate::{
    Bytes, Collection, Deadlines, Edit, Expiring, UnixMillis, ValueType, View, hash_bytes,
};

const MAX_PACKED_INTEGERS: usize = 512;
const MAX_PACKED_STRINGS: usize = 128;
/// The longest member of a set that Redis calls `listpack`.
const MAX_LISTPACK_BYTES: usize = 64;

/// A member, which is an integer exactly if it spells one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Member<'a> {
    Integer(i64),
    Text(&'a [u8]),
}

impl<'a> Member<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        parse_int(bytes).map_or(Self::Text(bytes), Self::Integer)
    }

    #[inline]
    pub fn bytes(self) -> Bytes<'a> {
        match self {
            Self::Integer(integer) => Bytes::Number(NumberText::int(integer)),
            Self::Text(text) => Bytes::Stored(text),
        }
    }

    #[inline]
    fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Text(_) => None,
        }
    }
}

/// A large set, or one whose members have deadlines.
#[derive(Clone, Default)]
pub struct Set {
    integers: SortedRuns<i64>,
    strings: PagedMap,
    deadlines: Deadlines,
}

impl Set {
    fn of_distinct<'a>(members: impl Iterator<Item = Member<'a>>) -> Self {
        let (mut integers, mut strings) = (Vec::new(), PagedMap::default());
        for member in members {
            match member {
                Member::Integer(integer) => integers.push(integer),
                Member::Text(text) => _ = strings.insert(text, &[]),
            }
        }
        integers.sort_unstable();
        Self {
            integers: SortedRuns::from_sorted(&integers),
            strings,
            deadlines: Deadlines::default(),
        }
    }
}

#[derive(Clone, Copy)]
enum Form<'a> {
    Integers(Integers<'a>),
    Strings(Bucket<'a>),
    Large(&'a Set),
}

impl Collection for Set {
    const TYPE: ValueType = ValueType::Set;

    #[inline]
    fn count(view: View<'_, Self>) -> usize {
        match view.form() {
            Form::Integers(integers) => integers.len(),
            Form::Strings(strings) => strings.len(),
            Form::Large(set) => set.integers.len() + set.strings.len(),
        }
    }

    fn encoding(view: View<'_, Self>) -> &'static str {
        let is_short = |member: &[u8]| member.len() <= MAX_LISTPACK_BYTES;
        match view.form() {
            Form::Integers(_) => "intset",
            Form::Strings(strings) if strings.records().all(is_short) => "listpack",
            _ => "hashtable",
        }
    }

    fn compact_part(&mut self, part: usize, compactor: &mut Compactor) -> bool {
        self.strings.compact_part(part, compactor)
    }

    fn memory_usage(&self) -> usize {
        self.integers.memory_usage() + self.strings.memory_usage() + self.deadlines.memory_usage()
    }

    #[inline]
    fn prefetch(&self, member: &[u8], step: usize) -> bool {
        let Some(integer) = parse_int(member) else {
            return self.strings.prefetch(member, step);
        };
        if let run @ [first, .., last] = self.integers.run_around(integer) {
            // The keys of a run are often spread evenly, and a search ends among these lines.
            let share = integer.abs_diff(*first) as f32 / last.abs_diff(*first) as f32;
            let guess = (share.min(1.0) * run.len() as f32) as usize;
            prefetch_lines(run.as_ptr().wrapping_add(guess.saturating_sub(16)), 4);
        }
        false
    }

    #[inline]
    fn next_deadline(&self) -> Option<UnixMillis> {
        self.deadlines.earliest()
    }
}

impl Expiring for Set {
    const REMOVE_COMMAND: &'static str = "SREM";

    fn has_member(view: View<'_, Self>, member: &[u8]) -> bool {
        view.contains(member)
    }

    fn remove_member(edit: &mut Edit<'_, Self>, member: &[u8]) -> bool {
        edit.remove(member)
    }

    fn deadlines(&self) -> &Deadlines {
        &self.deadlines
    }

    fn deadlines_mut<'a>(edit: &'a mut Edit<'_, Self>) -> &'a mut Deadlines {
        &mut edit.enlarged().deadlines
    }
}

impl<'a> View<'a, Set> {
    #[inline]
    pub fn contains(self, member: &[u8]) -> bool {
        match self.form() {
            Form::Strings(strings) => find_string(strings, member).is_some(),
            form => form.contains(Member::new(member)),
        }
    }

    /// The members as text.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Bytes<'a>> + Clone {
        self.members().map(Member::bytes)
    }

    #[inline]
    pub fn members(self) -> impl Iterator<Item = Member<'a>> + Clone {
        match self.form() {
            Form::Integers(integers) => Members::Integers(integers.iter()),
            Form::Strings(strings) => Members::Strings(strings.records()),
            Form::Large(set) => Members::Large(set.integers.iter(), set.strings.iter()),
        }
    }

    /// A member chosen evenly.
    pub fn random(self, rng: &mut fastrand::Rng) -> Option<Member<'a>> {
        let index = rng.choice(0..self.len())?;
        match self.form() {
            Form::Integers(integers) => Some(Member::Integer(integers.get(index))),
            Form::Strings(strings) => Some(Member::new(strings.get(index))),
            Form::Large(set) if index < set.integers.len() => {
                set.integers.random(rng).map(Member::Integer)
            }
            Form::Large(set) => set.strings.random(rng).map(|(text, _)| Member::Text(text)),
        }
    }

    #[inline]
    fn form(self) -> Form<'a> {
        match self {
            // A bucket starts with the top byte of its small count, and no width is zero.
            Self::Packed(bytes @ [0, ..]) => Form::Strings(Bucket::new(bytes)),
            Self::Packed(bytes) => Form::Integers(Integers::new(bytes)),
            Self::Large(set) => Form::Large(set),
        }
    }
}

impl Form<'_> {
    #[inline]
    fn contains(self, member: Member) -> bool {
        match (self, member) {
            (Self::Integers(integers), Member::Integer(integer)) => {
                integers.search(integer).is_ok()
            }
            (Self::Integers(_), Member::Text(_)) => false,
            (Self::Strings(strings), member) => find_string(strings, &member.bytes()).is_some(),
            (Self::Large(set), Member::Integer(integer)) => set.integers.contains(integer),
            (Self::Large(set), Member::Text(text)) => set.strings.get(text).is_some(),
        }
    }
}

impl Edit<'_, Set> {
    /// True if the member is new. One that is not keeps its deadline.
    #[inline]
    pub fn insert(&mut self, member: &[u8]) -> bool {
        let added = self.insert_packed(member).unwrap_or_else(|| {
            let set = self.enlarged();
            match Member::new(member) {
                Member::Integer(integer) => set.integers.insert(integer),
                Member::Text(text) => set.strings.insert(text, &[]),
            }
        });
        if added {
            self.mark_changed();
        }
        added
    }

    /// True if the member was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        let removed = match self.view().form() {
            Form::Integers(packed) => parse_int(member)
                .and_then(|integer| packed.search(integer).ok())
                .map(|index| integers::remove(self, index))
                .is_some(),
            Form::Strings(strings) => find_string(strings, member)
                .map(|slot| bucket::remove(self, slot))
                .is_some(),
            Form::Large(_) => {
                let set = self.enlarged();
                set.deadlines.remove(member);
                match Member::new(member) {
                    Member::Integer(integer) => set.integers.remove(integer),
                    Member::Text(text) => set.strings.remove(text),
                }
            }
        };
        if removed {
            self.mark_changed();
        }
        removed
    }

    /// Replaces the whole set with `members`, which are distinct.
    pub fn assign(&mut self, members: &[Member]) {
        self.mark_changed();
        self.set_packed(&[]);
        let fits = |member: &Member| !matches!(member, Member::Text(text) if text.len() > MAX_RECORD_BYTES);
        if members.len() <= MAX_PACKED_INTEGERS
            && let Some(mut sorted) = members
                .iter()
                .map(|member| member.integer())
                .collect::<Option<Vec<_>>>()
        {
            sorted.sort_unstable();
            integers::fill(self, &sorted);
        } else if members.len() <= MAX_PACKED_STRINGS && members.iter().all(fits) {
            let texts: Vec<_> = members.iter().map(|member| member.bytes()).collect();
            let records = texts.iter().map(|text| (tag_of(hash_bytes(text)), &**text));
            bucket::fill(self, &records.collect::<Vec<_>>());
        } else {
            self.set_large(Set::of_distinct(members.iter().copied()));
        }
    }

    /// Whether the member is new, or `None` if it takes the large form to tell or to hold it.
    #[inline]
    fn insert_packed(&mut self, member: &[u8]) -> Option<bool> {
        let strings = match self.view().form() {
            Form::Large(_) => return None,
            Form::Strings(strings) => strings,
            Form::Integers(packed) => {
                match parse_int(member).map(|new| (new, packed.search(new))) {
                    Some((_, Ok(_))) => return Some(false),
                    Some((integer, Err(index))) if packed.len() < MAX_PACKED_INTEGERS => {
                        integers::insert(self, index, integer);
                        return Some(true);
                    }
                    None if packed.len() == 0 => Bucket::default(),
                    _ => {
                        let old = packed.iter().map(Member::Integer);
                        let members: Vec<_> = old.chain([Member::new(member)]).collect();
                        self.assign(&members);
                        return Some(true);
                    }
                }
            }
        };
        if find_string(strings, member).is_some() {
            return Some(false);
        }
        (strings.len() < MAX_PACKED_STRINGS && member.len() <= MAX_RECORD_BYTES).then(|| {
            bucket::push(self, tag_of(hash_bytes(member)), member.len()).copy_from_slice(member);
            true
        })
    }

    #[inline]
    fn enlarged(&mut self) -> &mut Set {
        if let view @ View::Packed(_) = self.view() {
            self.set_large(Set::of_distinct(view.members()));
        }
        self.large_mut().expect("a large set")
    }
}

#[inline]
fn find_string(strings: Bucket, member: &[u8]) -> Option<Slot> {
    let accept = |record| same_bytes(record, member).then_some(());
    let (slot, ()) = strings.find(tag_of(hash_bytes(member)), accept)?;
    Some(slot)
}

#[derive(Clone)]
enum Members<'a> {
    Integers(integers::Iter<'a>),
    Strings(Records<'a>),
    Large(sorted_runs::Iter<'a, i64>, paged_map::Iter<'a>),
}

impl<'a> Iterator for Members<'a> {
    type Item = Member<'a>;

    #[inline]
    fn next(&mut self) -> Option<Member<'a>> {
        match self {
            Self::Integers(integers) => integers.next().map(Member::Integer),
            Self::Strings(strings) => strings.next().map(Member::new),
            Self::Large(integers, strings) => match integers.next() {
                Some(integer) => Some(Member::Integer(integer)),
                None => strings.next().map(|(text, _)| Member::Text(text)),
            },
        }
    }
}
