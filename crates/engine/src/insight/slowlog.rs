//! The latest commands that took long.

use std::collections::VecDeque;

use minium_commands::prelude::*;
use minium_resp::{Argv, Request};
use parking_lot::Mutex;

use super::redact::redacted;
use crate::executor::Call;
use crate::table::Command;

const MAX_ARGUMENTS: usize = 32;
const MAX_ARGUMENT_BYTES: usize = 128;

struct Record {
    id: i64,
    unix_seconds: i64,
    micros: u64,
    command: Request,
    address: String,
    client_name: String,
}

#[derive(Default)]
struct Records {
    next_id: i64,
    newest_first: VecDeque<Record>,
}

#[derive(Default)]
pub(super) struct SlowLog(Mutex<Records>);

impl SlowLog {
    #[cold]
    pub(super) fn add(&self, call: &Call, command: &Command, argv: Argv, micros: u64) {
        let shown = if argv.len() > MAX_ARGUMENTS {
            MAX_ARGUMENTS - 1
        } else {
            argv.len()
        };
        let mut words: Request = redacted(command, argv).take(shown).map(abridge).collect();
        if shown < argv.len() {
            words.push(format!("... ({} more arguments)", argv.len() - shown).as_bytes());
        }

        let handle = &call.client.handle;
        let client_name = handle.profile.lock().name.clone();
        let mut records = self.0.lock();
        let record = Record {
            id: records.next_id,
            unix_seconds: call.server().keyspace.clock().now() / 1000,
            micros,
            command: words,
            address: handle.peer.remote.clone(),
            client_name,
        };
        records.next_id += 1;
        records.newest_first.push_front(record);
        records
            .newest_first
            .truncate(call.executor.settings.slowlog_max_len.get());
    }
}

fn abridge(word: &[u8]) -> Vec<u8> {
    match word.split_at_checked(MAX_ARGUMENT_BYTES) {
        Some((start, rest @ [_, ..])) => {
            [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
        }
        _ => word.to_vec(),
    }
}

/// Returns the latest slow commands, newest first. A count of -1 returns all.
#[command(server, name = "slowlog|get", arity = -2, admin, loading, stale, syntax = "[count]")]
fn get(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let error = Error::Fixed("ERR count should be greater than or equal to -1");
    let count = if args.is_empty() {
        10
    } else {
        args.int_in(-1..=i64::MAX, error)?
    };
    args.finish().map_err(|_| args.bad_subcommand_syntax())?;

    let records = call.server().insight.slowlog.0.lock();
    let records = records
        .newest_first
        .iter()
        .take(count.try_into().unwrap_or(usize::MAX));
    reply.array(records.len());
    for record in records {
        reply.array(6);
        reply.int(record.id);
        reply.int(record.unix_seconds);
        reply.int(record.micros as i64);
        reply.bulks(record.command.argv().iter());
        reply.bulk(&record.address);
        reply.bulk(&record.client_name);
    }
    Ok(())
}

/// Counts the commands in the slow log.
#[command(server, name = "slowlog|len", arity = 2, admin, loading, stale)]
fn len(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.count(call.server().insight.slowlog.0.lock().newest_first.len());
    Ok(())
}

/// Empties the slow log.
#[command(server, name = "slowlog|reset", arity = 2, admin, loading, stale)]
fn reset(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    call.server().insight.slowlog.0.lock().newest_first.clear();
    reply.ok();
    Ok(())
}
