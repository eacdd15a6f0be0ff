//! One worker's Lua state, and the scripts that it has compiled so far.

use std::sync::Arc;

use ahash::AHashMap;
use minium_commands::prelude::*;
use minium_lua::{Function, Sha, Vm};

use super::cache::Script;
use super::{failed, new_vm};

/// Past either bound the state starts afresh, which also rids it of evicted scripts.
const MAX_SCRIPTS: usize = 8192;
const MAX_SOURCE_BYTES: usize = 32 << 20;

pub(crate) struct Compiled {
    pub(super) vm: Vm,
    pub(super) scripts: Vec<(Arc<Script>, Function)>,
    /// Indexes of `scripts`. Finding a script by its text is far quicker than taking its SHA.
    by_source: AHashMap<Arc<[u8]>, usize>,
    by_sha: AHashMap<Sha, usize>,
    source_bytes: usize,
}

impl Default for Compiled {
    fn default() -> Self {
        Self {
            vm: new_vm(),
            scripts: Vec::new(),
            by_source: AHashMap::new(),
            by_sha: AHashMap::new(),
            source_bytes: 0,
        }
    }
}

impl Compiled {
    #[inline]
    pub(super) fn find_source(&self, source: &[u8]) -> Option<usize> {
        self.if_cached(*self.by_source.get(source)?)
    }

    #[inline]
    pub(super) fn find_sha(&self, sha: &Sha) -> Option<usize> {
        self.if_cached(*self.by_sha.get(sha)?)
    }

    /// Returns the script's index in `scripts`.
    pub(super) fn compile(&mut self, script: Arc<Script>, memory_limit: usize) -> Result<usize> {
        // Code counts against the memory limit, so it must leave scripts most of that.
        if self.scripts.len() >= MAX_SCRIPTS
            || self.source_bytes > MAX_SOURCE_BYTES.min(memory_limit / 32)
        {
            *self = Self::default();
        }
        self.vm.set_memory_limit(memory_limit);
        let function = self.vm.compile(script.body()).map_err(failed)?;

        let index = self.scripts.len();
        self.source_bytes += script.source.len();
        self.by_source.insert(Arc::clone(&script.source), index);
        self.by_sha.insert(script.sha, index);
        self.scripts.push((script, function));
        Ok(index)
    }

    #[inline]
    fn if_cached(&self, index: usize) -> Option<usize> {
        let (script, _) = &self.scripts[index];
        script.is_cached().then_some(index)
    }
}
