//! Builds a whole set at once.

use minium_text::parse_int;
use smallvec::SmallVec;

use super::{MAX_PACKED_INTEGERS, MAX_PACKED_STRINGS, Set, integers};
use crate::batch::{Batch, Repeated, check_distinct};
use crate::bucket::{self, MAX_RECORD_BYTES, tag_of};
use crate::paged_map::PagedMap;
use crate::sorted_runs::SortedRuns;
use crate::{Edit, hash_bytes};

impl Edit<'_, Set> {
    /// Fills an empty set.
    pub fn load(&mut self, batch: &Batch) -> Result<(), Repeated> {
        let mut numbers: SmallVec<i64, 32> = batch.iter().filter_map(parse_int).collect();
        numbers.sort_unstable();
        if !numbers.is_sorted_by(|first, second| first < second) {
            return Err(Repeated);
        }

        let len = batch.len();
        let fits_record = |member: &[u8]| member.len() <= MAX_RECORD_BYTES;
        if numbers.len() == len && len <= MAX_PACKED_INTEGERS {
            integers::fill(self, &numbers);
        } else if len <= MAX_PACKED_STRINGS && batch.iter().all(fits_record) {
            let mut records = SmallVec::<_, 32>::with_capacity(len);
            let add_record = |index| {
                let hash = hash_bytes(batch.get(index));
                records.push((tag_of(hash), batch.get(index)));
                hash as u16
            };
            check_distinct(len, add_record, |index| batch.get(index))?;
            bucket::fill(self, &records);
        } else {
            let is_text = |member: &&[u8]| parse_int(member).is_none();
            let texts: Vec<_> = batch.iter().filter(is_text).collect();
            self.set_large(Set {
                integers: SortedRuns::from_sorted(&numbers),
                strings: PagedMap::from_pairs(texts.len(), |index| (texts[index], &[]))?,
                deadlines: Default::default(),
            });
        }
        self.mark_changed();
        Ok(())
    }
}
