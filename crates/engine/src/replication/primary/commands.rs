//! The commands with which a replica introduces itself, asks for data and reports progress.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use minium_commands::prelude::*;
use minium_log::Offset;
use minium_text::parse_int;
use parking_lot::Mutex;

use super::{Contents, Feed, Progress, Replica, Software, Stage};
use crate::client::Kind;
use crate::executor::{Call, Executor};
use crate::replication::role::cannot_promote;
use crate::replication::{Host, PrimaryAddress, answer_waits, failover};
use crate::settings::SettingValue;

/// The first Valkey that has hash field deadlines, and its own version of RDB.
const FIRST_KNOWN_VALKEY: i64 = 9;

/// What a client has said with `REPLCONF` before it asks for data.
#[derive(Default)]
pub(crate) struct Introduction {
    host: Host,
    port: u16,
    software: Option<Software>,
    takes_end_mark: bool,
    takes_new_id: bool,
    snapshot_only: bool,
    contents: Contents,
}

/// Sets options of a replica's link, and carries its acknowledgements.
#[command(server, arity = -1, admin, noscript, loading, stale, allow_busy,
    syntax = "[option value ...]")]
fn replconf(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if !args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    while let Some(option) = args.option() {
        if &*option == b"ACK" {
            return acknowledge(call, args);
        }
        let value: &[u8] = args.parse()?;
        let introduction = call.client.introduction.get_or_insert_default();
        match &*option {
            b"LISTENING-PORT" => {
                let port = parse_int(value).and_then(|port| port.try_into().ok());
                introduction.port = port.ok_or(Error::NOT_INTEGER)?;
            }
            b"IP-ADDRESS" => {
                introduction.host =
                    Host::parse(&String::from_utf8_lossy(value)).map_err(|reason| {
                        Error::message(format_args!("REPLCONF ip-address: {reason}"))
                    })?;
            }
            b"CAPA" => match &*value.to_ascii_lowercase() {
                b"eof" => introduction.takes_end_mark = true,
                b"psync2" => introduction.takes_new_id = true,
                b"minium" => introduction.software = Some(Software::Minium),
                // Redis states no version, but only Redis 8 offers this.
                b"rdb-channel-repl" => introduction.software = Some(Software::Redis),
                _ => {}
            },
            b"VERSION" => {
                let major = value.split(|&byte| byte == b'.').next().and_then(parse_int);
                if major.is_some_and(|major| major >= FIRST_KNOWN_VALKEY) {
                    introduction.software.get_or_insert(Software::Valkey);
                }
            }
            b"RDB-ONLY" => introduction.snapshot_only = value == b"1",
            b"RDB-FILTER-ONLY" => introduction.contents = parse_filter(value)?,
            // Hints about a snapshot that is neither compressed nor left without a checksum.
            b"RDB-NO-COMPRESS" | b"RDB-NO-CHECKSUM" => {}
            _ => {
                return Err(Error::concat(&[
                    b"ERR Unrecognized REPLCONF option: ",
                    option.original,
                ]));
            }
        }
    }
    reply.ok();
    Ok(())
}

fn parse_filter(name: &[u8]) -> Result<Contents> {
    match name.eq_ignore_ascii_case(b"functions") {
        true => Ok(Contents::Functions),
        false => Err(Error::concat(&[
            b"ERR Unsupported rdb-filter-only option: ",
            name,
        ])),
    }
}

/// A replica gets no reply, to this or to anything else.
fn acknowledge(call: &mut Call, args: &mut Args) -> Result {
    let offset = |number: i64| Offset::try_from(number).ok();
    let acknowledged = offset(args.parse()?).unwrap_or_default();
    let synced = match args.keyword("FACK") {
        true => offset(args.parse()?),
        false => None,
    };
    let server = call.server();
    let Some(feed) = &call.client.feed else {
        return match call.nested {
            true => Err(Error::Fixed("ERR REPLCONF ACK is only for replicas")),
            false => Ok(()),
        };
    };

    let mut progress = feed.replica.progress.lock();
    progress.acknowledged = progress.acknowledged.max(acknowledged);
    progress.synced = synced;
    progress.heard_at = server.keyspace.clock().now();
    let has_loaded = progress.stage == Stage::Loading;
    if has_loaded {
        progress.stage = Stage::Online;
        tracing::info!("The replica {} has loaded its data", feed.replica.address);
    }
    drop(progress);
    if has_loaded || call.executor.settings.min_replicas_to_write.get() > 0 {
        server.replication.replicas.take_stock(server);
    }
    answer_waits(server);
    Ok(())
}

/// Turns the connection into a feed of a snapshot and then of all writes, for tools.
#[command(server, arity = 1, admin, noscript, no_multi, token)]
fn sync(call: &mut Call, _: &mut Args, _: &mut Reply) -> Result {
    check_may_feed(call)?;
    let introduction = call.client.introduction.take().unwrap_or_default();
    attach(call, *introduction, Software::Tool, None);
    Ok(())
}

/// Turns the connection into a replica's link. It resumes at `offset` if it can.
#[command(server, arity = -3, admin, noscript, no_multi, stale, token,
    syntax = "replicationid offset [FAILOVER]")]
fn psync(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let (id, next_byte) = args.parse::<(&[u8], i64)>()?;
    let server = call.server();
    if args.keyword("FAILOVER") {
        take_over(call.executor, id)?;
    }
    check_may_feed(call)?;
    let introduction = call.client.introduction.take().unwrap_or_default();
    let software = introduction.software.unwrap_or(Software::OlderPeer);

    call.executor.ensure_backlog();
    let history = server.persistence.history();
    // The protocol counts bytes from 1.
    let offset = Offset::try_from(next_byte)
        .ok()
        .and_then(|it| it.checked_sub(1));
    let offset = offset.filter(|&offset| {
        history.includes(id, offset) && can_resume(call.executor, software, offset)
    });
    if offset.is_some() {
        call.executor.stats.partial_syncs.add(1);
        match introduction.takes_new_id {
            true => reply.status(format!("CONTINUE {}", history.id)),
            false => reply.status("CONTINUE"),
        }
    } else if id != b"?" {
        call.executor.stats.refused_partial_syncs.add(1);
    }
    attach(call, *introduction, software, offset);
    Ok(())
}

fn take_over(executor: &mut Executor, id: &[u8]) -> Result {
    if !executor.mode.is_replica() {
        return Err(Error::Fixed(
            "ERR PSYNC FAILOVER can't be sent to a master.",
        ));
    }
    if executor.server.persistence.history().id.as_bytes() != id {
        return Err(Error::Fixed(
            "ERR PSYNC FAILOVER replid must match my replid.",
        ));
    }
    executor.become_primary().map_err(cannot_promote)?;
    failover::end(executor.server);
    Ok(())
}

fn check_may_feed(call: &Call) -> Result {
    let replication = &call.server().replication;
    if call.client.kind() != Kind::Normal || call.client.monitoring {
        return Err(Error::Fixed(
            "ERR SYNC and PSYNC are invalid on this connection",
        ));
    }
    if replication.failover.lock().is_some() {
        return Err(Error::Fixed("NOMASTERLINK Can't SYNC while failing over"));
    }
    if call.executor.mode.is_replica() && !replication.upstream.is_up() {
        return Err(Error::Fixed(
            "NOMASTERLINK Can't SYNC while not connected with my master",
        ));
    }
    Ok(())
}

fn can_resume(executor: &Executor, software: Software, offset: Offset) -> bool {
    let (mode, replicas) = (&executor.mode, &executor.server.replication.replicas);
    let unreadable = replicas.unreadable_before.get(software as usize);
    let spool_start = (mode.tail()).saturating_sub(executor.settings.repl_spool_size.get() as u64);
    (mode.stream_start()..=mode.tail()).contains(&offset)
        && (mode.log.is_none() || offset >= spool_start)
        && unreadable.is_none_or(|before| offset >= before.load(Relaxed))
}

/// Without an offset to resume at, the steward is asked for a snapshot.
fn attach(
    call: &mut Call,
    introduction: Introduction,
    software: Software,
    resume_at: Option<Offset>,
) {
    let (server, handle) = (call.server(), Arc::clone(&call.client.handle));
    let host = match (&*introduction.host, handle.peer.remote.rsplit_once(':')) {
        ("", Some((ip, _))) => Host::parse(ip.trim_matches(['[', ']'])).unwrap_or_default(),
        _ => introduction.host,
    };
    // The stream would make no sense after a part of the data.
    let snapshot_only = introduction.snapshot_only || introduction.contents != Contents::All;
    let replica = Arc::new(Replica {
        handle,
        software: if snapshot_only {
            Software::Tool
        } else {
            software
        },
        address: PrimaryAddress {
            host,
            port: introduction.port,
        },
        awaits_greeting: software != Software::Tool,
        wants_stream: !snapshot_only,
        contents: introduction.contents,
        takes_end_mark: introduction.takes_end_mark,
        progress: Mutex::new(Progress {
            stage: resume_at.map_or(Stage::Waiting, |_| Stage::Online),
            position: resume_at.unwrap_or_default(),
            acknowledged: resume_at.unwrap_or_default(),
            synced: None,
            heard_at: server.keyspace.clock().now(),
            over_soft_limit_since: None,
        }),
        answer: Mutex::default(),
    });
    server.replication.replicas.add(server, &replica);
    match resume_at {
        Some(offset) => tracing::info!("The replica {} resumes at {offset}", replica.address),
        None => {
            call.executor.stats.full_syncs.add(1);
            server.persistence.request_full_sync();
        }
    }
    call.client.feed = Some(Box::new(Feed::new(replica)));
}
