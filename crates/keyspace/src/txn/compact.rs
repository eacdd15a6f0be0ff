//! Defragmentation: a walk over all data that moves it out of sparse pages.

use minium_allocator::Compactor;

use crate::{Db, SHARD_COUNT, Txn};

/// Bounds the time for which one step holds its shard.
const PARTS_PER_STEP: usize = 512;

/// How far a walk has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct CompactionCursor {
    shard: usize,
    db: Db,
    tag: u32,
    /// Within the entries that have this tag.
    part: usize,
}

impl CompactionCursor {
    /// The shard that the next step needs, or `None` at the end.
    pub fn shard(&self) -> Option<u16> {
        (self.shard < SHARD_COUNT).then_some(self.shard as u16)
    }

    pub fn skip_shard(&mut self) {
        *self = Self {
            shard: self.shard + 1,
            ..Self::default()
        };
    }
}

impl Txn<'_> {
    /// Takes one step in the cursor's shard, which is held. No client can tell.
    pub fn compact(&mut self, cursor: &mut CompactionCursor, compactor: &mut Compactor) {
        let data = self.locks.get_mut(cursor.shard);
        let mut parts = 0;
        while cursor.db < data.used_databases() {
            let table = &mut data.database_mut(cursor.db).table;
            let upcoming = table.iter_from(cursor.tag).take(PARTS_PER_STEP);
            upcoming.for_each(|(_, entry)| entry.prefetch());

            for entry in table.iter_mut_from(cursor.tag) {
                if entry.tag().index() != cursor.tag {
                    (cursor.tag, cursor.part) = (entry.tag().index(), 0);
                    if parts >= PARTS_PER_STEP {
                        return;
                    }
                }
                parts += 1;
                if cursor.part == 0 {
                    entry.compact(compactor);
                }
                while entry.compact_part(cursor.part, compactor) {
                    (cursor.part, parts) = (cursor.part + 1, parts + 1);
                    if parts >= PARTS_PER_STEP {
                        return;
                    }
                }
            }
            (cursor.db, cursor.tag, cursor.part) = (cursor.db + 1, 0, 0);
        }
        cursor.skip_shard();
    }
}
