//! `maxmemory-clients`: dropping the clients that hold the most.

use std::cmp::Reverse;
use std::mem;

use crate::executor::Executor;

#[derive(Default)]
pub(super) struct Watch {
    was_exceeded: bool,
}

impl Watch {
    pub(super) fn enforce_limit(&mut self, executor: &Executor) {
        let was_exceeded = mem::take(&mut self.was_exceeded);
        let Some(limit) = executor.settings.client_memory_limit() else {
            return;
        };
        let handles = executor.server.clients.all().into_iter();
        let mut clients: Vec<_> = handles
            .filter_map(|handle| {
                let status = handle.status.lock().clone();
                (status.is_evictable).then(|| (status.memory_bytes(), handle))
            })
            .collect();
        let mut total: usize = clients.iter().map(|(bytes, _)| bytes).sum();
        if total <= limit {
            return;
        }

        // A status is as old as its client's last turn, and the replies in it may have left since.
        if !was_exceeded {
            self.was_exceeded = true;
            return clients.iter().for_each(|(_, handle)| handle.wake());
        }
        clients.sort_by_key(|(bytes, _)| Reverse(*bytes));
        for (bytes, handle) in clients {
            if total <= limit {
                return;
            }
            tracing::warn!(
                "Dropping {}: clients passed maxmemory-clients",
                handle.peer.remote
            );
            executor.stats.evicted_clients.add(1);
            handle.kill(executor.server);
            total -= bytes;
        }
    }
}
