//! The latest commands that took long, or whose request or reply was large.
//!
//! `SLOWLOG` is Redis's name for the first of the three logs of Valkey's `COMMANDLOG`.

use std::collections::VecDeque;

use minium_commands::Word;
use minium_commands::prelude::*;
use minium_resp::{Argv, Request};
use parking_lot::{Mutex, MutexGuard};

use super::redact::redacted;
use crate::client::Handle;
use crate::executor::{Call, Executor, Invocation};
use crate::settings::Settings;
use crate::table::Command;

#[derive(Clone, Copy)]
pub(super) enum Reason {
    Slow,
    LargeRequest,
    LargeReply,
}

struct Record {
    id: i64,
    unix_seconds: i64,
    /// Microseconds or bytes.
    amount: u64,
    command: Request,
    address: String,
    client_name: String,
}

#[derive(Default)]
struct Records {
    next_id: i64,
    newest_first: VecDeque<Record>,
}

/// By [`Reason`].
#[derive(Default)]
pub(super) struct CommandLogs([Mutex<Records>; 3]);

impl Settings {
    /// The sizes above which a request and a reply are logged.
    fn size_thresholds(&self) -> (usize, usize) {
        let bytes = |threshold: i64| threshold.try_into().unwrap_or(usize::MAX);
        (
            bytes(self.commandlog_request_larger_than.0),
            bytes(self.commandlog_reply_larger_than.0),
        )
    }

    pub(crate) fn large_bytes(&self) -> usize {
        let (request, reply) = self.size_thresholds();
        request.min(reply)
    }
}

impl<'s> Executor<'s> {
    #[cold]
    pub(crate) fn report_sizes(
        &self,
        client: &Handle,
        Invocation { command, argv, .. }: Invocation,
        (request_bytes, reply_bytes): (usize, usize),
    ) {
        let (request_threshold, reply_threshold) = self.settings.size_thresholds();
        for (reason, bytes, threshold) in [
            (Reason::LargeRequest, request_bytes, request_threshold),
            (Reason::LargeReply, reply_bytes, reply_threshold),
        ] {
            if let Some(command) = command.filter(|_| bytes > threshold) {
                self.log_command(reason, bytes as u64, client, command, argv);
            }
        }
    }

    #[cold]
    pub(super) fn log_command(
        &self,
        reason: Reason,
        amount: u64,
        client: &Handle,
        command: &Command,
        argv: Argv,
    ) {
        let settings = &self.settings;
        let max_len = match reason {
            Reason::Slow => settings.slowlog_max_len,
            Reason::LargeRequest => settings.commandlog_large_request_max_len,
            Reason::LargeReply => settings.commandlog_large_reply_max_len,
        };
        let (command, client_name) = (
            abridge(command, argv, settings),
            client.profile.lock().name.clone(),
        );

        let mut records = self.records(reason);
        let record = Record {
            id: records.next_id,
            unix_seconds: self.server.keyspace.clock().now() / 1000,
            amount,
            command,
            address: client.peer.remote.clone(),
            client_name,
        };
        records.next_id += 1;
        records.newest_first.push_front(record);
        records.newest_first.truncate(max_len.get());
    }

    fn records(&self, reason: Reason) -> MutexGuard<'s, Records> {
        self.server.insight.command_logs.0[reason as usize].lock()
    }
}

fn abridge(command: &Command, argv: Argv, settings: &Settings) -> Request {
    let shorten =
        |word: &[u8]| match word.split_at_checked(settings.slowlog_entry_max_string_len.get()) {
            Some((start, rest @ [_, ..])) => {
                [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => word.to_vec(),
        };
    let max_words = settings.slowlog_entry_max_argc.get();
    let shown = if argv.len() > max_words {
        max_words - 1
    } else {
        argv.len()
    };
    let mut words: Request = redacted(command, argv).take(shown).map(shorten).collect();
    if shown < argv.len() {
        words.push(format!("... ({} more arguments)", argv.len() - shown).as_bytes());
    }
    words
}

/// Reads which log is meant, if the command has to say.
fn parse_reason(args: &mut Args) -> Result<Reason> {
    if args.spec().name.starts_with("slowlog") {
        return Ok(Reason::Slow);
    }
    match &*args.parse::<Word>()? {
        b"SLOW" => Ok(Reason::Slow),
        b"LARGE-REQUEST" => Ok(Reason::LargeRequest),
        b"LARGE-REPLY" => Ok(Reason::LargeReply),
        _ => Err(Error::Fixed(
            "ERR type should be one of the following: slow, large-request, large-reply",
        )),
    }
}

/// Returns the latest commands in the log, newest first. A count of -1 returns all.
#[command(server, name = "slowlog|get", arity = -2, admin, loading, stale, syntax = "[count]")]
#[command(
    server,
    name = "commandlog|get",
    arity = 4,
    admin,
    loading,
    stale,
    syntax = "count SLOW|LARGE-REQUEST|LARGE-REPLY"
)]
fn get(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let error = Error::Fixed("ERR count should be greater than or equal to -1");
    let count = if args.is_empty() {
        10
    } else {
        args.int_in(-1..=i64::MAX, error)?
    };
    let reason = parse_reason(args)?;
    args.finish().map_err(|_| args.bad_subcommand_syntax())?;

    let records = call.executor.records(reason);
    let records = records
        .newest_first
        .iter()
        .take(count.try_into().unwrap_or(usize::MAX));
    reply.array(records.len());
    for record in records {
        reply.array(6);
        reply.int(record.id);
        reply.int(record.unix_seconds);
        reply.int(record.amount as i64);
        reply.bulks(record.command.argv().iter());
        reply.bulk(&record.address);
        reply.bulk(&record.client_name);
    }
    Ok(())
}

/// Counts the commands in the log.
#[command(server, name = "slowlog|len", arity = 2, admin, loading, stale)]
#[command(
    server,
    name = "commandlog|len",
    arity = 3,
    admin,
    loading,
    stale,
    syntax = "SLOW|LARGE-REQUEST|LARGE-REPLY"
)]
fn len(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let reason = parse_reason(args)?;
    reply.count(call.executor.records(reason).newest_first.len());
    Ok(())
}

/// Empties the log.
#[command(server, name = "slowlog|reset", arity = 2, admin, loading, stale)]
#[command(
    server,
    name = "commandlog|reset",
    arity = 3,
    admin,
    loading,
    stale,
    syntax = "SLOW|LARGE-REQUEST|LARGE-REPLY"
)]
fn reset(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let reason = parse_reason(args)?;
    call.executor.records(reason).newest_first.clear();
    reply.ok();
    Ok(())
}
