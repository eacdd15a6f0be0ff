//! All connected clients.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::Handle;

#[derive(Default)]
pub(crate) struct Clients {
    last_id: AtomicU64,
    by_id: Mutex<BTreeMap<u64, Arc<Handle>>>,
}

impl Clients {
    pub(crate) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// False if there are `limit` clients already.
    pub(crate) fn try_add(&self, handle: &Arc<Handle>, limit: usize) -> bool {
        let mut by_id = self.by_id.lock();
        by_id.len() < limit && by_id.insert(handle.id, Arc::clone(handle)).is_none()
    }

    pub(crate) fn get(&self, id: u64) -> Option<Arc<Handle>> {
        self.by_id.lock().get(&id).cloned()
    }

    /// Oldest first.
    pub(crate) fn all(&self) -> Vec<Arc<Handle>> {
        self.by_id.lock().values().cloned().collect()
    }

    pub(crate) fn remove(&self, id: u64) {
        self.by_id.lock().remove(&id);
    }
}
