//! What each thread has done, counted without sharing a cache line.

use minium_keyspace::Counter;

use crate::table::TABLE;

#[derive(Default)]
pub(crate) struct CommandStats {
    pub(crate) calls: Counter,
    /// Refused before it ran.
    pub(crate) rejected: Counter,
    /// Ran, and replied with an error.
    pub(crate) failed: Counter,
}

#[repr(align(64))]
pub(crate) struct ThreadStats {
    /// By command id.
    pub(crate) commands: Box<[CommandStats]>,
    pub(crate) error_replies: Counter,
    pub(crate) connections: Counter,
    pub(crate) input_bytes: Counter,
    pub(crate) output_bytes: Counter,
    pub(crate) evicted_scripts: Counter,
    /// A level, which is never reset.
    pub(crate) lua_heap_bytes: Counter,
}

impl ThreadStats {
    pub(crate) fn new() -> Self {
        Self {
            commands: (0..TABLE.id_count())
                .map(|_| CommandStats::default())
                .collect(),
            error_replies: Counter::default(),
            connections: Counter::default(),
            input_bytes: Counter::default(),
            output_bytes: Counter::default(),
            evicted_scripts: Counter::default(),
            lua_heap_bytes: Counter::default(),
        }
    }

    pub(crate) fn reset(&self) {
        let totals = [
            &self.error_replies,
            &self.connections,
            &self.input_bytes,
            &self.output_bytes,
            &self.evicted_scripts,
        ];
        let commands = self
            .commands
            .iter()
            .flat_map(|c| [&c.calls, &c.rejected, &c.failed]);
        commands.chain(totals).for_each(Counter::reset);
    }
}
