//! The scripts that `EVALSHA` can name.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use ahash::AHashMap;
use minium_commands::prelude::*;
use minium_lua::{Flags, ScriptHeader, Sha, sha1_hex};

use super::refusal;

/// Bounds on the scripts that only `EVAL` has sent. The least recently used go first.
const MAX_EVICTABLE_SCRIPTS: usize = 500;
const MAX_EVICTABLE_BYTES: usize = 64 << 20;

/// Orders the uses of scripts. Only the token's holder touches it.
static USES: AtomicU64 = AtomicU64::new(0);

pub(super) struct Script {
    pub(super) sha: Sha,
    pub(super) source: Arc<[u8]>,
    pub(super) flags: Option<Flags>,
    body_start: usize,
    last_use: AtomicU64,
    /// Cleared when it leaves the cache, which tells the workers that compiled it.
    cached: AtomicBool,
}

impl Script {
    pub(super) fn new(source: &[u8]) -> Result<Self> {
        let header = ScriptHeader::parse(source).map_err(refusal)?;
        Ok(Self {
            sha: sha1_hex(source),
            source: source.into(),
            flags: header.flags,
            body_start: source.len() - header.body.len(),
            last_use: AtomicU64::new(0),
            cached: AtomicBool::new(true),
        })
    }

    pub(super) fn body(&self) -> &[u8] {
        &self.source[self.body_start..]
    }

    #[inline]
    pub(super) fn is_cached(&self) -> bool {
        self.cached.load(Relaxed)
    }

    #[inline]
    pub(super) fn touch(&self) {
        let now = USES.load(Relaxed) + 1;
        USES.store(now, Relaxed);
        self.last_use.store(now, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Cache {
    /// What `SCRIPT LOAD` loaded. Some clients cannot recover from losing one of these.
    pinned: AHashMap<Sha, Arc<Script>>,
    pinned_bytes: usize,
    evictable: AHashMap<Sha, Arc<Script>>,
    evictable_bytes: usize,
}

impl Cache {
    pub(super) fn get(&self, sha: &Sha) -> Option<Arc<Script>> {
        let script = self.pinned.get(sha).or_else(|| self.evictable.get(sha));
        script.cloned()
    }

    /// Adds a script that is not cached yet. Returns how many others had to go.
    pub(super) fn add(&mut self, script: &Arc<Script>) -> u64 {
        let mut evicted = 0;
        while (self.evictable.len() >= MAX_EVICTABLE_SCRIPTS
            || self.evictable_bytes + script.source.len() > MAX_EVICTABLE_BYTES)
            && let Some(oldest) = self.least_recently_used()
        {
            self.remove_evictable(&oldest.sha);
            oldest.cached.store(false, Relaxed);
            evicted += 1;
        }
        self.evictable_bytes += script.source.len();
        self.evictable.insert(script.sha, Arc::clone(script));
        evicted
    }

    /// Keeps a script until the next flush. False if it was pinned already.
    pub(super) fn pin(&mut self, script: Arc<Script>) -> bool {
        if self.pinned.contains_key(&script.sha) {
            return false;
        }
        let script = self.remove_evictable(&script.sha).unwrap_or(script);
        self.pinned_bytes += script.source.len();
        self.pinned.insert(script.sha, script);
        true
    }

    /// Forgets every script. False if none was pinned.
    pub(super) fn flush(&mut self) -> bool {
        let old = std::mem::take(self);
        for script in old.pinned.values().chain(old.evictable.values()) {
            script.cached.store(false, Relaxed);
        }
        !old.pinned.is_empty()
    }

    pub(super) fn pinned_sources(&self) -> Vec<Arc<[u8]>> {
        let scripts = self.pinned.values();
        scripts.map(|script| Arc::clone(&script.source)).collect()
    }

    /// The number of scripts, and their bytes.
    pub(super) fn size(&self) -> (usize, usize) {
        (
            self.pinned.len() + self.evictable.len(),
            self.pinned_bytes + self.evictable_bytes,
        )
    }

    fn least_recently_used(&self) -> Option<Arc<Script>> {
        let scripts = self.evictable.values();
        scripts
            .min_by_key(|script| script.last_use.load(Relaxed))
            .cloned()
    }

    fn remove_evictable(&mut self, sha: &Sha) -> Option<Arc<Script>> {
        let script = self.evictable.remove(sha)?;
        self.evictable_bytes -= script.source.len();
        Some(script)
    }
}
