//! A map from members to values in small packed pages, so a member costs three bytes and no pointer.
//!
//! It grows by linear hashing: the low bits of a hash choose the page, and an insertion splits at
//! most one page. Each page is a [`Bucket`] of records:
//!
//! ```text
//! inline:   member length (1) | member | value
//! spilled:  SPILLED (1) | index of a page that holds only this member and its value (4)
//! ```

use std::mem::replace;

use minium_allocator::Compactor;
use smallvec::SmallVec;

use crate::batch::{Repeated, for_each_group};
use crate::bucket::{self, Bucket, MAX_RECORD_BYTES, Records, Slot, tag_of};
use crate::buffer::Buffer;
use crate::directory::Directory;
use crate::hash_bytes;
use crate::packed::{item_len, read_item, same_bytes, write_item};
use crate::page::Page;
use crate::prefetch::prefetch_lines;

/// A page is added when the average page has more members than this.
const MAX_LOAD: usize = 8;
/// A page is merged away when the average page has fewer members than this.
const MIN_LOAD: usize = 6;
/// No inline member is this long, because its length takes a byte of the record.
const SPILLED: u8 = u8::MAX;
const SPILLED_RECORD_BYTES: usize = 1 + size_of::<u32>();
/// How far ahead of an iterator pages are loaded.
const READ_AHEAD_PAGES: usize = 4;
/// The cache lines of a typical page.
const PAGE_LINES: usize = 5;

/// A member and its value.
pub(crate) type Pair<'a> = (&'a [u8], &'a [u8]);

type TaggedRecords<'a> = SmallVec<(u8, &'a [u8]), 32>;

#[derive(Clone, Default)]
pub(crate) struct PagedMap {
    pages: Directory<Page>,
    /// Pairs too long for a record, which would make every change to their page slow.
    spilled: Directory<Page>,
    len: usize,
}

impl PagedMap {
    /// Builds each page once, at its final size.
    pub(crate) fn from_pairs<'a>(
        len: usize,
        pair: impl Fn(usize) -> Pair<'a>,
    ) -> Result<Self, Repeated> {
        let mut map = Self {
            len,
            ..Self::default()
        };
        let page_count = len.div_ceil(MAX_LOAD);
        let hashes: Vec<_> = (0..len).map(|index| hash_bytes(pair(index).0)).collect();
        let items = hashes.iter().enumerate().map(|(index, &hash)| {
            let page = page_among(page_count, hash);
            (page as u32, tag_of(hash), index as u32)
        });

        let mut bytes = Vec::new();
        let page_of = |(page, _, _)| page as usize;
        for_each_group(items, page_count, page_of, |items| {
            // The pairs lie all over memory, so all are asked for before any is needed.
            let pairs: SmallVec<_, 32> = items
                .iter()
                .map(|&(_, tag, index)| (tag, pair(index as usize)))
                .inspect(|(_, (member, _))| prefetch_lines(member.as_ptr(), 1))
                .collect();

            let mut ends = SmallVec::<usize, 32>::new();
            bytes.clear();
            for (at, &(tag, (member, value))) in pairs.iter().enumerate() {
                let repeats = |other: &(u8, Pair)| other.0 == tag && other.1.0 == member;
                if pairs[..at].iter().any(repeats) {
                    return Err(Repeated);
                }
                if 1 + member.len() + value.len() > MAX_RECORD_BYTES {
                    let mut record = [0; SPILLED_RECORD_BYTES];
                    write_spilled(&mut record, map.spill(None, member, value));
                    bytes.extend_from_slice(&record);
                } else {
                    bytes.push(member.len() as u8);
                    bytes.extend_from_slice(member);
                    bytes.extend_from_slice(value);
                }
                ends.push(bytes.len());
            }

            let mut start = 0;
            let records = pairs.iter().zip(ends);
            let records =
                records.map(|(&(tag, _), end)| (tag, &bytes[replace(&mut start, end)..end]));
            map.pages
                .push(page_with(&records.collect::<TaggedRecords>()));
            Ok(())
        })?;
        Ok(map)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn get(&self, member: &[u8]) -> Option<&[u8]> {
        let hash = hash_bytes(member);
        let accept = |record| {
            let (found, value) = self.pair(record);
            same_bytes(found, member).then_some(value)
        };
        let (_, value) = self.bucket(self.page_of(hash)).find(tag_of(hash), accept)?;
        Some(value)
    }

    /// Sets a member's value. True if the member is new.
    pub(crate) fn insert(&mut self, member: &[u8], value: &[u8]) -> bool {
        if self.pages.len() == 0 {
            self.pages.push(Page::default());
        }
        let hash = hash_bytes(member);
        let page = self.page_of(hash);
        let (slot, old_spill) = self.locate(hash, member).unzip();
        let old_spill = old_spill.flatten();
        let is_new = slot.is_none();

        let inline_len = 1 + member.len() + value.len();
        let spill = (inline_len > MAX_RECORD_BYTES).then(|| self.spill(old_spill, member, value));
        let len = spill.map_or(inline_len, |_| SPILLED_RECORD_BYTES);
        let record = match slot {
            Some(slot) => bucket::rewrite(&mut self.pages[page], slot, len),
            None => bucket::push(&mut self.pages[page], tag_of(hash), len),
        };
        if let Some(index) = spill {
            write_spilled(record, index);
        } else {
            record[0] = member.len() as u8;
            record[1..][..member.len()].copy_from_slice(member);
            record[1 + member.len()..].copy_from_slice(value);
            if let Some(index) = old_spill {
                self.release_spill(index);
            }
        }

        self.len += usize::from(is_new);
        if self.len > self.pages.len() * MAX_LOAD {
            self.split();
        }
        is_new
    }

    /// True if the member was there.
    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        let hash = hash_bytes(member);
        let Some((slot, spill)) = self.locate(hash, member) else {
            return false;
        };
        let page = self.page_of(hash);
        bucket::remove(&mut self.pages[page], slot);
        if let Some(index) = spill {
            self.release_spill(index);
        }
        self.len -= 1;
        if self.pages.len() > 1 && self.len < self.pages.len() * MIN_LOAD {
            self.merge();
        }
        true
    }

    pub(crate) fn iter(&self) -> Iter<'_> {
        Iter {
            map: self,
            records: Records::default(),
            next_page: 0,
        }
    }

    /// The pairs of the page where a member with this hash would be.
    pub(crate) fn neighbours(&self, hash: u64) -> impl Iterator<Item = Pair<'_>> {
        let records = self.bucket(self.page_of(hash)).records();
        records.map(|record| self.pair(record))
    }

    /// Visits at least `count` pairs from `cursor` on, and returns the next cursor, or 0 at the end.
    ///
    /// The cursor counts through hashes with their bits reversed. In that order a page covers one
    /// interval, which a split only cuts in two, so no resize makes a scan miss a member.
    pub(crate) fn scan<'a>(
        &'a self,
        mut cursor: u64,
        count: usize,
        mut visit: impl FnMut(Pair<'a>),
    ) -> u64 {
        let mut visited = 0;
        loop {
            for pair in self.neighbours(cursor) {
                visit(pair);
                visited += 1;
            }
            let unused_bits = !(self.stride(self.page_of(cursor)) as u64 - 1);
            let reversed = (cursor | unused_bits).reverse_bits();
            cursor = reversed.wrapping_add(1).reverse_bits();
            if cursor == 0 || visited >= count {
                return cursor;
            }
        }
    }

    /// A pair chosen evenly, except that those of a rare overfull page are a little less likely.
    pub(crate) fn random(&self, rng: &mut fastrand::Rng) -> Option<Pair<'_>> {
        if self.len == 0 {
            return None;
        }
        // A page gets draws in proportion to its share of hashes, and as many slots to draw from.
        let finest = self.pages.len().next_power_of_two();
        let slots = (2 * self.len).div_ceil(finest);
        loop {
            let page = self.page_of(rng.u64(..));
            let bucket = self.bucket(page);
            let index = rng.usize(..bucket.len().max(slots * finest / self.stride(page)));
            if index < bucket.len() {
                return Some(self.pair(bucket.get(index)));
            }
        }
    }

    /// See [`crate::Collection::prefetch`].
    #[inline]
    pub(crate) fn prefetch(&self, member: &[u8], step: usize) -> bool {
        let hash = hash_bytes(member);
        let index = self.page_of(hash);
        match step {
            0 => self.pages.prefetch(index),
            1 => self.prefetch_page(index, 2),
            _ => {
                self.bucket(index).find(tag_of(hash), |record| {
                    prefetch_lines(record.as_ptr(), 2);
                    Some(())
                });
            }
        }
        step < 2
    }

    pub(crate) fn compact_part(&mut self, part: usize, compactor: &mut Compactor) -> bool {
        let page = match part.checked_sub(self.pages.len()) {
            None => self.pages.get_mut(part),
            Some(spilled) => self.spilled.get_mut(spilled),
        };
        page.map(|page| page.compact(compactor)).is_some()
    }

    pub(crate) fn memory_usage(&self) -> usize {
        self.pages.memory_usage(Page::memory_usage) + self.spilled.memory_usage(Page::memory_usage)
    }

    #[inline]
    fn prefetch_page(&self, index: usize, lines: usize) {
        if let Some(page) = self.pages.get(index) {
            page.prefetch(lines);
        }
    }

    #[inline]
    fn page_of(&self, hash: u64) -> usize {
        page_among(self.pages.len(), hash)
    }

    /// The distance between the hashes that a page holds, which doubles when it splits.
    fn stride(&self, page: usize) -> usize {
        let finest = self.pages.len().next_power_of_two();
        if page | (finest / 2) < self.pages.len() {
            finest
        } else {
            (finest / 2).max(1)
        }
    }

    #[inline]
    fn bucket(&self, page: usize) -> Bucket<'_> {
        Bucket::new(self.pages.get(page).map_or(&[], Page::bytes))
    }

    #[inline]
    fn pair<'a>(&'a self, record: &'a [u8]) -> Pair<'a> {
        match spill_index(record) {
            None => record[1..].split_at(usize::from(record[0])),
            Some(index) => spilled_pair(&self.spilled[index]),
        }
    }

    /// A member's slot, and the index of its own page if it has one.
    #[inline]
    fn locate(&self, hash: u64, member: &[u8]) -> Option<(Slot, Option<usize>)> {
        self.bucket(self.page_of(hash))
            .find(tag_of(hash), |record| {
                same_bytes(self.pair(record).0, member).then(|| spill_index(record))
            })
    }

    /// Stores a pair in a page of its own, at `index` if it had one before.
    fn spill(&mut self, index: Option<usize>, member: &[u8], value: &[u8]) -> usize {
        let index = index.unwrap_or_else(|| {
            self.spilled.push(Page::default());
            self.spilled.len() - 1
        });
        let page = &mut self.spilled[index];
        let bytes = page.splice(0..page.bytes().len(), item_len(member) + value.len());
        write_item(bytes, member).copy_from_slice(value);
        index
    }

    /// Frees a page that no record names any more, by moving the last one into its place.
    fn release_spill(&mut self, index: usize) {
        let last = self.spilled.len() - 1;
        if index != last {
            let moved = self.spilled[last].clone();
            let (member, _) = spilled_pair(&moved);
            let hash = hash_bytes(member);
            let (slot, _) = self.locate(hash, member).expect("a spilled pair's record");
            let page = self.page_of(hash);
            let record = bucket::rewrite(&mut self.pages[page], slot, SPILLED_RECORD_BYTES);
            write_spilled(record, index);
            self.spilled[index] = moved;
        }
        self.spilled.pop();
    }

    fn split(&mut self) {
        let new_bit = 1 << self.pages.len().ilog2();
        let source = self.pages.len() - new_bit;
        let mut halves = [TaggedRecords::new(), TaggedRecords::new()];
        for (tag, record) in self.bucket(source).tagged_records() {
            let moves = hash_bytes(self.pair(record).0) as usize & new_bit != 0;
            halves[usize::from(moves)].push((tag, record));
        }
        let (kept, moved) = (page_with(&halves[0]), page_with(&halves[1]));
        drop(halves);
        self.pages[source] = kept;
        self.pages.push(moved);
    }

    fn merge(&mut self) {
        let last = self.pages.len() - 1;
        let target = last - (1 << last.ilog2());
        let records = [target, last].map(|page| self.bucket(page).tagged_records());
        let merged = page_with(&records.into_iter().flatten().collect::<TaggedRecords>());
        self.pages[target] = merged;
        self.pages.pop();
    }
}

#[inline]
pub(crate) fn page_among(count: usize, hash: u64) -> usize {
    let mask = count.next_power_of_two() - 1;
    let page = hash as usize & mask;
    std::hint::select_unpredictable(page < count, page, page & mask >> 1)
}

fn page_with(records: &[(u8, &[u8])]) -> Page {
    let mut page = Page::default();
    bucket::fill(&mut page, records);
    page
}

#[inline]
fn spill_index(record: &[u8]) -> Option<usize> {
    match *record {
        [SPILLED, a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]) as usize),
        _ => None,
    }
}

fn write_spilled(record: &mut [u8], index: usize) {
    let index = u32::try_from(index).expect("under 2^32 members");
    record[0] = SPILLED;
    record[1..].copy_from_slice(&index.to_le_bytes());
}

fn spilled_pair(page: &Page) -> Pair<'_> {
    read_item(page.bytes()).expect("a spilled page starts with its member")
}

#[derive(Clone)]
pub(crate) struct Iter<'a> {
    map: &'a PagedMap,
    records: Records<'a>,
    next_page: usize,
}

impl<'a> Iterator for Iter<'a> {
    type Item = Pair<'a>;

    #[inline]
    fn next(&mut self) -> Option<Pair<'a>> {
        loop {
            if let Some(record) = self.records.next() {
                return Some(self.map.pair(record));
            }
            self.records = Bucket::new(self.map.pages.get(self.next_page)?.bytes()).records();
            self.map
                .prefetch_page(self.next_page + READ_AHEAD_PAGES, PAGE_LINES);
            self.next_page += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    fn member(id: usize) -> Vec<u8> {
        let width = if id.is_multiple_of(50) { 300 } else { id % 20 };
        format!("{id:0width$}").into_bytes()
    }

    fn contents(map: &PagedMap) -> BTreeMap<Vec<u8>, Vec<u8>> {
        map.iter().map(|(m, v)| (m.to_vec(), v.to_vec())).collect()
    }

    #[test]
    fn it_agrees_with_a_map_and_clones_keep_their_contents() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut map, mut model) = (PagedMap::default(), BTreeMap::new());
        let mut clones = Vec::new();
        for step in 0..50_000 {
            let member = member(rng.usize(..6000));
            assert_eq!(map.get(&member), model.get(&member).map(Vec::as_slice));
            if rng.u8(..20) < if step < 20_000 { 3 } else { 19 } {
                assert_eq!(map.remove(&member), model.remove(&member).is_some());
            } else {
                let len = if rng.u8(..8) == 0 { 230..280 } else { 0..20 };
                let value = vec![rng.u8(..); rng.usize(len)];
                assert_eq!(
                    map.insert(&member, &value),
                    model.insert(member, value).is_none()
                );
            }
            if step % 7000 == 0 {
                clones.push((map.clone(), model.clone()));
            }
        }
        clones.push((map, model));
        for (map, model) in clones {
            assert_eq!((map.len(), contents(&map)), (model.len(), model));
        }
    }

    #[test]
    fn a_scan_misses_nothing_while_the_map_grows_and_shrinks() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5 {
            let mut map = PagedMap::default();
            let mut unseen: BTreeSet<_> = (0..200).map(member).collect();
            let (mut cursor, mut len) = (0, 0);
            loop {
                let new_len = 200 + rng.usize(..400);
                (len..new_len).for_each(|id| assert!(map.insert(&member(id), b"")));
                (new_len..len).for_each(|id| assert!(map.remove(&member(id))));
                len = new_len;
                cursor = map.scan(cursor, 1, |(member, _)| _ = unseen.remove(member));
                if cursor == 0 {
                    break;
                }
            }
            assert_eq!(unseen, BTreeSet::new());
        }
    }

    #[test]
    fn random_members_are_about_equally_likely() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut map = PagedMap::default();
        (0..70).for_each(|id| assert!(map.insert(&member(id), b"")));
        let mut draws = BTreeMap::new();
        for _ in 0..70 * 400 {
            *draws.entry(map.random(&mut rng).unwrap()).or_insert(0) += 1;
        }
        assert_eq!(draws.len(), 70);
        assert!(draws.values().all(|count| (220..560).contains(count)));
    }
}
