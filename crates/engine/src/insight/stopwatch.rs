//! Timing commands without reading the clock for each.
//!
//! Reading even the processor's counter costs a tenth of a `GET`. So small commands that take
//! constant time are timed together, and each is charged an equal share.

use minium_commands::{Flags, Group};

use crate::stats::ThreadStats;
use crate::table::{Command, TABLE};

const MAX_QUICK_ARGUMENTS: usize = 32;
const MAX_QUICK_BYTES: usize = 16 * 1024;

pub(crate) struct Stopwatch {
    clock: quanta::Clock,
    /// When the commands in `shared` began.
    since: u64,
    /// The ids of the commands that share, and for each id how often it ran.
    shared: Vec<usize>,
    counts: Box<[u32]>,
    /// Whether every command is timed on its own.
    exact: bool,
}

impl Stopwatch {
    pub(crate) fn new() -> Self {
        Self {
            clock: quanta::Clock::new(),
            since: 0,
            shared: Vec::new(),
            counts: vec![0; TABLE.id_count()].into(),
            exact: true,
        }
    }

    /// Lets quick commands share their time, until [`Self::stop_sharing`].
    #[inline]
    pub(crate) fn start_sharing(&mut self) {
        (self.since, self.exact) = (self.clock.raw(), false);
    }

    #[inline]
    pub(crate) fn stop_sharing(&mut self, stats: &ThreadStats) {
        if !self.shared.is_empty() {
            self.lap(stats);
        }
        self.exact = true;
    }

    #[inline]
    pub(crate) fn is_small(arguments: usize, bytes: usize) -> bool {
        arguments <= MAX_QUICK_ARGUMENTS && bytes <= MAX_QUICK_BYTES
    }

    /// Whether a quick command will be charged a share. If not, it is timed with [`Self::lap`].
    #[inline]
    pub(crate) fn shares(&mut self, command: &Command) -> bool {
        if self.exact {
            return false;
        }
        let count = &mut self.counts[command.id];
        *count += 1;
        if *count == 1 {
            self.shared.push(command.id);
        }
        true
    }

    /// When the next command begins. Within a batch, the end of the last one is near enough.
    #[inline]
    pub(crate) fn start(&mut self, stats: &ThreadStats) -> u64 {
        if self.exact || !self.shared.is_empty() {
            self.lap(stats);
        }
        self.since
    }

    /// Reads the clock, and charges the commands that shared the time since the last reading.
    #[inline]
    pub(crate) fn lap(&mut self, stats: &ThreadStats) -> u64 {
        let now = self.clock.raw();
        if !self.shared.is_empty() {
            let commands: u32 = self.shared.iter().map(|&id| self.counts[id]).sum();
            let share = self.nanos_between(self.since, now) / u64::from(commands);
            for id in self.shared.drain(..) {
                stats.commands[id].record(share, std::mem::take(&mut self.counts[id]).into());
            }
        }
        self.since = now;
        now
    }

    #[inline]
    pub(crate) fn nanos_between(&self, start: u64, end: u64) -> u64 {
        self.clock.delta_as_nanos(start, end)
    }

    /// Whether a command's time depends only on the size of its request.
    pub(crate) fn is_quick(spec: &minium_commands::Spec) -> bool {
        let replaces_strings = spec.group == Group::STRING && spec.flags.contains(Flags::WRITE);
        // A command that blocks is counted only when it ends.
        (spec.flags.contains(Flags::FAST) || replaces_strings)
            && !spec.flags.contains(Flags::BLOCKING)
    }
}
