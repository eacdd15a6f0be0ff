//! Filling a database from a file. It needs the token, and nobody hears of it.

use minium_collections::Entry;

use crate::{Key, SHARD_COUNT, Txn};

/// How many keys ahead of the one being inserted the table is prefetched.
const PREFETCH_DISTANCE: usize = 16;

impl Txn<'_> {
    /// Sizes the tables for `keys` keys in all.
    pub fn expect_keys(&mut self, keys: usize) {
        for shard in (0..SHARD_COUNT).filter(|_| keys >= SHARD_COUNT) {
            self.database(shard).table.reserve(keys / SHARD_COUNT);
        }
    }

    /// Moves `entries` into the database. The error is a key that was there already.
    pub fn load(&mut self, entries: &mut Vec<Entry>) -> Result<(), Vec<u8>> {
        // An entry has only a part of its key's hash, and needs only that and its shard.
        let keys: Vec<Key> = entries
            .iter()
            .map(|entry| Key::with_hash(&[], Key::new(entry.key()).hash()))
            .collect();
        for (index, entry) in entries.drain(..).enumerate() {
            if let Some(ahead) = keys.get(index + PREFETCH_DISTANCE) {
                self.database(ahead.shard())
                    .table
                    .hint(ahead.tag())
                    .prefetch(2);
            }
            let table = &self.database(keys[index].shard()).table;
            if table.find(entry.tag(), entry.key()).is_some() {
                return Err(entry.key().to_vec());
            }
            self.attach(keys[index], entry);
        }
        Ok(())
    }
}
