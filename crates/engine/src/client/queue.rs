//! The commands between `MULTI` and `EXEC`.

use minium_commands::Flags;
use minium_resp::{Argv, Place, Requests, Span};

use super::Client;
use crate::executor::Invocation;
use crate::table::Command;

/// A queue that has held more than this is not used again.
const MAX_REUSED_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub(crate) struct Queue {
    pub(crate) commands: Vec<(&'static Command, Place)>,
    requests: Requests,
    hashes: Vec<u64>,
    /// The shards of all the commands' keys.
    pub(crate) shards: Vec<u16>,
    /// The flags that any of the commands has.
    pub(crate) flags: Flags,
    pub(crate) bytes: usize,
    /// Whether a command was refused, which dooms the transaction.
    pub(crate) spoiled: bool,
}

impl Client {
    /// A command's flags. Those of `EXEC` include the flags of the commands that it would run.
    #[inline]
    pub(crate) fn flags_of(&self, command: &Command) -> Flags {
        match &self.queue {
            Some(queue) if command.spec.name == "exec" => command.spec.flags | queue.flags,
            _ => command.spec.flags,
        }
    }

    /// Whether a command has `flag`, and so do all that it would run if it is `EXEC`.
    pub(crate) fn all_have(&self, command: &Command, flag: Flags) -> bool {
        let queue = self.queue.iter().filter(|_| command.spec.name == "exec");
        let mut queued = queue.flat_map(|queue| &queue.commands);
        command.has(flag) && queued.all(|(command, _)| command.has(flag))
    }
}

impl Queue {
    #[inline]
    pub(crate) fn push(&mut self, command: &'static Command, invocation: Invocation) {
        let argv = invocation.argv;
        self.commands.push((command, self.requests.push(argv)));
        self.hashes.extend_from_slice(invocation.hashes);
        self.shards.extend_from_slice(invocation.shards);
        self.flags |= command.spec.flags;
        self.bytes += argv.byte_len()
            + argv.len() * size_of::<(Span, u64)>()
            + size_of::<(&Command, Place)>();
    }

    /// Each command with its arguments and their hashes.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static Command, Argv<'_>, &[u64])> {
        self.commands.iter().map(|(command, place)| {
            let hashes = &self.hashes[place.arguments.clone()];
            (*command, self.requests.get(place), hashes)
        })
    }

    /// Empties the queue for the next transaction, which then allocates nothing.
    #[inline]
    pub(crate) fn recycle(mut self: Box<Self>) -> Option<Box<Self>> {
        if self.bytes > MAX_REUSED_BYTES {
            return None;
        }
        self.commands.clear();
        self.requests.clear();
        self.hashes.clear();
        self.shards.clear();
        (self.flags, self.bytes, self.spoiled) = (Flags::empty(), 0, false);
        Some(self)
    }
}
