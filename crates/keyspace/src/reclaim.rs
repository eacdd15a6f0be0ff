//! Frees big values on a background thread, so that deleting one stalls nobody.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use minium_allocator::Exemption;
use minium_collections::{Entry, List};

/// Freeing fewer members than this is quicker than handing them over.
const MAX_INLINE_MEMBERS: usize = 4096;

/// Something to free, the number of values in it, and its bytes, for which no key need be evicted.
type Garbage = (Box<dyn Send>, u64, Exemption);

#[derive(Default)]
pub(crate) struct Reclaimer {
    queue: OnceLock<mpsc::Sender<Garbage>>,
    queued: AtomicU64,
    freed: Arc<AtomicU64>,
}

impl Reclaimer {
    #[inline]
    pub(crate) fn discard(&self, entry: Entry) {
        let held = || entry.view::<List>().map_or(0, |list| list.held_count());
        if entry.is_large() && entry.member_count() + held() > MAX_INLINE_MEMBERS {
            let bytes = entry.memory_usage();
            self.free_later(entry, 1, bytes);
        }
    }

    pub(crate) fn free_later(&self, garbage: impl Send + 'static, values: u64, bytes: usize) {
        self.queued.fetch_add(values, Relaxed);
        let queue = self.queue.get_or_init(|| self.start());
        queue
            .send((Box::new(garbage), values, Exemption::of(bytes)))
            .expect("the thread outlives its queue");
    }

    /// The values that wait, and those freed so far.
    pub(crate) fn progress(&self) -> (u64, u64) {
        let freed = self.freed.load(Relaxed);
        (self.queued.load(Relaxed).saturating_sub(freed), freed)
    }

    fn start(&self) -> mpsc::Sender<Garbage> {
        let (sender, receiver) = mpsc::channel::<Garbage>();
        let freed = Arc::clone(&self.freed);
        let free_all = move || {
            for (garbage, values, exemption) in receiver {
                drop((garbage, exemption));
                freed.fetch_add(values, Relaxed);
            }
        };
        thread::Builder::new()
            .name("reclaim".into())
            .spawn(free_all)
            .expect("a thread starts");
        sender
    }
}
