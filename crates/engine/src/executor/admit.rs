//! The checks that may refuse a command before it runs, in the order in which Redis makes them.

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_resp::{Argv, Protocol};

use super::Executor;
use crate::client::Client;
use crate::table::Command;

impl Executor<'_> {
    #[inline(always)]
    pub(crate) fn admit(
        &mut self,
        client: &Client,
        command: &'static Command,
        argv: Argv,
    ) -> Result {
        if !command.spec.accepts_count(argv.len()) {
            return Err(command.spec.wrong_arity());
        }
        if client.login.is_restricted {
            self.authorize(client, command, argv)?;
        }
        if client.queue.is_some() && command.has(Flags::NO_MULTI) {
            return Err(Error::Fixed("ERR Command not allowed inside a transaction"));
        }
        if client.subscriptions.any()
            && client.protocol == Protocol::Resp2
            && !command.has(Flags::WHILE_SUBSCRIBED)
        {
            return Err(Error::message(format_args!(
                "Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET \
                 are allowed in this context",
                command.spec.name
            )));
        }
        if self.budget.is_exceeded {
            self.admit_over_limit(client, command)?;
        }
        if self.role_has_limits {
            self.admit_to_role(client, command, argv)?;
        }
        self.admit_to_storage(client, command, argv)?;
        if let Err(busy) = self.server.scripting.overrun.check()
            && !command.has(Flags::ALLOW_BUSY)
            && self.script.is_none()
        {
            return Err(busy);
        }
        Ok(())
    }

    /// Whether `CLIENT PAUSE` holds the command back. Such a client counts as blocked.
    #[cold]
    pub(super) fn is_paused(
        &mut self,
        client: &mut Client,
        command: Option<&Command>,
        argv: Argv,
    ) -> bool {
        let command = command.filter(|command| command.spec.accepts_count(argv.len()));
        let pause = self
            .server
            .pause()
            .zip(command)
            .filter(|_| client.obeys_pauses());
        let paused = pause
            .is_some_and(|(pause, command)| pause.holds_back(self.server, client, command, argv));
        client.set_held_by_pause(self.server, paused);
        paused
    }

    /// Replies to a command that was not admitted. That dooms an open transaction.
    #[cold]
    pub(crate) fn refuse(
        &mut self,
        client: &mut Client,
        command: Option<&Command>,
        error: &Error,
        reply: &mut Reply,
    ) {
        if let Some(command) = command {
            self.stats.commands[command.id].rejected.add(1);
        }
        // A command that works in steps is admitted anew for each.
        client.unlinking = Default::default();
        if let Some(queue) = &mut client.queue {
            queue.spoiled = true;
        }
        if command.is_none_or(|command| command.spec.name != "exec") {
            return self.reply_with_error(error.text(), reply);
        }

        client.queue = None;
        client.unwatch(self.server);
        let reason = error.text().strip_prefix(b"ERR ").unwrap_or(error.text());
        self.reply_with_error(
            &[b"EXECABORT Transaction discarded because of: ", reason].concat(),
            reply,
        );
    }
}
