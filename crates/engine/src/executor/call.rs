//! One command on its way through its handler.

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_resp::Argv;

use super::{Executor, Host};
use crate::Server;
use crate::client::{Client, Handle};
use crate::insight::Stopwatch;
use crate::table::{Command, Handler};

/// What the engine's own handlers work with.
pub(crate) struct Call<'a, 's> {
    pub(crate) executor: &'a mut Executor<'s>,
    pub(crate) client: &'a mut Client,
    pub(crate) host: &'a mut dyn Host,
    /// Inside `EXEC` or a script, where nothing may wait.
    pub(crate) nested: bool,
}

impl<'s> Call<'_, 's> {
    #[inline]
    pub(crate) fn server(&self) -> &'s Server {
        self.executor.server
    }

    /// Runs an admitted command whose locks are held. Commands from a client, from `EXEC` and
    /// from scripts all come through here. False if it must be tried again.
    #[inline]
    pub(crate) fn run(
        &mut self,
        command: &'static Command,
        argv: Argv,
        hashes: &[u64],
        reply: &mut Reply,
    ) -> bool {
        let mut args = Args::new(&command.spec, argv, hashes, command.name_words);
        // A script is shown ahead of the commands that it runs.
        if self.executor.monitored && command.has(Flags::SKIP_MONITOR) {
            self.show_to_monitors(command, argv);
        }
        let Executor {
            txn,
            stopwatch,
            stats,
            script,
            ..
        } = self.executor;
        // Inside a block this is `EXEC`, whose slow commands are timed on their own.
        let is_quick = match &self.client.queue {
            Some(queue) => Stopwatch::is_small(queue.commands.len(), queue.bytes),
            None => command.is_quick && Stopwatch::is_small(argv.len(), argv.byte_len()),
        };
        let shares_time = is_quick && script.is_none() && stopwatch.shares(command);
        let started = (!shares_time).then(|| match script {
            Some(_) => stopwatch.lap(stats),
            None => stopwatch.start(stats),
        });
        txn.select(self.client.db);
        let result = match command.handler {
            Handler::Data(handler) => handler(&mut self.executor.txn, &mut args, reply),
            Handler::Server(handler) => handler(self, &mut args, reply),
        };
        self.executor.txn.end_command(argv);

        match result {
            Ok(()) => {}
            Err(Error::Retry) if !self.nested => return false,
            Err(error) => self.conclude(command, argv, error, reply),
        }
        if let Some(started) = started {
            let Executor {
                stopwatch, stats, ..
            } = self.executor;
            let ended = stopwatch.lap(stats);
            let nanos = stopwatch.nanos_between(started, ended);
            let waiter = self.client.waiter.as_ref();
            if !waiter.is_some_and(|waiter| waiter.keep_duration(nanos)) {
                self.executor
                    .report_duration(&self.client.handle, command, argv, nanos);
            }
        }
        self.client.traffic.commands += u64::from(self.client.waiter.is_none());
        if self.executor.monitored && !command.has(Flags::SKIP_MONITOR) {
            self.show_to_monitors(command, argv);
        }
        if self.client.tracking.is_some() {
            self.track_reads(command, argv);
        }
        true
    }

    /// Runs a command within this one's transaction, which holds its keys or the token.
    #[inline]
    pub(crate) fn run_nested(
        &mut self,
        command: &'static Command,
        argv: Argv,
        hashes: &[u64],
        reply: &mut Reply,
    ) {
        let nested = std::mem::replace(&mut self.nested, true);
        self.run(command, argv, hashes, reply);
        self.nested = nested;
    }

    /// Ends a connection. This command's own still gets its reply.
    pub(crate) fn disconnect(&mut self, handle: &Handle) {
        if handle.id == self.client.handle.id {
            self.client.quitting = true;
        } else {
            handle.kill(self.server());
        }
    }

    fn conclude(&mut self, command: &'static Command, argv: Argv, error: Error, reply: &mut Reply) {
        match error {
            Error::WouldBlock(wait) if !self.nested => {
                self.client
                    .block(self.executor.server, command, argv, *wait)
            }
            Error::WouldBlock(wait) => wait.empty_reply.write(reply, false),
            error => self.executor.fail(command, &error, reply),
        }
    }
}
