//! The latest part of the stream, in memory, from which replicas are fed.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use minium_allocator::Exemption;
use minium_keyspace::Db;
use minium_log::{Offset, Tap};
use parking_lot::Mutex;

const CHUNK_BYTES: usize = 64 << 10;

/// With the log on, it gets each frame once that is written. Otherwise commits append to it.
pub(crate) struct Backlog {
    window: Mutex<Window>,
    end: AtomicU64,
    /// The end that the replicas' workers were last told of.
    announced: AtomicU64,
}

/// How much of the stream is kept.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retention {
    pub(crate) min_bytes: u64,
    /// What a connected replica has yet to get is kept too, up to `max_bytes`.
    pub(crate) needed_from: Offset,
    pub(crate) max_bytes: u64,
}

impl Retention {
    /// The first offset to keep of a stream that ends at `end`.
    pub(crate) fn start(self, end: Offset) -> Offset {
        let needed = self.needed_from.max(end.saturating_sub(self.max_bytes));
        needed.min(end.saturating_sub(self.min_bytes))
    }
}

#[derive(Default)]
pub(crate) struct Window {
    /// All but the last are full.
    chunks: VecDeque<Vec<u8>>,
    offsets: Range<Offset>,
    retention: Retention,
    exemption: Exemption,
    /// The database that the stream last selected, while the log is off.
    pub(crate) selected: Option<Db>,
}

impl Window {
    #[inline]
    pub(crate) fn end(&self) -> Offset {
        self.offsets.end
    }

    #[inline]
    pub(crate) fn append(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match self.chunks.back_mut() {
                Some(last) if last.len() < CHUNK_BYTES => {
                    let (now, later) = bytes.split_at(bytes.len().min(CHUNK_BYTES - last.len()));
                    last.extend_from_slice(now);
                    self.offsets.end += now.len() as u64;
                    bytes = later;
                }
                _ => self.add_chunk(),
            }
        }
    }

    fn add_chunk(&mut self) {
        let mut chunk = self.trim().unwrap_or_default();
        chunk.clear();
        chunk.reserve_exact(CHUNK_BYTES);
        self.chunks.push_back(chunk);
        self.exemption.add(CHUNK_BYTES);
    }

    /// Drops the chunks that are not retained, and returns the last of them.
    fn trim(&mut self) -> Option<Vec<u8>> {
        let (start, mut dropped) = (self.retention.start(self.offsets.end), None);
        while self.offsets.start + CHUNK_BYTES as u64 <= start {
            dropped = self.chunks.pop_front();
            self.exemption.remove(CHUNK_BYTES);
            self.offsets.start += CHUNK_BYTES as u64;
        }
        dropped
    }

    fn restart(&mut self, offset: Offset) {
        self.chunks.clear();
        self.exemption.set(0);
        self.offsets = offset..offset;
    }
}

impl Backlog {
    pub(crate) fn new(offset: Offset, min_bytes: u64) -> Self {
        let mut window = Window::default();
        window.restart(offset);
        window.retention.min_bytes = min_bytes;
        Self {
            window: Mutex::new(window),
            end: offset.into(),
            announced: offset.into(),
        }
    }

    /// No reader sees a part of what `change` appends.
    #[inline]
    pub(crate) fn with_window<R>(&self, change: impl FnOnce(&mut Window) -> R) -> R {
        let mut window = self.window.lock();
        let result = change(&mut window);
        self.end.store(window.end(), Release);
        result
    }

    /// Forgets all, for another stream that goes on from `offset`.
    pub(crate) fn restart(&self, offset: Offset) {
        self.with_window(|window| window.restart(offset));
        self.announced.store(offset, Release);
    }

    pub(crate) fn retain(&self, retention: Retention) {
        let mut window = self.window.lock();
        window.retention = retention;
        window.trim();
    }

    /// The end of what replicas may be sent.
    #[inline]
    pub(crate) fn end(&self) -> Offset {
        self.end.load(Acquire)
    }

    pub(crate) fn start(&self) -> Offset {
        self.window.lock().offsets.start
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.window.lock().chunks.len() * CHUNK_BYTES
    }

    /// Whether the stream has grown since this was last true.
    #[inline]
    pub(crate) fn take_news(&self) -> bool {
        let end = self.end();
        self.announced.load(Acquire) != end && self.announced.swap(end, AcqRel) != end
    }

    /// Copies the next bytes from `offset` on, and counts them. `None` if they are gone.
    pub(crate) fn read(&self, offset: Offset, output: &mut Vec<u8>) -> Option<usize> {
        let window = self.window.lock();
        let skipped = offset.checked_sub(window.offsets.start)? as usize;
        let chunk = window.chunks.get(skipped / CHUNK_BYTES);
        let bytes = chunk.and_then(|chunk| chunk.get(skipped % CHUNK_BYTES..));
        let bytes = bytes.unwrap_or_default();
        output.extend_from_slice(bytes);
        Some(bytes.len())
    }
}

impl Tap for Backlog {
    fn written(&self, offset: Offset, bytes: &[u8]) {
        self.with_window(|window| {
            if window.end() != offset {
                window.restart(offset);
            }
            window.append(bytes);
        });
    }
}
