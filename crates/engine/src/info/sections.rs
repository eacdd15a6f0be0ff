//! The sections of `INFO`.

use super::Report;
use crate::executor::Call;
use crate::pubsub::Topic;
use crate::table::TABLE;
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
}

pub(super) fn clients(call: &mut Call, report: &mut Report) {
    report.field("connected_clients", call.server().clients.count());
    report.field("blocked_clients", call.server().blocked.count());
}

pub(super) fn memory(call: &mut Call, report: &mut Report) {
    let usage = minium_allocator::usage();
    let (pending, freed) = call.server().keyspace.reclaimed();
    report.field("used_memory", usage.allocated);
    report.field("allocator_active", usage.active);
    report.field("allocator_resident", usage.resident);
    crate::scripting::report_memory(call, report);
    report.field("maxmemory", 0);
    report.field("maxmemory_policy", "noeviction");
    report.field("lazyfree_pending_objects", pending);
    report.field("lazyfreed_objects", freed);
}

pub(super) fn persistence(call: &mut Call, report: &mut Report) {
    report.flag("loading", false);
    report.field(
        "rdb_changes_since_last_save",
        call.server().keyspace.total(|stats| &stats.changes),
    );
}

pub(super) fn stats(call: &mut Call, report: &mut Report) {
    let server = call.server();
    report.field(
        "total_connections_received",
        server.total(|stats| stats.connections.get()),
    );
    report.field(
        "total_commands_processed",
        server.total(|stats| {
            stats
                .commands
                .iter()
                .map(|command| command.calls.get())
                .sum()
        }),
    );
    report.field(
        "total_net_input_bytes",
        server.total(|stats| stats.input_bytes.get()),
    );
    report.field(
        "total_net_output_bytes",
        server.total(|stats| stats.output_bytes.get()),
    );
    report.field(
        "expired_keys",
        server.keyspace.total(|stats| &stats.expired_keys),
    );
    report.field(
        "expired_subkeys",
        server.keyspace.total(|stats| &stats.expired_members),
    );
    report.field(
        "evicted_scripts",
        server.total(|stats| stats.evicted_scripts.get()),
    );
    report.field("keyspace_hits", server.keyspace.total(|stats| &stats.hits));
    report.field(
        "keyspace_misses",
        server.keyspace.total(|stats| &stats.misses),
    );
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

pub(super) fn replication(_: &mut Call, report: &mut Report) {
    report.field("role", "master");
    report.field("connected_slaves", 0);
}

pub(super) fn commandstats(call: &mut Call, report: &mut Report) {
    let server = call.server();
    for command in TABLE.all() {
        let calls = server.total(|stats| stats.commands[command.id].calls.get());
        let rejected = server.total(|stats| stats.commands[command.id].rejected.get());
        let failed = server.total(|stats| stats.commands[command.id].failed.get());
        if calls + rejected + failed > 0 {
            report.field(
                format_args!("cmdstat_{}", command.spec.name),
                format_args!("calls={calls},rejected_calls={rejected},failed_calls={failed}"),
            );
        }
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
            report.field(
                format_args!("db{db}"),
                format_args!("keys={keys},expires={expires},avg_ttl={ttl}"),
            );
        }
    }
}
