//! `INFO`, rewritten in Prometheus's text format.

use std::collections::BTreeMap;

/// Fields of `INFO` that hold one figure: the field, its metric, and what it means.
/// A metric whose name ends in `_total` is a counter, and any other is a gauge.
#[rustfmt::skip]
const FIGURES: &[(&str, &str, &str)] = &[
    ("uptime_in_seconds", "uptime_seconds", "Time since the server started."),
    ("connected_clients", "connected_clients", "Clients that are connected."),
    ("blocked_clients", "blocked_clients", "Clients that wait in a blocking command."),
    ("maxclients", "max_clients", "The most clients that may connect."),
    ("total_connections_received", "connections_received_total", "Connections accepted."),
    ("rejected_connections", "connections_rejected_total", "Connections turned away."),
    ("total_commands_processed", "commands_processed_total", "Commands run."),
    ("total_net_input_bytes", "net_input_bytes_total", "Bytes received."),
    ("total_net_output_bytes", "net_output_bytes_total", "Bytes sent."),
    ("used_memory", "memory_used_bytes", "Memory allocated."),
    ("used_memory_rss", "memory_resident_bytes", "Memory held from the system."),
    ("maxmemory", "memory_max_bytes", "The memory limit, or 0."),
    ("keyspace_hits", "keyspace_hits_total", "Reads that found their key."),
    ("keyspace_misses", "keyspace_misses_total", "Reads that found no key."),
    ("expired_keys", "expired_keys_total", "Keys that expired."),
    ("expired_subkeys", "expired_members_total", "Fields and members that expired."),
    ("evicted_keys", "evicted_keys_total", "Keys evicted to stay under the memory limit."),
    ("pubsub_channels", "pubsub_channels", "Channels with a subscriber."),
    ("pubsub_patterns", "pubsub_patterns", "Patterns with a subscriber."),
    ("used_cpu_sys", "cpu_system_seconds_total", "CPU time in the kernel."),
    ("used_cpu_user", "cpu_user_seconds_total", "CPU time in the server."),
    ("loading", "loading", "Whether data is being loaded."),
    ("aof_enabled", "log_enabled", "Whether writes are logged."),
    ("aof_last_write_status", "log_write_ok", "Whether the last write to the log succeeded."),
    ("aof_current_size", "log_bytes", "The size of the log with its snapshot."),
    ("aof_unsynced_bytes", "log_unsynced_bytes", "Logged bytes that are not synced yet."),
    ("rdb_last_bgsave_status", "snapshot_ok", "Whether the last snapshot succeeded."),
    ("rdb_last_save_time", "snapshot_timestamp_seconds", "When the last snapshot was saved."),
    ("rdb_changes_since_last_save", "changes_since_snapshot", "Writes since the last snapshot."),
    ("connected_slaves", "connected_replicas", "Replicas that are connected."),
    ("master_repl_offset", "replication_offset_bytes", "The position in the replication stream."),
    ("master_link_status", "primary_link_up", "Whether a replica is connected to its primary."),
];

/// A figure from each line of `INFO` that looks like `<prefix><label's value>:<part>=1,other=2`.
struct Series {
    prefix: &'static str,
    label: &'static str,
    part: &'static str,
    divisor: f64,
    name: &'static str,
    help: &'static str,
}

#[rustfmt::skip]
const SERIES: &[Series] = &[
    Series { prefix: "cmdstat_", label: "command", part: "calls", divisor: 1.0,
        name: "command_calls_total", help: "Calls of each command." },
    Series { prefix: "cmdstat_", label: "command", part: "usec", divisor: 1e6,
        name: "command_seconds_total", help: "Time spent in each command." },
    Series { prefix: "latency_percentiles_usec_", label: "command", part: "p50", divisor: 1e6,
        name: "command_p50_seconds", help: "The median time of each command." },
    Series { prefix: "latency_percentiles_usec_", label: "command", part: "p99", divisor: 1e6,
        name: "command_p99_seconds", help: "The 99th percentile of each command's time." },
    Series { prefix: "errorstat_", label: "code", part: "count", divisor: 1.0,
        name: "errors_total", help: "Error replies, by their first word." },
    Series { prefix: "db", label: "db", part: "keys", divisor: 1.0,
        name: "keys", help: "Keys in each database." },
    Series { prefix: "db", label: "db", part: "expires", divisor: 1.0,
        name: "expiring_keys", help: "Keys with a deadline in each database." },
];

pub(crate) fn from_info(info: &str) -> String {
    let fields: BTreeMap<_, _> = info
        .lines()
        .filter_map(|line| line.split_once(':'))
        .collect();
    let mut page = String::new();
    for (field, name, help) in FIGURES {
        if let Some(value) = fields.get(field).and_then(|text| figure(text)) {
            page += &family(name, help, &format!("minium_{name} {value}\n"));
        }
    }
    for series in SERIES {
        let samples = fields
            .iter()
            .filter_map(|(field, parts)| series.sample(field, parts));
        page += &family(series.name, series.help, &samples.collect::<String>());
    }
    page
}

impl Series {
    fn sample(&self, field: &str, parts: &str) -> Option<String> {
        // Scripts choose their own error codes, so a label may hold anything.
        let subject = field.strip_prefix(self.prefix)?;
        let subject = subject.replace('\\', r"\\").replace('"', "\\\"");
        let mut parts = parts.split(',').filter_map(|part| part.split_once('='));
        let (_, text) = parts.find(|(part, _)| *part == self.part)?;
        let (name, label, value) = (self.name, self.label, figure(text)? / self.divisor);
        Some(format!("minium_{name}{{{label}=\"{subject}\"}} {value}\n"))
    }
}

fn figure(text: &str) -> Option<f64> {
    match text {
        "ok" | "up" => Some(1.0),
        "err" | "down" => Some(0.0),
        number => number.parse().ok(),
    }
}

fn family(name: &str, help: &str, samples: &str) -> String {
    let kind = if name.ends_with("_total") {
        "counter"
    } else {
        "gauge"
    };
    format!("# HELP minium_{name} {help}\n# TYPE minium_{name} {kind}\n{samples}")
}
