//! The sections of `INFO`.

use std::collections::HashSet;

use nix::sys::resource::{UsageWho, getrusage};

use super::Report;
use crate::client::Kind;
use crate::executor::Call;
use crate::pubsub::Topic;
use crate::stats::ThreadStats;
use crate::{MINIUM_VERSION, REDIS_VERSION};

pub(super) fn server(call: &mut Call, report: &mut Report) {
    let (server, settings) = (call.server(), &call.executor.settings);
    let uptime = server.started.elapsed().as_secs();
    report.field("redis_version", REDIS_VERSION);
    report.field("minium_version", MINIUM_VERSION);
    report.field("redis_mode", "standalone");
    report.field(
        "os",
        format_args!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
    );
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", server.driver_name);
    report.field("worker_threads", settings.threads.get());
    report.field("process_id", std::process::id());
    report.field("run_id", &server.run_id);
    report.field("tcp_port", settings.port.get());
    report.field(
        "server_time_usec",
        server.keyspace.clock().precise().as_micros(),
    );
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / 86_400);
    report.field(
        "process_supervised",
        if settings.supervised.uses_systemd() {
            "systemd"
        } else {
            "no"
        },
    );
    report.field(
        "executable",
        std::env::current_exe().unwrap_or_default().display(),
    );
    report.field(
        "config_file",
        settings.file.clone().unwrap_or_default().display(),
    );
}

pub(super) fn clients(call: &mut Call, report: &mut Report) {
    let server = call.server();
    call.client.publish_status();
    let all: Vec<_> = server
        .clients
        .all()
        .iter()
        .map(|handle| handle.status.lock().clone())
        .collect();
    let of_kind = |kind| all.iter().filter(|status| status.kind == kind).count();
    let largest_input = all
        .iter()
        .map(|status| status.traffic.held_input_bytes)
        .max();
    let largest_output = all
        .iter()
        .map(|status| status.traffic.unread_output_bytes)
        .max();
    report.field("connected_clients", all.len() - of_kind(Kind::Replica));
    report.field("maxclients", call.executor.settings.maxclients.get());
    report.field("client_recent_max_input_buffer", largest_input.unwrap_or(0));
    report.field(
        "client_recent_max_output_buffer",
        largest_output.unwrap_or(0),
    );
    report.field("blocked_clients", server.blocked.count());
    let paused = server.pause().map_or("none", |pause| pause.scope.name());
    report.field("paused_actions", paused);
    report.field("tracking_clients", server.tracking.counts().clients);
    report.field("pubsub_clients", of_kind(Kind::PubSub));
    report.field(
        "watching_clients",
        all.iter().filter(|status| status.watched_keys > 0).count(),
    );
    let (watched, awaited) = server.keyspace.interest_counts();
    report.field("total_watched_keys", watched);
    report.field("total_blocking_keys", awaited);
    let waiters: Vec<_> = all
        .iter()
        .filter_map(|status| status.waiter.as_ref()?.upgrade())
        .collect();
    let needed: HashSet<_> = waiters
        .iter()
        .flat_map(|waiter| waiter.keys_that_must_exist())
        .collect();
    report.field("total_blocking_keys_on_nokey", needed.len());
    let timed = waiters.iter().filter(|waiter| waiter.alarm().is_some());
    report.field("clients_in_timeout_table", timed.count());
}

pub(super) fn stats(call: &mut Call, report: &mut Report) {
    let server = call.server();
    report.field(
        "total_connections_received",
        server.total(|stats| stats.connections.get()),
    );
    report.field("total_commands_processed", server.total(ThreadStats::calls));
    report.field(
        "total_net_input_bytes",
        server.total(|stats| stats.input_bytes.get()),
    );
    report.field(
        "total_net_output_bytes",
        server.total(|stats| stats.output_bytes.get()),
    );
    report.field(
        "total_reads_processed",
        server.total(|stats| stats.reads.get()),
    );
    report.field(
        "total_writes_processed",
        server.total(|stats| stats.writes.get()),
    );
    report.field(
        "eventloop_cycles",
        server.total(|stats| stats.loop_turns.get()),
    );
    let [commands, input, output] = server.rates.per_second();
    report.field("instantaneous_ops_per_sec", commands as u64);
    report.field(
        "instantaneous_input_kbps",
        format_args!("{:.2}", input / 1024.0),
    );
    report.field(
        "instantaneous_output_kbps",
        format_args!("{:.2}", output / 1024.0),
    );
    report.field(
        "rejected_connections",
        server.total(|stats| stats.rejected_connections.get()),
    );
    report.field(
        "client_query_buffer_limit_disconnections",
        server.total(|stats| stats.input_limit_drops.get()),
    );
    report.field(
        "client_output_buffer_limit_disconnections",
        server.total(|stats| stats.output_limit_drops.get()),
    );
    crate::replication::report_stats(server, report);
    server.acl.log.report(report);
    let tracked = server.tracking.counts();
    report.field("tracking_total_keys", tracked.keys);
    report.field("tracking_total_items", tracked.items);
    report.field("tracking_total_prefixes", tracked.prefixes);
    report.field(
        "expired_keys",
        server.keyspace.total(|stats| &stats.expired_keys),
    );
    report.field(
        "expired_subkeys",
        server.keyspace.total(|stats| &stats.expired_members),
    );
    crate::memory::report_stats(server, report);
    report.field(
        "evicted_scripts",
        server.total(|stats| stats.evicted_scripts.get()),
    );
    report.field("keyspace_hits", server.keyspace.total(|stats| &stats.hits));
    report.field(
        "keyspace_misses",
        server.keyspace.total(|stats| &stats.misses),
    );
    // Snapshots never fork.
    report.field("total_forks", 0);
    report.field("latest_fork_usec", 0);
    report.field("migrate_cached_sockets", server.migration_links.len());
    report.field("pubsub_channels", server.pubsub.name_count(Topic::Channel));
    report.field("pubsub_patterns", server.pubsub.name_count(Topic::Pattern));
    report.field(
        "pubsubshard_channels",
        server.pubsub.name_count(Topic::ShardChannel),
    );
    report.field(
        "total_error_replies",
        server.total(|stats| stats.error_replies.get()),
    );
}

pub(super) fn cpu(_: &mut Call, report: &mut Report) {
    let [Ok(own), Ok(children)] = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].map(getrusage)
    else {
        return;
    };
    for (name, time) in [
        ("used_cpu_sys", own.system_time()),
        ("used_cpu_user", own.user_time()),
        ("used_cpu_sys_children", children.system_time()),
        ("used_cpu_user_children", children.user_time()),
    ] {
        report.field(
            name,
            format_args!("{}.{:06}", time.tv_sec(), time.tv_usec()),
        );
    }
}

pub(super) fn cluster(_: &mut Call, report: &mut Report) {
    report.flag("cluster_enabled", false);
}

pub(super) fn keyspace(call: &mut Call, report: &mut Report) {
    let txn = &mut call.executor.txn;
    for db in 0..txn.used_databases() {
        let census = txn.census(db);
        if census.keys > 0 {
            let (keys, expires, ttl) =
                (census.keys, census.expiring_keys, census.average_ttl_millis);
            let subexpiry = census.keys_with_expiring_members;
            report.field(
                format_args!("db{db}"),
                format_args!("keys={keys},expires={expires},avg_ttl={ttl},subexpiry={subexpiry}"),
            );
        }
    }
}
