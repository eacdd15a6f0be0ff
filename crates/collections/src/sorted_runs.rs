//! An ordered set of small keys in short sorted runs, which clones share until one side writes.

use triomphe::Arc;

/// A longer run splits.
const MAX_RUN: usize = 256;
/// A run that shrinks to this joins its neighbour.
const MIN_RUN: usize = MAX_RUN / 4;

#[derive(Clone, Default)]
pub(crate) struct SortedRuns<K> {
    /// No run is empty.
    runs: Vec<Arc<Vec<K>>>,
    /// `bounds[i]` is above every key of run `i`, and at or below every key of run `i + 1`.
    bounds: Vec<K>,
    len: usize,
}

impl<K: Copy + Ord> SortedRuns<K> {
    /// Takes keys that are in order and distinct.
    pub(crate) fn from_sorted(keys: &[K]) -> Self {
        let runs = keys.chunks(MAX_RUN);
        Self {
            bounds: runs.clone().skip(1).map(|run| run[0]).collect(),
            runs: runs.map(|run| Arc::new(run.to_vec())).collect(),
            len: keys.len(),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<K> {
        self.runs.first().map(|run| run[0])
    }

    pub(crate) fn last(&self) -> Option<K> {
        self.runs.last()?.last().copied()
    }

    #[inline]
    pub(crate) fn contains(&self, key: K) -> bool {
        self.run_around(key).binary_search(&key).is_ok()
    }

    /// The run that would hold `key`.
    #[inline]
    pub(crate) fn run_around(&self, key: K) -> &[K] {
        self.runs.get(self.run_of(key)).map_or(&[], |run| run)
    }

    /// True if the key is new.
    pub(crate) fn insert(&mut self, key: K) -> bool {
        if self.runs.is_empty() {
            *self = Self::from_sorted(&[key]);
            return true;
        }
        let index = self.run_of(key);
        let Err(at) = self.runs[index].binary_search(&key) else {
            return false;
        };
        self.len += 1;
        // Keys that arrive in order leave full runs behind them.
        if at == MAX_RUN && index == self.bounds.len() {
            self.bounds.push(key);
            self.runs.push(Arc::new(vec![key]));
            return true;
        }
        let run = Arc::make_mut(&mut self.runs[index]);
        if run.len() == run.capacity() {
            run.reserve_exact(roomy(run.len()) - run.len());
        }
        run.insert(at, key);
        self.split_if_long(index);
        true
    }

    /// True if the key was there.
    pub(crate) fn remove(&mut self, key: K) -> bool {
        let index = self.run_of(key);
        let Some(Ok(at)) = self.runs.get(index).map(|run| run.binary_search(&key)) else {
            return false;
        };
        self.len -= 1;
        let run = Arc::make_mut(&mut self.runs[index]);
        run.remove(at);
        if run.capacity() > roomy(roomy(run.len())) {
            run.shrink_to(roomy(run.len()));
        }
        if self.len == 0 {
            *self = Self::from_sorted(&[]);
        } else if run.len() <= MIN_RUN && !self.bounds.is_empty() {
            self.join(index.min(self.bounds.len() - 1));
        }
        true
    }

    pub(crate) fn iter(&self) -> Iter<'_, K> {
        Iter {
            keys: [].iter(),
            runs: self.runs.iter(),
        }
    }

    /// The keys from `start` on.
    pub(crate) fn iter_from(&self, start: K) -> Iter<'_, K> {
        let mut runs = self.runs[self.run_of(start)..].iter();
        let run = runs.next().map_or(&[][..], |run| run);
        Iter {
            keys: run[run.partition_point(|key| *key < start)..].iter(),
            runs,
        }
    }

    /// A key chosen evenly.
    pub(crate) fn random(&self, rng: &mut fastrand::Rng) -> Option<K> {
        if self.len == 0 {
            return None;
        }
        let longest = self.len.min(MAX_RUN);
        std::iter::repeat_with(|| self.runs[rng.usize(..self.runs.len())].get(rng.usize(..longest)))
            .find_map(|key| key.copied())
    }

    pub(crate) fn memory_usage(&self) -> usize {
        let run_bytes = 2 * size_of::<usize>() + size_of::<Vec<K>>() + size_of::<K>();
        (self.len + self.len / 8) * size_of::<K>() + self.runs.len() * run_bytes
    }

    #[inline]
    fn run_of(&self, key: K) -> usize {
        self.bounds.partition_point(|bound| *bound <= key)
    }

    fn split_if_long(&mut self, index: usize) {
        if self.runs[index].len() > MAX_RUN {
            let run = &self.runs[index];
            let (lower, upper) = run.split_at(run.len() / 2);
            self.bounds.insert(index, upper[0]);
            let halves = [lower, upper].map(|half| Arc::new(half.to_vec()));
            self.runs.splice(index..=index, halves);
        }
    }

    /// Joins a run with the next one.
    fn join(&mut self, index: usize) {
        let upper = self.runs.remove(index + 1);
        self.bounds.remove(index);
        self.runs[index] = Arc::new([&self.runs[index][..], &upper[..]].concat());
        self.split_if_long(index);
    }
}

/// A capacity with a little room to grow: the next of the allocator's four sizes per doubling.
fn roomy(len: usize) -> usize {
    crate::table::next_size_class(len + 1)
}

#[derive(Clone)]
pub(crate) struct Iter<'a, K> {
    keys: std::slice::Iter<'a, K>,
    runs: std::slice::Iter<'a, Arc<Vec<K>>>,
}

impl<K: Copy> Iterator for Iter<'_, K> {
    type Item = K;

    #[inline]
    fn next(&mut self) -> Option<K> {
        loop {
            if let Some(key) = self.keys.next() {
                return Some(*key);
            }
            self.keys = self.runs.next()?.iter();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_an_ordered_set_and_clones_keep_their_keys() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut runs, mut model) = (SortedRuns::default(), BTreeSet::new());
        let mut clones = Vec::new();
        for step in 0..30_000 {
            let key = if step < 600 { step } else { rng.i32(..) % 1500 };
            assert_eq!(runs.contains(key), model.contains(&key));
            assert_eq!(
                runs.iter_from(key).next(),
                model.range(key..).next().copied()
            );
            if step > 8000 || (step > 600 && rng.u8(..4) == 0) {
                assert_eq!(runs.remove(key), model.remove(&key));
            } else {
                assert_eq!(runs.insert(key), model.insert(key));
            }
            assert_eq!(runs.first(), model.first().copied());
            if step % 3000 == 0 {
                clones.push((runs.clone(), model.clone()));
            }
        }
        for (runs, model) in clones {
            assert!(runs.random(&mut rng).is_none_or(|key| model.contains(&key)));
            assert_eq!(runs.len(), model.len());
            assert!(runs.iter().eq(model));
        }
    }
}
