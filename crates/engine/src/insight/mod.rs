//! Seeing what the server does: timings, the slow log and `MONITOR`.

mod command_log;
mod histogram;
mod latency;
mod monitor;
mod redact;
mod stopwatch;

use minium_commands::Flags;
use minium_resp::Argv;

use self::command_log::{CommandLogs, Reason};
pub(crate) use self::histogram::{Distribution, Histogram};
pub(crate) use self::stopwatch::Stopwatch;
use crate::client::Handle;
use crate::executor::Executor;
use crate::table::Command;

#[derive(Default)]
pub(crate) struct Insight {
    command_logs: CommandLogs,
    pub(crate) spikes: latency::Spikes,
    pub(crate) monitors: monitor::Monitors,
}

impl Executor<'_> {
    /// Reports a command that was timed on its own.
    #[inline]
    pub(crate) fn report_duration(
        &self,
        client: &Handle,
        command: &Command,
        argv: Argv,
        nanos: u64,
    ) {
        self.stats.commands[command.id].record(nanos, 1);
        let (server, settings) = (self.server, &self.settings);
        let micros = nanos / 1000;
        if u64::try_from(settings.slowlog_log_slower_than.0).is_ok_and(|limit| micros >= limit)
            && !command.has(Flags::SKIP_SLOWLOG)
        {
            self.log_command(Reason::Slow, micros, client, command, argv);
        }
        if settings.latency_monitor_threshold.0 != 0 {
            let event = if command.has(Flags::FAST) {
                "fast-command"
            } else {
                "command"
            };
            server
                .insight
                .spikes
                .report(server, settings, event, micros / 1000);
        }
    }
}
