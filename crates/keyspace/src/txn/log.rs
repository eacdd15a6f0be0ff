//! How a command is recorded among the effects.

use minium_resp::Argv;

use crate::{Effects, Txn};

impl Txn<'_> {
    /// Records `command` in place of the running one, which would not replay the same: it reads
    /// the clock, draws at random, blocks, or is unknown to a peer. May be called repeatedly.
    #[inline]
    pub fn log(&mut self, command: &[&[u8]]) {
        self.log_with(command, [b""; 0]);
    }

    /// Like [`Self::log`], for a command that ends in a list.
    #[inline]
    pub fn log_with(
        &mut self,
        head: &[&[u8]],
        tail: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
    ) {
        self.command_logged = true;
        if self.policy.records_effects {
            self.effects.push(self.db, head, tail.into_iter());
        }
    }

    /// Counts the running command as a change, though it changed no key.
    #[inline]
    pub fn mark_changed(&mut self) {
        self.command_changed = true;
        self.stats.changes.add(1);
    }

    /// Ends a command. If it changed anything and logged nothing, it is recorded as it came.
    #[inline]
    pub fn end_command(&mut self, argv: Argv) {
        if self.command_changed && !self.command_logged && self.policy.records_effects {
            argv.encode(self.effects.next_command(self.db));
        }
        (self.command_changed, self.command_logged) = (false, false);
        if !self.with_dead_letters.is_empty() {
            self.move_dead_letters(false);
        }
    }

    #[inline]
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// Records something that the server did by itself, ahead of the running command.
    pub(super) fn log_housekeeping(
        &mut self,
        head: &[&[u8]],
        tail: impl ExactSizeIterator<Item: AsRef<[u8]>>,
    ) {
        self.stats.changes.add(1);
        if self.policy.records_effects {
            self.effects.push(self.db, head, tail);
        }
    }
}
