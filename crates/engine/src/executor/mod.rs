//! Runs commands: admits them, takes their locks, calls their handlers and commits.

mod admit;
mod announce;
mod call;
mod host;

use std::collections::BTreeMap;
use std::sync::Arc;

use minium_collections::stream::{BlockLimits, Retention};
use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_keyspace::{EventClass, Expiry, Policy};
use minium_resp::Argv;

pub(crate) use self::announce::Delivery;
pub(crate) use self::call::Call;
pub(crate) use self::host::{Background, Host};
use crate::Server;
use crate::blocking::Waiter;
use crate::client::{Client, Pause, Queue, Replies};
use crate::insight::Stopwatch;
use crate::memory::Budget;
use crate::persistence::Mode;
use crate::pubsub::Message;
use crate::scripting::{Compiled, ScriptState};
use crate::settings::Settings;
use crate::stats::ThreadStats;
use crate::table::{Command, TABLE};

/// A command as a client sent it.
#[derive(Clone, Copy)]
pub(crate) struct Invocation<'a> {
    /// `None` if the name is unknown.
    pub(crate) command: Option<&'static Command>,
    pub(crate) argv: Argv<'a>,
    /// See [`Args`].
    pub(crate) hashes: &'a [u64],
    /// The shards of the command's keys.
    pub(crate) shards: &'a [u16],
}

/// One thread's means of running commands.
pub(crate) struct Executor<'s> {
    pub(crate) server: &'s Server,
    pub(crate) txn: Txn<'s>,
    /// As of the last [`Self::refresh`].
    pub(crate) settings: Arc<Settings>,
    pub(crate) mode: Mode,
    /// Whether the log had no room even for a delete. Then nothing may change, nor expire.
    pub(crate) log_is_full: bool,
    pub(crate) budget: Budget,
    pub(crate) generation: u64,
    pub(crate) stats: Arc<ThreadStats>,
    /// Messages and replies for other clients, who must not see them before the commit.
    pub(crate) outbox: Vec<Message>,
    pub(crate) served: Vec<(Arc<Waiter>, Vec<u8>)>,
    pub(crate) deliveries: Vec<Delivery>,
    /// The keys that the transaction has changed, for client caches, each with its author.
    changed_keys: BTreeMap<Box<[u8]>, Option<u64>>,
    /// The client whose command is running.
    client_id: u64,
    pub(crate) stopwatch: Stopwatch,
    pub(crate) pause: Option<Pause>,
    pub(crate) monitored: bool,
    /// Whether the server's part in replication may refuse a command.
    role_has_limits: bool,
    /// Whether it only ever runs a primary's commands.
    follows_primary: bool,
    /// Left by the last `EXEC` for the next `MULTI`.
    pub(crate) spare_queue: Option<Box<Queue>>,
    /// A request or reply of up to this size enters no command log.
    pub(crate) large_bytes: usize,
    pub(crate) compiled: Option<Box<Compiled>>,
    /// Set while a script runs.
    pub(crate) script: Option<ScriptState>,
}

impl<'s> Executor<'s> {
    pub(crate) fn new(server: &'s Server) -> Self {
        let stats = Arc::new(ThreadStats::new());
        server.stats.lock().push(Arc::clone(&stats));
        let mut executor = Self {
            server,
            txn: Txn::new(&server.keyspace, fastrand::Rng::new()),
            settings: server.settings.current(),
            mode: Mode::default(),
            log_is_full: false,
            budget: Budget::default(),
            generation: 0,
            stats,
            outbox: Vec::new(),
            served: Vec::new(),
            deliveries: Vec::new(),
            changed_keys: BTreeMap::new(),
            client_id: 0,
            stopwatch: Stopwatch::new(),
            pause: None,
            monitored: false,
            role_has_limits: false,
            follows_primary: false,
            spare_queue: None,
            large_bytes: usize::MAX,
            compiled: None,
            script: None,
        };
        executor.adopt_settings();
        executor
    }

    /// From now on commands run as they do in recovery: as they were recorded, whatever the time.
    pub(crate) fn start_replaying(&mut self) {
        self.follows_primary = true;
        self.adopt_settings();
    }

    /// Catches up with the clock and the settings. Once a batch is enough: whoever changed them
    /// had no reply yet when the batch was sent.
    #[inline]
    pub(crate) fn refresh(&mut self) {
        self.server.keyspace.clock().advance();
        self.follow_settings();
        if self.log_is_full != self.mode.is_log_full() {
            self.log_is_full = !self.log_is_full;
            self.adopt_settings();
        }
    }

    #[inline]
    pub(crate) fn follow_settings(&mut self) {
        if self.generation != self.server.settings.generation() {
            self.adopt_settings();
        }
    }

    /// Makes a change of mode hold for every later transaction. It needs the token, and waits for
    /// those under way.
    pub(crate) fn change_mode(&mut self) {
        self.txn.hold_everything();
        self.server.settings.announce_change();
        self.follow_settings();
    }

    /// Runs one command as a transaction, or queues it inside `MULTI`. False if it did nothing
    /// and must be tried again shortly.
    #[inline]
    pub(crate) fn execute(
        &mut self,
        client: &mut Client,
        host: &mut dyn Host,
        invocation: Invocation,
        output: &mut Vec<u8>,
    ) -> bool {
        let Invocation {
            command,
            argv,
            hashes,
            shards,
        } = invocation;
        if self.budget.is_limited() {
            client.exempt_buffers(output);
            self.make_room(command);
            // News of an eviction precedes the reply, unless muting the reply would take it along.
            if client.replies == Replies::On {
                client.handle.collect_mail(output);
            }
        }
        (self.client_id, client.last_command) = (client.handle.id, command);
        self.follow_login(client);
        self.txn.counts_uses = !client.touches_nothing;
        if (self.pause.is_some() || client.held_by_pause) && self.is_paused(client, command, argv) {
            return false;
        }

        let mut reply = Reply::new(output, client.protocol);
        let admitted = match command {
            Some(command) => self.admit(client, command, argv).map(|()| command),
            None => Err(TABLE.unknown(argv)),
        };
        let command = match admitted {
            Ok(command) => command,
            Err(Error::Retry) => return false,
            Err(error) => {
                self.refuse(client, command, &error, &mut reply);
                return true;
            }
        };

        if let Some(queue) = &mut client.queue
            && !command.has(Flags::UNQUEUED)
        {
            queue.push(command, invocation);
            reply.status("QUEUED");
            return true;
        }

        if (!shards.is_empty() || command.has(Flags::TOKEN))
            && !self.try_begin(shards, command.has(Flags::TOKEN))
        {
            return false;
        }
        let mut call = Call {
            executor: self,
            client,
            host,
            nested: false,
        };
        let done = call.run(command, argv, hashes, &mut reply);
        self.commit();
        done
    }

    /// False if the locks are taken, or if the mode has changed since the command was admitted.
    #[inline(always)]
    pub(crate) fn try_begin(&mut self, shards: &[u16], needs_token: bool) -> bool {
        let locked = if needs_token {
            self.txn.try_begin_open(shards)
        } else {
            self.txn.try_begin(shards)
        };
        if locked && self.generation != self.server.settings.generation() {
            self.txn.release();
            self.adopt_settings();
            return false;
        }
        locked
    }

    /// Waits for the locks. It is for threads that have no clients to serve meanwhile.
    #[inline]
    pub(crate) fn begin(&mut self, shards: &[u16], needs_token: bool) {
        while !self.try_begin(shards, needs_token) {
            std::thread::yield_now();
        }
    }

    /// Locks a command's keys, unless they are held already. Only the token's holder may need to.
    pub(crate) fn hold_keys(&mut self, command: &Command, argv: Argv) {
        command.spec.for_each_key(argv, |position, _| {
            self.txn
                .hold(Key::new(argv.get(position).unwrap_or_default()));
        });
    }

    /// Ends the transaction. Others hear of it in the order of the locks, and only once its
    /// effects are recorded.
    #[inline]
    pub(crate) fn commit(&mut self) {
        while let Some(key) = self.txn.next_ready() {
            self.serve_waiters(&key);
        }
        if !self.txn.effects().is_empty() {
            self.mode.record(self.txn.effects());
        }
        self.announce();
        self.txn.release();
    }

    /// Replies with the error of a command that ran.
    #[cold]
    pub(crate) fn fail(&mut self, command: &Command, error: &Error, reply: &mut Reply) {
        self.stats.commands[command.id].failed.add(1);
        self.reply_with_error(error.text(), reply);
    }

    pub(crate) fn reply_with_error(&mut self, text: &[u8], reply: &mut Reply) {
        self.stats.count_error(text);
        reply.error(text);
    }

    #[cold]
    fn adopt_settings(&mut self) {
        self.generation = self.server.settings.generation();
        self.settings = self.server.settings.current();
        self.mode = self.server.persistence.mode();
        self.log_is_full &= self.mode.log.is_some();
        let events = self.settings.notify_keyspace_events;
        self.pause = self.server.pause();
        self.monitored = self.server.insight.monitors.any();
        self.large_bytes = self.settings.large_bytes();
        self.role_has_limits = self.role_has_limits();
        let replays = self.mode.loading || self.follows_primary;
        let hides = self.pause.is_some() || self.log_is_full || self.mode.is_replica();
        self.txn.policy = Policy {
            expiry: match (replays, hides) {
                (true, _) => Expiry::Ignore,
                (false, true) => Expiry::Hide,
                (false, false) => Expiry::Delete,
            },
            usage: self.settings.key_usage(),
            reports_changes: self.server.tracking.any(),
            records_effects: self.mode.records_effects() && !replays,
            events: if events.has_audience() && !self.mode.loading {
                events.classes
            } else {
                EventClass::empty()
            },
            max_sparse_hyperloglog_bytes: self.settings.hll_sparse_max_bytes.get(),
            // What was once accepted must load, though the limit has been lowered since.
            max_string_bytes: if replays {
                u32::MAX as usize
            } else {
                self.settings.proto_max_bulk_len.get()
            },
            stream_blocks: BlockLimits {
                entries: self.settings.stream_node_max_entries.get(),
                bytes: self.settings.stream_node_max_bytes.get(),
            },
            stream_retention: Retention {
                seconds: self.settings.stream_idmp_duration.get() as u64,
                tokens: self.settings.stream_idmp_maxsize.get(),
            },
        };
        self.budget = Budget::new(&self.settings, self.txn.policy.expiry);
    }
}
