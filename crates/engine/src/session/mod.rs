//! One connection, with no I/O: bytes in, bytes out.

mod batch;

use minium_allocator::Exemption;
use minium_collections::UnixMillis;
use minium_commands::Flags;
use minium_resp::{Limits, Parser, Reply};
use minium_text::bulk;

pub(crate) use self::batch::Batch;
use crate::client::{Client, Kind, Replies};
use crate::executor::{Executor, Host};
use crate::table::Command;

/// After this many commands the worker's other connections get their turn.
const COMMANDS_PER_TURN: usize = 1024;
/// While a client has this much to read, its commands wait.
const MAX_UNREAD_BYTES: usize = 1 << 20;
/// A client that has not logged in is dropped rather than given more room than this.
const MAX_BYTES_BEFORE_AUTH: usize = 256 * 1024;
/// Room for a value that is on its way may be this many times what has come of it, up to this size.
const TRUSTED_GROWTH: usize = 8;
const MAX_TRUSTED_BYTES: usize = 4 << 20;

/// With a slow log more sensitive than this, every command is timed on its own.
const MIN_SHARED_SLOW_MICROS: i64 = 1000;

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
    input_exemption: Exemption,
    over_soft_limit_since: Option<UnixMillis>,
}

impl Session {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            output: Vec::new(),
            parser: Parser::default(),
            input: Vec::new(),
            consumed: 0,
            input_exemption: Exemption::default(),
            over_soft_limit_since: None,
        }
    }

    /// Takes newly `received` bytes, if any, and runs commands for as long as it can and may.
    pub(crate) fn run(&mut self, received: &[u8], turn: &mut Turn) -> Pause {
        if self.client.handle.is_killed() {
            return Pause::Dropped;
        }
        let earlier_output_bytes = self.output.len();
        let was_replica = self.client.feed.is_some();
        let mut input = std::mem::take(&mut self.input);
        let mut pause = if input.is_empty() {
            let (used, pause) = self.run_commands(received, turn);
            input.extend_from_slice(&received[used..]);
            pause
        } else {
            self.make_room(&mut input, received.len());
            bulk::append(&mut input, received);
            self.input_exemption.set(input.capacity());
            let (used, pause) = self.run_commands(&input[self.consumed..], turn);
            self.consumed += used;
            if self.consumed > input.len() / 2 {
                input = input.split_off(std::mem::take(&mut self.consumed));
            }
            pause
        };
        self.input = input;
        if was_replica {
            // Any reply would land in the middle of its stream.
            self.output.truncate(earlier_output_bytes);
            self.client.quitting |= self.client.feed.is_none();
        }
        if let Some(feed) = &mut self.client.feed {
            pause = feed.serve(turn, &mut self.output, !received.is_empty(), pause);
        }
        self.input_exemption.set(self.input.capacity());
        self.client.exempt_buffers(&self.output);

        let now = turn.executor.server.keyspace.clock().now();
        let held_input_bytes = self.held_input_bytes();
        let traffic = &mut self.client.traffic;
        traffic.received_bytes += received.len() as u64;
        traffic.sent_bytes += (self.output.len() - earlier_output_bytes) as u64;
        traffic.held_input_bytes = held_input_bytes;
        traffic.unread_output_bytes = turn.unsent_bytes + self.output.len();
        if !received.is_empty() || self.output.len() > earlier_output_bytes {
            traffic.last_active = now;
        }
        self.client.publish_status();
        if self.has_passed_a_limit(turn.executor, now) {
            Pause::Dropped
        } else {
            pause
        }
    }

    /// Grows the input towards the end of a large value in few steps, as each copies it. A claim
    /// counts only in proportion to what has come.
    fn make_room(&self, input: &mut Vec<u8>, more: usize) {
        if input.capacity() - input.len() < more
            && let Some(claimed) = self.parser.claimed_len(&input[self.consumed..])
        {
            let trusted = (input.len() * TRUSTED_GROWTH).min(MAX_TRUSTED_BYTES);
            let missing = (self.consumed + claimed).saturating_sub(input.len());
            input.reserve(missing.min(trusted) + more);
        }
    }

    fn has_passed_a_limit(&mut self, executor: &Executor, now: UnixMillis) -> bool {
        let (settings, traffic) = (&executor.settings, self.client.traffic);
        // A monitor is fed like a subscriber, so holding its commands back would not bound it.
        let kind = if self.client.monitoring {
            Kind::PubSub
        } else {
            self.client.kind()
        };
        let output_limit = settings.client_output_buffer_limit.of(kind);
        let (limit, drops) = if traffic.held_input_bytes > settings.client_query_buffer_limit.get()
        {
            (
                "client-query-buffer-limit",
                &executor.stats.input_limit_drops,
            )
        } else if !self.client.login.is_complete
            && traffic.held_input_bytes + traffic.unread_output_bytes > MAX_BYTES_BEFORE_AUTH
        {
            ("the limit before AUTH", &executor.stats.input_limit_drops)
        } else if output_limit.is_exceeded(
            traffic.unread_output_bytes,
            now,
            &mut self.over_soft_limit_since,
        ) {
            (
                "client-output-buffer-limit",
                &executor.stats.output_limit_drops,
            )
        } else if settings.client_memory_limit().is_some_and(|limit| {
            self.client.is_evictable()
                && traffic.held_input_bytes + traffic.unread_output_bytes > limit
        }) {
            ("maxmemory-clients", &executor.stats.evicted_clients)
        } else {
            return false;
        };
        tracing::warn!(
            "Dropping {}: it passed {limit}",
            self.client.handle.peer.remote
        );
        drops.add(1);
        true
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
            if let Some(reply) = waiter.take_reply()
                && let Some(waiter) = self.client.waiter.take()
            {
                // A client that is woken must first hear which of its cached keys have changed.
                self.client.handle.collect_mail(&mut self.output);
                let reply_start = self.output.len();
                self.output.extend_from_slice(&reply);
                turn.executor.report_finished(&waiter);
                self.client.traffic.commands += 1;
                if self.client.replies != Replies::On {
                    self.mute(None, reply_start);
                }
                waiter.collect_invalidations(&mut self.output);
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
            turn.executor.stopwatch.stop_sharing(&turn.executor.stats);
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
            authenticated: self.client.login.is_complete,
        };
        let keyspace = &executor.server.keyspace;
        if let Err(error) = batch.fill(input, &mut self.parser, limits, (keyspace, self.client.db))
        {
            let text = format!("ERR Protocol error: {error}");
            executor.reply_with_error(
                text.as_bytes(),
                &mut Reply::new(&mut self.output, self.client.protocol),
            );
            self.client.quitting = true;
            return (input.len(), None);
        }
        if batch.is_http() {
            tracing::warn!(
                "Dropping {}: it speaks HTTP, so a web page may be attacking this port",
                self.client.handle.peer.remote
            );
            return (input.len(), Some(Pause::Dropped));
        }
        if batch.len() == 0 {
            return (0, Some(Pause::NeedsInput));
        }
        if batch.len() > 1
            && !(0..MIN_SHARED_SLOW_MICROS).contains(&executor.settings.slowlog_log_slower_than.0)
        {
            executor.stopwatch.start_sharing();
        }

        let mut used = 0;
        for index in 0..batch.len() {
            let (invocation, end) = batch.get(input, index);
            let reply_start = self.output.len();
            let ran = invocation.argv.is_empty()
                || executor.execute(&mut self.client, *host, invocation, &mut self.output);
            let pause = if ran {
                if executor.large_bytes < (end - used).max(self.output.len() - reply_start) {
                    let sizes = (end - used, self.output.len() - reply_start);
                    executor.report_sizes(&self.client.handle, invocation, sizes);
                }
                used = end;
                if self.client.replies != Replies::On && self.client.waiter.is_none() {
                    self.mute(invocation.command, reply_start);
                }
                self.client.handle.collect_mail(&mut self.output);
                self.obstacle(*unsent_bytes)
            } else if std::mem::take(&mut self.client.yields) {
                Some(Pause::Yielded)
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

    /// Takes a reply back, as `CLIENT REPLY` asked. Subscriptions are confirmed all the same.
    #[cold]
    fn mute(&mut self, command: Option<&Command>, reply_start: usize) {
        let subscribes = Flags::PUBSUB | Flags::WHILE_SUBSCRIBED;
        if !command.is_some_and(|command| command.spec.flags.contains(subscribes)) {
            self.output.truncate(reply_start);
        }
        self.client.replies = match self.client.replies {
            Replies::Skipping(1) => Replies::On,
            Replies::Skipping(left) => Replies::Skipping(left - 1),
            other => other,
        };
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
