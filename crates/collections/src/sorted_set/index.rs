//! Finds the leaf that holds a member, without a second copy of the member.
//!
//! It is a linear hash table of (hash, leaf) pairs, so it grows and shrinks a bucket at a time.
//! Members with the same hash in the same leaf have equal pairs, and either pair stands for either.

use minium_allocator::Compactor;

use super::arena::Id;
use crate::batch::{Repeated, for_each_group};
use crate::buffer::Buffer;
use crate::directory::Directory;
use crate::hash_bytes;
use crate::page::Page;
use crate::paged_map::page_among;

/// The average pairs in a bucket above which one splits.
const MAX_LOAD: usize = 16;
/// The average below which two merge.
const MIN_LOAD: usize = 10;
/// Cache lines that cover most buckets.
const BUCKET_LINES: usize = 4;
const PAIR_BYTES: usize = size_of::<u64>();

/// The low bits choose a bucket, and the high byte is the member's tag in its leaf.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MemberHash(u32);

impl MemberHash {
    #[inline]
    pub(super) fn of(member: &[u8]) -> Self {
        Self(hash_bytes(member) as u32)
    }

    #[inline]
    pub(super) fn tag(self) -> u8 {
        (self.0 >> 24) as u8
    }
}

type Pair = [u8; PAIR_BYTES];

#[inline]
fn pack(hash: MemberHash, leaf: Id) -> Pair {
    (u64::from(leaf) << 32 | u64::from(hash.0)).to_le_bytes()
}

#[inline]
fn unpack(pair: &Pair) -> (MemberHash, Id) {
    let word = u64::from_le_bytes(*pair);
    (MemberHash(word as u32), (word >> 32) as Id)
}

#[inline]
fn pairs(bucket: &Page) -> &[Pair] {
    bucket.bytes().as_chunks().0
}

#[inline]
fn position(bucket: &Page, pair: Pair) -> usize {
    let found = pairs(bucket).iter().position(|other| *other == pair);
    found.expect("every member is indexed")
}

#[inline]
fn append(bucket: &mut Page, bytes: &[u8]) {
    let end = bucket.bytes().len();
    bucket.splice(end..end, bytes.len()).copy_from_slice(bytes);
}

#[derive(Clone)]
pub(super) struct MemberIndex {
    buckets: Directory<Page>,
    len: usize,
}

impl MemberIndex {
    pub(super) fn new() -> Self {
        let mut buckets = Directory::default();
        buckets.push(Page::default());
        Self { buckets, len: 0 }
    }

    /// Builds each bucket once, from the hash and the leaf of each member.
    pub(super) fn from_homes<'a>(
        homes: &[(MemberHash, Id)],
        member: impl Fn(usize) -> &'a [u8],
    ) -> Result<Self, Repeated> {
        let count = homes.len().div_ceil(MAX_LOAD).max(1);
        let items = homes.iter().enumerate();
        let items = items.map(|(index, &(hash, leaf))| (hash.0, leaf, index as u32));
        let bucket_of = |(hash, _, _)| page_among(count, u64::from(hash));

        let (mut buckets, mut bytes) = (Directory::default(), Vec::new());
        for_each_group(items, count, bucket_of, |items| {
            bytes.clear();
            for (at, &(hash, leaf, index)) in items.iter().enumerate() {
                let mut rivals = items[..at].iter().filter(|other| other.0 == hash);
                if rivals.any(|other| member(other.2 as usize) == member(index as usize)) {
                    return Err(Repeated);
                }
                bytes.extend_from_slice(&pack(MemberHash(hash), leaf));
            }
            buckets.push(Page::new(&bytes));
            Ok(())
        })?;
        let len = homes.len();
        Ok(Self { buckets, len })
    }

    /// The leaves that hold a member with this hash.
    #[inline]
    pub(super) fn leaves(&self, hash: MemberHash) -> impl Iterator<Item = Id> {
        let pairs = pairs(&self.buckets[self.bucket_of(hash)]).iter();
        pairs
            .map(unpack)
            .filter_map(move |(other, leaf)| (other == hash).then_some(leaf))
    }

    #[inline]
    pub(super) fn insert(&mut self, hash: MemberHash, leaf: Id) {
        append(self.bucket_mut(hash), &pack(hash, leaf));
        self.len += 1;
        if self.len > self.buckets.len() * MAX_LOAD {
            self.split();
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, hash: MemberHash, leaf: Id) {
        let bucket = self.bucket_mut(hash);
        let at = position(bucket, pack(hash, leaf)) * PAIR_BYTES;
        bucket.splice(at..at + PAIR_BYTES, 0);
        self.len -= 1;
        if self.len < (self.buckets.len() - 1) * MIN_LOAD {
            self.merge();
        }
    }

    /// Records that a member moved between leaves.
    #[inline]
    pub(super) fn relink(&mut self, hash: MemberHash, from: Id, to: Id) {
        let bucket = self.bucket_mut(hash);
        let at = position(bucket, pack(hash, from));
        bucket.bytes_mut().as_chunks_mut().0[at] = pack(hash, to);
    }

    /// Visits the distinct pairs of one bucket, and returns the next cursor, or 0 at the end.
    ///
    /// The cursor counts with its bits reversed. In that order each bucket is one interval of
    /// hashes, however the table is resized, so nothing is skipped.
    pub(super) fn scan(&self, cursor: u32, mut visit: impl FnMut(MemberHash, Id)) -> u32 {
        let mask = self.mask_of(MemberHash(cursor));
        let pairs = pairs(&self.buckets[(cursor & mask) as usize]);
        for (at, pair) in pairs.iter().enumerate() {
            let (hash, leaf) = unpack(pair);
            if hash.0.reverse_bits() >= cursor.reverse_bits() && !pairs[..at].contains(pair) {
                visit(hash, leaf);
            }
        }
        let last_of_bucket = (cursor | !mask).reverse_bits();
        last_of_bucket.wrapping_add(1).reverse_bits()
    }

    /// Starts loading the address of a bucket.
    #[inline]
    pub(super) fn prefetch_directory(&self, hash: MemberHash) {
        self.buckets.prefetch(self.bucket_of(hash));
    }

    #[inline]
    pub(super) fn prefetch_bucket(&self, hash: MemberHash) {
        self.buckets[self.bucket_of(hash)].prefetch(BUCKET_LINES);
    }

    pub(super) fn compact_part(&mut self, part: usize, compactor: &mut Compactor) -> bool {
        let bucket = self.buckets.get_mut(part);
        bucket.map(|page| page.compact(compactor)).is_some()
    }

    pub(super) fn memory_usage(&self) -> usize {
        self.buckets.memory_usage(Page::memory_usage)
    }

    /// The bits that choose the bucket of `hash`: one more once that bucket has split.
    #[inline]
    fn mask_of(&self, hash: MemberHash) -> u32 {
        let count = self.buckets.len() as u32;
        let narrow = (1 << count.ilog2()) - 1;
        let has_split = hash.0 & narrow < count & narrow;
        narrow << u32::from(has_split) | u32::from(has_split)
    }

    #[inline]
    fn bucket_of(&self, hash: MemberHash) -> usize {
        (hash.0 & self.mask_of(hash)) as usize
    }

    #[inline]
    fn bucket_mut(&mut self, hash: MemberHash) -> &mut Page {
        let bucket = self.bucket_of(hash);
        &mut self.buckets[bucket]
    }

    fn split(&mut self) {
        let bit = 1 << self.buckets.len().ilog2();
        let source = self.buckets.len() - bit;
        let bucket = &mut self.buckets[source];
        let pairs: &mut [Pair] = bucket.bytes_mut().as_chunks_mut().0;
        let mut kept = 0;
        for at in 0..pairs.len() {
            if unpack(&pairs[at]).0.0 as usize & bit == 0 {
                pairs.swap(kept, at);
                kept += 1;
            }
        }
        let moved = Page::new(pairs[kept..].as_flattened());
        bucket.splice(kept * PAIR_BYTES..bucket.bytes().len(), 0);
        self.buckets.push(moved);
    }

    fn merge(&mut self) {
        let last = self.buckets.len() - 1;
        let moved = self.buckets.pop().expect("several buckets");
        append(&mut self.buckets[last - (1 << last.ilog2())], moved.bytes());
    }
}
