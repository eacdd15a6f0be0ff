//! One connection, with no I/O: bytes in, bytes out.

mod batch;

use minium_resp::{Limits, Parser, Reply};

pub(crate) use self::batch::Batch;
use crate::client::Client;
use crate::executor::{Executor, Host};

/// After this many commands the worker's other connections get their turn.
const COMMANDS_PER_TURN: usize = 1024;
/// While a client has this much to read, its commands wait.
const MAX_UNREAD_BYTES: usize = 1 << 20;

/// Why a session's turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    NeedsInput,
    /// It has more to do, but has had its share.
    Yielded,
    /// Its next command could not get its locks.
    Parked,
    /// Its command waits for a reply.
    Blocked,
    /// The client must read its replies first.
    Backlogged,
    /// The connection closes after its replies.
    Quitting,
    /// The connection closes at once.
    Dropped,
}

/// What a session borrows for its turn.
pub(crate) struct Turn<'a, 's> {
    pub(crate) executor: &'a mut Executor<'s>,
    pub(crate) batch: &'a mut Batch,
    pub(crate) host: &'a mut dyn Host,
    /// The session's output that is on its way, but has not left.
    pub(crate) unsent_bytes: usize,
}

pub(crate) struct Session {
    pub(crate) client: Client,
    pub(crate) output: Vec<u8>,
    parser: Parser,
    /// Received bytes, from `consumed` on, whose commands have not run. Usually there are none.
    input: Vec<u8>,
    consumed: usize,
}

impl Session {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            output: Vec::new(),
            parser: Parser::default(),
            input: Vec::new(),
            consumed: 0,
        }
    }

    /// Takes newly `received` bytes, if any, and runs commands for as long as it can and may.
    pub(crate) fn run(&mut self, received: &[u8], turn: &mut Turn) -> Pause {
        let mut input = std::mem::take(&mut self.input);
        let pause = if input.is_empty() {
            let (used, pause) = self.run_commands(received, turn);
            input.extend_from_slice(&received[used..]);
            pause
        } else {
            input.extend_from_slice(received);
            let (used, pause) = self.run_commands(&input[self.consumed..], turn);
            self.consumed += used;
            if self.consumed > input.len() / 2 {
                input = input.split_off(std::mem::take(&mut self.consumed));
            }
            pause
        };
        self.input = input;

        let settings = &turn.executor.settings;
        if self.held_input_bytes() > settings.client_query_buffer_limit.get() {
            tracing::warn!(
                "Dropping {}: it passed client-query-buffer-limit",
                self.client.handle.peer.remote
            );
            return Pause::Dropped;
        }
        if self.client.subscriptions.any()
            && turn.unsent_bytes + self.output.len() > crate::pubsub::MAX_SUBSCRIBER_LAG_BYTES
        {
            tracing::warn!(
                "Dropping {}: it fell too far behind its messages",
                self.client.handle.peer.remote
            );
            return Pause::Dropped;
        }
        pause
    }

    /// Takes received bytes without running anything.
    pub(crate) fn hold_input(&mut self, received: &[u8]) {
        self.input.extend_from_slice(received);
    }

    /// The bytes of commands that were received and have not run.
    pub(crate) fn held_input_bytes(&self) -> usize {
        self.input.len() - self.consumed + self.client.queue.as_ref().map_or(0, |queue| queue.bytes)
    }

    /// Returns how much of `input` was used.
    fn run_commands(&mut self, input: &[u8], turn: &mut Turn) -> (usize, Pause) {
        if let Some(waiter) = &self.client.waiter {
            turn.executor.retry_if_due(waiter);
            if let Some(reply) = waiter.take_reply() {
                self.output.extend_from_slice(&reply);
                self.client.waiter = None;
            }
        }
        self.client.handle.collect_mail(&mut self.output);

        let (mut used, mut commands) = (0, 0);
        loop {
            if let Some(pause) = self.obstacle(turn.unsent_bytes) {
                return (used, pause);
            }
            if used == input.len() {
                return (used, Pause::NeedsInput);
            }
            if commands >= COMMANDS_PER_TURN {
                return (used, Pause::Yielded);
            }
            let (batch_bytes, pause) = self.run_batch(&input[used..], turn);
            used += batch_bytes;
            commands += turn.batch.len();
            if let Some(pause) = pause {
                return (used, pause);
            }
        }
    }

    fn run_batch(&mut self, input: &[u8], turn: &mut Turn) -> (usize, Option<Pause>) {
        let Turn {
            executor,
            batch,
            host,
            unsent_bytes,
        } = turn;
        executor.refresh();
        let limits = Limits {
            max_bulk_bytes: executor.settings.proto_max_bulk_len.get(),
            authenticated: true,
        };
        if let Err(error) = batch.fill(input, &mut self.parser, limits, batch::MAX_REQUESTS) {
            let text = format!("ERR Protocol error: {error}");
            executor.reply_with_error(
                text.as_bytes(),
                &mut Reply::new(&mut self.output, self.client.protocol),
            );
            self.client.quitting = true;
            return (input.len(), None);
        }
        if batch.len() == 0 {
            return (0, Some(Pause::NeedsInput));
        }
        batch.prefetch(input, &executor.server.keyspace, self.client.db);

        let mut used = 0;
        for index in 0..batch.len() {
            let (invocation, end) = batch.get(input, index);
            let ran = invocation.argv.is_empty()
                || executor.execute(&mut self.client, *host, invocation, &mut self.output);
            let pause = if ran {
                used = end;
                self.client.handle.collect_mail(&mut self.output);
                self.obstacle(*unsent_bytes)
            } else {
                Some(Pause::Parked)
            };
            if pause.is_some() {
                // The parser has read ahead, and must start again from here.
                self.parser.reset();
                return (used, pause);
            }
        }
        (used, None)
    }

    /// What keeps the next command from running.
    #[inline]
    fn obstacle(&self, unsent_bytes: usize) -> Option<Pause> {
        if self.client.quitting {
            Some(Pause::Quitting)
        } else if self.client.waiter.is_some() {
            Some(Pause::Blocked)
        } else if unsent_bytes + self.output.len() > MAX_UNREAD_BYTES {
            Some(Pause::Backlogged)
        } else {
            None
        }
    }
}
