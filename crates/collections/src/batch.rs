//! Members gathered in one buffer, so that a collection is built in one pass, at its final size.

use crate::packed::same_bytes;

/// Byte strings, back to back.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

/// A batch holds the same member twice.
#[derive(Debug, PartialEq, Eq)]
pub struct Repeated;

impl Batch {
    #[inline]
    pub fn push(&mut self, item: &[u8]) {
        self.bytes.extend_from_slice(item);
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// All the items, joined.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Empties the batch, keeping room for at most about `kept_bytes`.
    #[inline]
    pub fn clear(&mut self, kept_bytes: usize) {
        self.bytes.clear();
        self.bytes.shrink_to(kept_bytes);
        self.ends.clear();
        self.ends.shrink_to(kept_bytes / size_of::<usize>());
    }
}

/// Checks that up to a few hundred members differ. `hash` is asked about each once, in order.
#[inline]
pub(crate) fn check_distinct<'a>(
    len: usize,
    mut hash: impl FnMut(usize) -> u16,
    member: impl Fn(usize) -> &'a [u8],
) -> Result<(), Repeated> {
    const FILTER_WORDS: usize = 64;

    let mut seen = [0u64; FILTER_WORDS];
    for index in 0..len {
        let hash = usize::from(hash(index));
        let (word, bit) = (&mut seen[hash / 64 % FILTER_WORDS], 1 << (hash % 64));
        if *word & bit != 0 && (0..index).any(|other| same_bytes(member(other), member(index))) {
            return Err(Repeated);
        }
        *word |= bit;
    }
    Ok(())
}

/// Sorts `items` into `count` groups by counting, and visits every group in order.
pub(crate) fn for_each_group<T: Copy + Default, E>(
    items: impl ExactSizeIterator<Item = T> + Clone,
    count: usize,
    group_of: impl Fn(T) -> usize,
    mut visit: impl FnMut(&[T]) -> Result<(), E>,
) -> Result<(), E> {
    // Each group's size becomes its start, which then moves on to its end.
    let mut marks = vec![0u32; count];
    for item in items.clone() {
        marks[group_of(item)] += 1;
    }
    let mut total = 0;
    for mark in &mut marks {
        total += std::mem::replace(mark, total);
    }
    let mut sorted = vec![T::default(); items.len()];
    for item in items {
        let mark = &mut marks[group_of(item)];
        sorted[*mark as usize] = item;
        *mark += 1;
    }

    let mut start = 0;
    for end in marks {
        visit(&sorted[start..end as usize])?;
        start = end as usize;
    }
    Ok(())
}
