//! Timing commands without reading the clock for each.
//!
//! Reading even the processor's counter costs a tenth of a `GET`. So small commands that take
//! constant time are timed together, and each is charged an equal share.

use minium_commands::{Flags, Group};
use minium_resp::Argv;

use crate::stats::ThreadStats;
use crate::table::Command;

const MAX_QUICK_ARGUMENTS: usize = 32;
const MAX_QUICK_BYTES: usize = 16 * 1024;

pub(crate) struct Stopwatch {
    clock: quanta::Clock,
    /// When the commands in `shared` began.
    since: u64,
    /// Runs of one command, as its id and a count.
    shared: Vec<(usize, u64)>,
    /// Whether every command is timed on its own.
    exact: bool,
}

impl Stopwatch {
    pub(crate) fn new() -> Self {
        Self {
            clock: quanta::Clock::new(),
            since: 0,
            shared: Vec::new(),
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

    /// Whether the command will be charged a share. If not, it is timed with [`Self::lap`].
    #[inline]
    pub(crate) fn shares(&mut self, command: &Command, argv: Argv) -> bool {
        let quick = command.is_quick
            && argv.len() <= MAX_QUICK_ARGUMENTS
            && argv.byte_len() <= MAX_QUICK_BYTES;
        if self.exact || !quick {
            return false;
        }
        match self.shared.last_mut() {
            Some((id, count)) if *id == command.id => *count += 1,
            _ => self.shared.push((command.id, 1)),
        }
        true
    }

    /// Reads the clock, and charges the commands that shared the time since the last reading.
    #[inline]
    pub(crate) fn lap(&mut self, stats: &ThreadStats) -> u64 {
        let now = self.clock.raw();
        if !self.shared.is_empty() {
            let commands: u64 = self.shared.iter().map(|(_, count)| count).sum();
            let share = self.nanos_between(self.since, now) / commands;
            for (id, count) in self.shared.drain(..) {
                stats.commands[id].record(share, count);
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
        spec.flags.contains(Flags::FAST) || replaces_strings
    }
}
