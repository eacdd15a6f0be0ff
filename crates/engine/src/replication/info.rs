//! `ROLE`, and replication's part of `INFO`.

use minium_commands::prelude::*;
use minium_text::NumberText;

use super::primary::Stage;
use super::replica::Phase;
use super::{PrimaryAddress, failover};
use crate::Server;
use crate::executor::Call;
use crate::info::Report;

/// Tells whether the server is a primary or a replica, and how far replication has come.
#[command(server, arity = 1, noscript, loading, stale, fast, acl = [admin, dangerous])]
fn role(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let (replication, offset) = (&call.server().replication, call.executor.mode.tail() as i64);
    if let Some(primary) = &call.executor.settings.replicaof {
        let phase = replication.upstream.state().phase;
        reply.array(5);
        reply.bulk("slave");
        reply.bulk(&*primary.host);
        reply.int(primary.port.into());
        reply.bulk(phase.name());
        reply.int(if phase == Phase::Connected {
            offset
        } else {
            -1
        });
        return Ok(());
    }

    let mut replicas = replication.replicas.all();
    replicas.retain(|replica| replica.progress().is_loaded_or_loading());
    reply.array(3);
    reply.bulk("master");
    reply.int(offset);
    reply.array(replicas.len());
    for replica in replicas {
        reply.bulks([
            replica.address.host.as_bytes(),
            &NumberText::int(replica.address.port),
            &NumberText::int(replica.progress().acknowledged),
        ]);
    }
    Ok(())
}

pub(crate) fn report(call: &mut Call, report: &mut Report) {
    let (server, settings) = (call.server(), &call.executor.settings);
    let mode = &call.executor.mode;
    match &settings.replicaof {
        Some(primary) => report_link(call, primary, report),
        None => report.field("role", "master"),
    }
    report_replicas(call, report);
    report.field("master_failover_state", failover::state_name(server));

    let history = server.persistence.history();
    let (previous, first_foreign) = match history.ancestors.first() {
        Some((id, end)) => (id.clone(), *end as i64 + 1),
        None => ("0".repeat(history.id.len()), -1),
    };
    let tail = mode.tail();
    report.field("master_replid", history.id);
    report.field("master_replid2", previous);
    report.field("master_repl_offset", tail);
    report.field("second_repl_offset", first_foreign);

    let start = mode.backlog.as_ref().map(|_| mode.stream_start());
    report.flag("repl_backlog_active", start.is_some());
    report.field("repl_backlog_size", settings.repl_backlog_size.get());
    report.field(
        "repl_backlog_first_byte_offset",
        start.map_or(0, |start| start + 1),
    );
    report.field(
        "repl_backlog_histlen",
        start.map_or(0, |start| tail.saturating_sub(start)),
    );
}

fn report_link(call: &Call, primary: &PrimaryAddress, report: &mut Report) {
    let (server, settings) = (call.server(), &call.executor.settings);
    let link = server.replication.upstream.state();
    let seconds_since = |time| (server.keyspace.clock().now() - time) / 1000;
    let (is_up, offset) = (link.phase == Phase::Connected, call.executor.mode.tail());
    report.field("role", "slave");
    report.field("master_host", &*primary.host);
    report.field("master_port", primary.port);
    report.field("master_link_status", if is_up { "up" } else { "down" });
    report.field(
        "master_last_io_seconds_ago",
        if is_up {
            seconds_since(link.heard_at)
        } else {
            -1
        },
    );
    report.flag("master_sync_in_progress", link.phase == Phase::Sync);
    report.field("slave_read_repl_offset", offset);
    report.field("slave_repl_offset", offset);
    if link.phase == Phase::Sync {
        report.field("master_sync_read_bytes", link.received_bytes);
        report.field(
            "master_sync_last_io_seconds_ago",
            seconds_since(link.heard_at),
        );
    }
    if !is_up {
        report.field(
            "master_link_down_since_seconds",
            link.down_since.map_or(-1, seconds_since),
        );
        report.flag("master_link_halted", link.phase == Phase::Halted);
    }
    if let Some(error) = &link.error {
        report.field("master_link_error", error);
    }
    // Sentinel must not promote a replica that could not keep up with its primary's data.
    let priority = match link.phase {
        Phase::Halted => 0,
        _ => settings.replica_priority.get(),
    };
    report.field("slave_priority", priority);
    report.flag("slave_read_only", true);
    report.flag("replica_announced", settings.replica_announced);
}

fn report_replicas(call: &Call, report: &mut Report) {
    let (server, settings) = (call.server(), &call.executor.settings);
    let (replicas, now) = (&server.replication.replicas, server.keyspace.clock().now());
    let all = replicas.all();
    report.field("connected_slaves", all.len());
    if settings.min_replicas_to_write.get() > 0 && settings.min_replicas_max_lag.get() > 0 {
        report.field("min_slaves_good_slaves", replicas.good_count());
    }
    for (index, replica) in all.iter().enumerate() {
        let (PrimaryAddress { host, port }, progress) = (&replica.address, replica.progress());
        let state = match progress.stage {
            Stage::Waiting => "wait_bgsave",
            Stage::Copying => "send_bulk",
            _ => "online",
        };
        report.field(
            format_args!("slave{index}"),
            format_args!(
                "ip={},port={port},state={state},offset={},lag={}",
                &**host,
                progress.acknowledged,
                (now - progress.heard_at).max(0) / 1000
            ),
        );
    }
}

pub(crate) fn report_stats(server: &Server, report: &mut Report) {
    report.field("sync_full", server.total(|stats| stats.full_syncs.get()));
    report.field(
        "sync_partial_ok",
        server.total(|stats| stats.partial_syncs.get()),
    );
    report.field(
        "sync_partial_err",
        server.total(|stats| stats.refused_partial_syncs.get()),
    );
}
