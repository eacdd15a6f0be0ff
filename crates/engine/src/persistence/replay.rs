//! Running recorded commands again.

use minium_commands::Flags;
use minium_commands::prelude::{Args, Error};
use minium_resp::{Argv, Limits, Parser, Protocol, Reply, Request};

use crate::client::{Client, Handle};
use crate::executor::{Call, Executor, Invocation};
use crate::session::Batch;
use crate::table::{Command, Handler, TABLE};

/// What becomes of a command that fails though it once succeeded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnFailure {
    Stop,
    /// Stop only if a change of settings would help. Otherwise the rest of the data is worth more.
    Report,
}

/// Applies one stream of commands, bypassing admission.
pub(super) struct Replayer {
    parser: Parser,
    batch: Batch,
    applier: Applier,
}

struct Applier {
    client: Client,
    on_failure: OnFailure,
    /// The commands since `MULTI`.
    block: Option<Vec<(&'static Command, Request)>>,
    reply: Vec<u8>,
}

impl Replayer {
    pub fn new(db: usize, on_failure: OnFailure) -> Self {
        let mut client = Client::new(Handle::detached());
        client.db = db;
        Self {
            parser: Parser::default(),
            batch: Batch::default(),
            applier: Applier {
                client,
                on_failure,
                block: None,
                reply: Vec::new(),
            },
        }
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
                self.batch.prefetch(rest, index, place);
                let (invocation, end) = self.batch.get(rest, index);
                if rest[0] == b'*' {
                    self.applier.take(executor, invocation)?;
                }
                *used = start + end;
            }
        }
    }
}

impl Applier {
    #[inline]
    fn take(&mut self, executor: &mut Executor, invocation: Invocation) -> Result<(), String> {
        let Invocation { argv, shards, .. } = invocation;
        let command = invocation
            .command
            .ok_or_else(|| text_of(TABLE.unknown(argv).text()))?;
        if !command.spec.accepts_count(argv.len()) {
            return Err(text_of(command.spec.wrong_arity().text()));
        }
        if command.has(Flags::UNQUEUED) {
            return self.take_block_command(executor, command);
        }
        // Whatever else a file may hold has no business here: it could reconfigure the server.
        if command.has(Flags::ADMIN) && !command.has(Flags::WRITE) {
            return Err(format!(
                "'{}' is not a command that changes data",
                command.spec.name
            ));
        }
        if let Some(block) = &mut self.block {
            block.push((command, argv.iter().collect()));
            return Ok(());
        }
        executor.begin(shards, command.has(Flags::TOKEN));
        let result = self.run(executor, command, argv, invocation.hashes);
        executor.commit();
        result
    }

    fn take_block_command(
        &mut self,
        executor: &mut Executor,
        command: &Command,
    ) -> Result<(), String> {
        match (command.spec.name, self.block.take()) {
            ("multi", None) => {
                self.block = Some(Vec::new());
                Ok(())
            }
            ("exec", Some(block)) => {
                executor.begin(&[], true);
                let result = block.iter().try_for_each(|(command, request)| {
                    executor.hold_keys(command, request.argv());
                    self.run(executor, command, request.argv(), &[])
                });
                executor.commit();
                result
            }
            (name, _) => Err(format!("'{name}' is out of place")),
        }
    }

    #[inline]
    fn run(
        &mut self,
        executor: &mut Executor,
        command: &'static Command,
        argv: Argv,
        hashes: &[u64],
    ) -> Result<(), String> {
        self.reply.clear();
        let reply = &mut Reply::new(&mut self.reply, Protocol::Resp2);
        let args = &mut Args::new(&command.spec, argv, hashes, command.name_words);
        executor.txn.select(self.client.db);
        // Not through `Call::run`: statistics, monitors and the slow log are about clients.
        let result = match command.handler {
            Handler::Data(handler) => handler(&mut executor.txn, args, reply),
            Handler::Server(handler) => {
                let call = &mut Call {
                    executor,
                    client: &mut self.client,
                    host: &mut (),
                    nested: true,
                };
                handler(call, args, reply)
            }
        };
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

fn text_of(error: &[u8]) -> String {
    String::from_utf8_lossy(error).into()
}
