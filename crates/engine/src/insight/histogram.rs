//! Counts of durations, in buckets an eighth of a doubling wide.

use std::sync::OnceLock;

use minium_keyspace::Counter;

const STEP_BITS: u32 = 3;
const STEPS: u64 = 1 << STEP_BITS;
/// Enough for 2^40 ns, which is 18 minutes.
const BUCKETS: usize = 38 * STEPS as usize;

/// One thread's counts. Most commands are never used, and take no room.
#[derive(Default)]
pub(crate) struct Histogram(OnceLock<Box<[Counter]>>);

impl Histogram {
    #[inline]
    pub(crate) fn record(&self, nanos: u64, count: u64) {
        let buckets = self
            .0
            .get_or_init(|| (0..BUCKETS).map(|_| Counter::default()).collect());
        let shift = (nanos | STEPS).ilog2() - STEP_BITS;
        let bucket = u64::from(shift) * STEPS + (nanos >> shift);
        buckets[(bucket as usize).min(BUCKETS - 1)].add(count);
    }

    pub(crate) fn reset(&self) {
        self.0.get().into_iter().flatten().for_each(Counter::reset);
    }
}

/// The sum of several histograms.
pub(crate) struct Distribution(Vec<u64>);

impl Distribution {
    pub(crate) fn of<'a>(histograms: impl Iterator<Item = &'a Histogram>) -> Self {
        let mut sums = Vec::new();
        for buckets in histograms.filter_map(|histogram| histogram.0.get()) {
            sums.resize(BUCKETS, 0);
            sums.iter_mut()
                .zip(buckets)
                .for_each(|(sum, count)| *sum += count.get());
        }
        Self(sums)
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Each bucket that has counts, as its longest duration and the counts up to it.
    pub(crate) fn cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        let mut total = 0;
        (0u64..)
            .zip(&self.0)
            .filter(|(_, count)| **count > 0)
            .map(move |(bucket, count)| {
                total += count;
                let shift = (bucket / STEPS).saturating_sub(1);
                (((bucket - shift * STEPS + 1) << shift) - 1, total)
            })
    }

    pub(crate) fn percentile_nanos(&self, percent: f64) -> u64 {
        let rank = (self.count() as f64 * percent / 100.0).ceil() as u64;
        self.cumulative()
            .find(|&(_, total)| total >= rank)
            .map_or(0, |(nanos, _)| nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_at_most_an_eighth_above_the_duration() {
        for nanos in (0..40).flat_map(|bits| [1u64 << bits, (1 << bits) - 1, (1 << bits) / 3]) {
            let histogram = Histogram::default();
            histogram.record(nanos, 1);
            let reported = Distribution::of([&histogram].into_iter()).percentile_nanos(50.0);
            assert!(
                (nanos..=nanos + nanos / 8).contains(&reported),
                "{nanos} read as {reported}"
            );
        }
    }
}
