//! The latest refusals and failed logins.

use std::collections::{BTreeMap, VecDeque};

use minium_collections::UnixMillis;
use minium_commands::prelude::*;
use parking_lot::Mutex;

use super::User;
use super::selector::Denial;
use crate::client::Handle;
use crate::executor::{Call, Executor};
use crate::info::Report;

/// A repeat within this time, of one of the latest few records, is counted in that record.
const GROUPING_MILLIS: i64 = 60_000;
const GROUPING_RECORDS: usize = 10;
const MAX_OBJECT_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Context {
    TopLevel,
    Multi,
    Script,
}

#[derive(PartialEq, Eq)]
struct Incident {
    reason: &'static str,
    context: Context,
    object: Vec<u8>,
    user: Vec<u8>,
}

struct Record {
    incident: Incident,
    id: i64,
    count: i64,
    client: String,
    created: UnixMillis,
    updated: UnixMillis,
}

#[derive(Default)]
struct Records {
    next_id: i64,
    newest_first: VecDeque<Record>,
    by_reason: BTreeMap<&'static str, u64>,
}

#[derive(Default)]
pub(crate) struct Log(Mutex<Records>);

impl Log {
    pub(crate) fn report(&self, report: &mut Report) {
        let records = self.0.lock();
        for (field, reason) in [
            ("auth", "auth"),
            ("cmd", "command"),
            ("key", "key"),
            ("channel", "channel"),
        ] {
            report.field(
                format_args!("acl_access_denied_{field}"),
                records.by_reason.get(reason).unwrap_or(&0),
            );
        }
    }

    pub(crate) fn reset_counts(&self) {
        self.0.lock().by_reason.clear();
    }
}

impl Executor<'_> {
    pub(super) fn record_denial(
        &self,
        client: &Handle,
        user: &User,
        denial: &Denial,
        context: Context,
    ) {
        let (reason, object) = denial.object();
        let object = object[..object.len().min(MAX_OBJECT_BYTES)].into();
        self.record(
            client,
            Incident {
                reason,
                context,
                object,
                user: user.name.as_bytes().into(),
            },
        );
    }

    pub(super) fn record_failed_login(&self, client: &Handle, user: &[u8], command_name: &[u8]) {
        let user = user[..user.len().min(MAX_OBJECT_BYTES)].into();
        self.record(
            client,
            Incident {
                reason: "auth",
                context: Context::TopLevel,
                object: command_name.into(),
                user,
            },
        );
    }

    fn record(&self, client: &Handle, incident: Incident) {
        let now = self.server.keyspace.clock().now();
        let client = client.describe(now).trim_end().to_owned();
        let mut records = self.server.acl.log.0.lock();
        *records.by_reason.entry(incident.reason).or_default() += 1;

        let mut latest = records.newest_first.iter().take(GROUPING_RECORDS);
        let repeat = latest.position(|record| {
            record.incident == incident && now - record.updated <= GROUPING_MILLIS
        });
        let record = match repeat.and_then(|place| records.newest_first.remove(place)) {
            Some(earlier) => Record {
                count: earlier.count + 1,
                client,
                updated: now,
                ..earlier
            },
            None => {
                records.next_id += 1;
                Record {
                    incident,
                    id: records.next_id - 1,
                    count: 1,
                    client,
                    created: now,
                    updated: now,
                }
            }
        };
        records.newest_first.push_front(record);
        records
            .newest_first
            .truncate(self.settings.acllog_max_len.get());
    }
}

/// Returns the latest refusals and failed logins, or forgets them.
#[command(server, name = "acl|log", arity = -2, admin, noscript, loading, stale, syntax = "[count|RESET]")]
fn log(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if args.len() > 1 {
        return Err(args.bad_subcommand_syntax());
    }
    let now = call.server().keyspace.clock().now();
    let mut records = call.server().acl.log.0.lock();
    if args.keyword("RESET") {
        records.newest_first.clear();
        reply.ok();
        return Ok(());
    }

    let count = args.optional::<i64>()?.unwrap_or(10).max(0) as usize;
    reply.array(count.min(records.newest_first.len()));
    for record in records.newest_first.iter().take(count) {
        reply.map(10);
        reply.field("count").int(record.count);
        reply.field("reason").bulk(record.incident.reason);
        reply.field("context").bulk(match record.incident.context {
            Context::TopLevel => "toplevel",
            Context::Multi => "multi",
            Context::Script => "lua",
        });
        reply.field("object").bulk(&record.incident.object);
        reply.field("username").bulk(&record.incident.user);
        reply
            .field("age-seconds")
            .double((now - record.updated) as f64 / 1000.0);
        reply.field("client-info").bulk(&record.client);
        reply.field("entry-id").int(record.id);
        reply.field("timestamp-created").int(record.created);
        reply.field("timestamp-last-updated").int(record.updated);
    }
    Ok(())
}
