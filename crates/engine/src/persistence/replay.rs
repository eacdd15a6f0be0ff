//! Running recorded commands again.

use std::mem;

use minium_commands::Flags;
use minium_commands::prelude::{Args, Error};
use minium_resp::{Argv, Limits, Parser, Protocol, Reply, Request};

use crate::client::{Client, Handle};
use crate::executor::{Call, Executor, Invocation};
use crate::replication::ANY_SHARD;
use crate::session::Batch;
use crate::table::{Command, Handler, TABLE};

const KEPT_BLOCK_BYTES: usize = 64 << 10;

/// What becomes of a command that fails though it once succeeded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnFailure {
    Stop,
    /// Stop only if a change of settings would help. Otherwise the rest of the data is worth more.
    Report,
}

/// Applies one stream of commands, bypassing admission.
pub(crate) struct Replayer {
    parser: Parser,
    batch: Batch,
    applier: Applier,
}

struct Applier {
    client: Client,
    on_failure: OnFailure,
    /// The number of the link, if the commands are a primary's. They then join this server's stream.
    link: Option<u64>,
    is_asked_to_acknowledge: bool,
    /// The commands since `MULTI`, each with the length that `block_text` had before it.
    block: Option<Vec<(&'static Command, Request, usize)>>,
    /// For a link: the block as it came.
    block_text: Vec<u8>,
    reply: Vec<u8>,
}

impl Replayer {
    pub(super) fn new(db: usize, on_failure: OnFailure) -> Self {
        let mut client = Client::new(Handle::detached());
        client.db = db;
        Self {
            parser: Parser::default(),
            batch: Batch::default(),
            applier: Applier {
                client,
                on_failure,
                link: None,
                is_asked_to_acknowledge: false,
                block: None,
                block_text: Vec::new(),
                reply: Vec::new(),
            },
        }
    }

    pub fn for_link(client: Client, number: u64) -> Self {
        let mut replayer = Self::new(0, OnFailure::Stop);
        (replayer.applier.client, replayer.applier.link) = (client, Some(number));
        replayer
    }

    pub fn client(&mut self) -> &mut Client {
        &mut self.applier.client
    }

    pub fn take_request_for_acknowledgement(&mut self) -> bool {
        mem::take(&mut self.applier.is_asked_to_acknowledge)
    }

    /// The size of what a link has received of a block that lacks its `EXEC`.
    pub fn block_bytes(&self) -> usize {
        self.applier.block_text.len()
    }

    /// Whether a `MULTI` still lacks its `EXEC`, so that its commands have not been applied.
    pub fn is_in_block(&self) -> bool {
        self.applier.block.is_some()
    }

    /// Applies the whole commands in `input`, adding their size to `used` as it goes.
    pub fn feed(
        &mut self,
        executor: &mut Executor,
        input: &[u8],
        used: &mut usize,
    ) -> Result<(), String> {
        executor.refresh();
        loop {
            let rest = &input[*used..];
            match rest.first() {
                None => return Ok(()),
                // The peers' annotations, such as timestamps, start with `#`.
                Some(b'*' | b'#') => {}
                Some(_) => return Err("a command was expected".into()),
            }
            let place = (&executor.server.keyspace, self.applier.client.db);
            let filled = self
                .batch
                .fill(rest, &mut self.parser, Limits::TRUSTED, place);
            filled.map_err(|error| error.to_string())?;
            if self.batch.len() == 0 {
                return Ok(());
            }

            let start = *used;
            for index in 0..self.batch.len() {
                let (invocation, end) = self.batch.get(rest, index);
                if rest[0] == b'*' {
                    (self.applier).take(executor, invocation, &input[*used..start + end])?;
                }
                *used = start + end;
            }
        }
    }
}

impl Applier {
    #[inline]
    fn take(
        &mut self,
        executor: &mut Executor,
        invocation: Invocation,
        text: &[u8],
    ) -> Result<(), String> {
        let Invocation { argv, shards, .. } = invocation;
        let command = invocation
            .command
            .ok_or_else(|| text_of(TABLE.unknown(argv).text()))?;
        if !command.spec.accepts_count(argv.len()) {
            return Err(text_of(command.spec.wrong_arity().text()));
        }
        if command.has(Flags::UNQUEUED) {
            return self.take_block_command(executor, command, text);
        }
        // Whatever else a file may hold has no business here: it could reconfigure the server.
        if command.has(Flags::ADMIN) && !command.has(Flags::WRITE) && !is_replconf(command) {
            return Err(format!(
                "'{}' is not a command that changes data",
                command.spec.name
            ));
        }
        if let Some(block) = &mut self.block {
            block.push((command, argv.iter().collect(), self.block_text.len()));
            self.keep_in_block(text);
            return Ok(());
        }
        self.begin(executor, shards, command.has(Flags::TOKEN))?;
        let result = self.run(executor, command, argv, invocation.hashes);
        if result.is_ok() {
            self.relay(executor, text);
        }
        executor.commit();
        result
    }

    fn take_block_command(
        &mut self,
        executor: &mut Executor,
        command: &Command,
        text: &[u8],
    ) -> Result<(), String> {
        match (command.spec.name, self.block.take()) {
            ("multi", None) => {
                self.block = Some(Vec::new());
                self.keep_in_block(text);
                Ok(())
            }
            ("exec", Some(block)) => {
                self.begin(executor, &[], true)?;
                let result = block.iter().try_for_each(|(command, request, start)| {
                    executor.hold_keys(command, request.argv());
                    let result = self.run(executor, command, request.argv(), &[]);
                    result.inspect_err(|_| self.block_text.truncate(*start))
                });
                // What ran of a failed block cannot be undone. It is logged, but under another id.
                if self.link.is_some() && (result.is_ok() || executor.server.disown_history()) {
                    self.keep_in_block(text);
                    self.relay(executor, &self.block_text);
                }
                self.block_text.clear();
                self.block_text.shrink_to(KEPT_BLOCK_BYTES);
                executor.commit();
                result
            }
            (name, _) => Err(format!("'{name}' is out of place")),
        }
    }

    #[inline]
    fn begin(&self, executor: &mut Executor, shards: &[u16], token: bool) -> Result<(), String> {
        let Some(link) = self.link else {
            executor.begin(shards, token);
            return Ok(());
        };
        let shards = if shards.is_empty() { ANY_SHARD } else { shards };
        match executor.begin_on_link(link, shards, token) {
            true => Ok(()),
            false => Err("the link has ended".into()),
        }
    }

    fn keep_in_block(&mut self, text: &[u8]) {
        if self.link.is_some() {
            self.block_text.extend_from_slice(text);
        }
    }

    /// Adds a primary's transaction, whose locks are still held, to this server's stream.
    #[inline]
    fn relay(&self, executor: &Executor, text: &[u8]) {
        if self.link.is_some() {
            executor.mode.append(text, Some(self.client.db));
        }
    }

    /// Deals with what is in a stream only for replicas. False if the command is to run after all.
    #[cold]
    fn take_signal(&mut self, command: &Command) -> bool {
        self.is_asked_to_acknowledge |= is_replconf(command);
        is_replconf(command) || (command.has(Flags::PUBSUB) && self.link.is_none())
    }

    #[inline]
    fn run(
        &mut self,
        executor: &mut Executor,
        command: &'static Command,
        argv: Argv,
        hashes: &[u64],
    ) -> Result<(), String> {
        if command.has(Flags::ADMIN | Flags::PUBSUB) && self.take_signal(command) {
            return Ok(());
        }
        self.reply.clear();
        let reply = &mut Reply::new(&mut self.reply, Protocol::Resp2);
        let args = &mut Args::new(&command.spec, argv, hashes, command.name_words);
        executor.txn.select(self.client.db);
        let call = &mut Call {
            executor,
            client: &mut self.client,
            host: &mut (),
            nested: true,
        };
        // Not through `Call::run`: times, and the slow log, are about clients.
        let result = match command.handler {
            Handler::Data(handler) => handler(&mut call.executor.txn, args, reply),
            Handler::Server(handler) => handler(call, args, reply),
        };
        if self.link.is_some() {
            call.executor.stats.commands[command.id].calls.add(1);
            if call.executor.monitored {
                call.show_to_monitors(command, argv);
            }
        }
        executor.txn.end_command(argv);
        match result {
            Ok(()) | Err(Error::WouldBlock(_)) => Ok(()),
            Err(error) => self.fail(command, argv, error.text()),
        }
    }

    #[cold]
    fn fail(&self, command: &Command, argv: Argv, error: &[u8]) -> Result<(), String> {
        let subject = argv.get(1).unwrap_or_default().escape_ascii();
        let failure = format!(
            "{} \"{subject}\" failed: {}",
            command.spec.name,
            text_of(error)
        );
        if failure.contains("DB index") {
            return Err(format!("{failure}; raise --databases"));
        }
        if self.on_failure == OnFailure::Stop {
            return Err(failure);
        }
        tracing::error!("A logged write is lost, because its replay of {failure}");
        Ok(())
    }
}

/// In a stream it is always `REPLCONF GETACK`.
fn is_replconf(command: &Command) -> bool {
    command.spec.name == "replconf"
}

fn text_of(error: &[u8]) -> String {
    String::from_utf8_lossy(error).into()
}
