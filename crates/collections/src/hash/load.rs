//! Builds a whole hash at once.

use super::{Hash, MAX_MIXED_BYTES, MAX_PACKED_FIELDS, is_short, packed};
use crate::batch::{Batch, Repeated, check_distinct};
use crate::paged_map::PagedMap;
use crate::{Edit, hash_bytes};

impl Edit<'_, Hash> {
    /// Fills an empty hash from a batch in which names and values alternate.
    pub fn load(&mut self, batch: &Batch) -> Result<(), Repeated> {
        let len = batch.len() / 2;
        let name = |index| batch.get(2 * index);
        let pair = |index| (name(index), batch.get(2 * index + 1));
        let pairs = (0..len).map(pair);

        let is_light = batch.bytes().len() <= MAX_MIXED_BYTES;
        if len <= MAX_PACKED_FIELDS && (is_light || pairs.clone().all(is_short)) {
            check_distinct(len, |index| hash_bytes(name(index)) as u16, name)?;
            packed::fill(self, pairs);
        } else {
            self.set_large(Hash {
                fields: PagedMap::from_pairs(len, pair)?,
                ..Hash::default()
            });
        }
        self.mark_changed();
        Ok(())
    }
}
