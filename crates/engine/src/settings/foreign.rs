//! Settings of Redis and Valkey that Minium has no use for, or does not support.

use super::Setting;

const fn tuning(name: &'static str, default: &'static str) -> Setting {
    Setting {
        field: name,
        summary: &["Tunes a peer's internals."],
        default,
        aliases: &[],
        only_at_startup: false,
        has_effect: false,
        is_secret: false,
        get: |setting, settings| {
            settings
                .foreign
                .get(setting.field)
                .map_or(setting.default, String::as_str)
                .into()
        },
        set: |setting, settings, text| {
            settings.foreign.insert(setting.field, text.into());
            Ok(())
        },
        text_of: |words| Ok(words.join(" ")),
        apply: None,
    }
}

/// A setting that bears on safety or data, of which Minium has only one behaviour.
const fn only(name: &'static str, value: &'static str, advice: &'static [&'static str]) -> Setting {
    Setting {
        summary: advice,
        has_effect: true,
        set: |setting, _, text| match text.eq_ignore_ascii_case(setting.default) {
            true => Ok(()),
            false => Err(format!("not supported. {}", setting.description())),
        },
        ..tuning(name, value)
    }
}

const NO_MODULES: &[&str] = &["Minium has no modules."];
const NO_ENCRYPTED_KEYS: &[&str] = &["Decrypt the key, and protect the file by its permissions."];
const FIXED_CIPHERS: &[&str] = &["Only the modern cipher suites of rustls are offered."];
const SAFE_SHUTDOWN: &[&str] = &["A signal acts as a plain `SHUTDOWN`."];

pub(super) static UNSUPPORTED: &[Setting] = &[
    only(
        "cluster-enabled",
        "no",
        &["Minium runs as one primary with replicas."],
    ),
    only("enable-debug-command", "no", &["Minium has no `DEBUG`."]),
    only("enable-module-command", "no", NO_MODULES),
    only(
        "enable-protected-configs",
        "no",
        &["Paths are set at start-up only."],
    ),
    only(
        "import-mode",
        "no",
        &["Import a dump, or replicate from the old server."],
    ),
    only("loadmodule", "", NO_MODULES),
    only("gopher-enabled", "no", &["Minium speaks only RESP."]),
    only("rdma-port", "0", &["Use TCP or a Unix socket."]),
    only(
        "rename-command",
        "",
        &["Deny the command in the users' ACL rules instead."],
    ),
    only(
        "replica-ignore-disk-write-errors",
        "no",
        &["A replica applies only what it can log."],
    ),
    only(
        "replica-read-only",
        "yes",
        &["A replica holds exactly its primary's data."],
    )
    .aliases(&["slave-read-only"]),
    only("shutdown-on-sigint", "default", SAFE_SHUTDOWN),
    only("shutdown-on-sigterm", "default", SAFE_SHUTDOWN),
    only(
        "socket-mark-id",
        "0",
        &["Mark the packets in the firewall, by port or by user."],
    ),
    only(
        "bind-source-addr",
        "",
        &["Choose the source address with a route."],
    ),
    only(
        "syslog-enabled",
        "no",
        &["Use `logfile`, or let the service manager take the output."],
    ),
    only(
        "tls-auth-clients-user",
        "off",
        &["Clients log in with `AUTH`."],
    ),
    only(
        "tls-auto-reload-interval",
        "0",
        &["`CONFIG SET tls-cert-file` reloads the files."],
    ),
    only("tls-ciphers", "", FIXED_CIPHERS),
    only("tls-ciphersuites", "", FIXED_CIPHERS),
    only("tls-client-key-file-pass", "", NO_ENCRYPTED_KEYS).secret(),
    only("tls-key-file-pass", "", NO_ENCRYPTED_KEYS).secret(),
    only(
        "unixsocketgroup",
        "",
        &["Set the group on the socket's folder, with setgid."],
    ),
];

pub(super) static TUNING: &[Setting] = &[
    tuning("active-defrag-cycle-max", "25"),
    tuning("active-defrag-cycle-min", "1"),
    tuning("active-defrag-cycle-us", "500"),
    tuning("active-defrag-ignore-bytes", "104857600"),
    tuning("active-defrag-max-scan-fields", "1000"),
    tuning("active-defrag-threshold-lower", "10"),
    tuning("active-defrag-threshold-upper", "100"),
    tuning("active-expire-effort", "1"),
    tuning("activerehashing", "yes"),
    tuning("always-show-logo", "no"),
    tuning("aof-load-corrupt-tail-max-size", "0"),
    tuning("aof-load-truncated", "yes"),
    tuning("aof-rewrite-cpulist", "").aliases(&["aof_rewrite_cpulist"]),
    tuning("aof-rewrite-incremental-fsync", "yes"),
    tuning("aof-timestamp-enabled", "no"),
    tuning("aof-use-rdb-preamble", "yes"),
    tuning("array-slice-size", "4096"),
    tuning("array-sparse-kmax", "10"),
    tuning("array-sparse-kmin", "5"),
    tuning("availability-zone", ""),
    tuning("bgsave-cpulist", "").aliases(&["bgsave_cpulist"]),
    tuning("bio-cpulist", "").aliases(&["bio_cpulist"]),
    tuning("cluster-allow-pubsubshard-when-down", "yes"),
    tuning("cluster-allow-reads-when-down", "no"),
    tuning("cluster-allow-replica-migration", "yes"),
    tuning("cluster-announce-bus-port", "0"),
    tuning("cluster-announce-client-ipv4", ""),
    tuning("cluster-announce-client-ipv6", ""),
    tuning("cluster-announce-client-port", "0"),
    tuning("cluster-announce-client-tls-port", "0"),
    tuning("cluster-announce-hostname", ""),
    tuning("cluster-announce-human-nodename", ""),
    tuning("cluster-announce-ip", ""),
    tuning("cluster-announce-port", "0"),
    tuning("cluster-announce-tls-port", "0"),
    tuning("cluster-blacklist-ttl", "60"),
    tuning("cluster-compatibility-sample-ratio", "0"),
    tuning("cluster-config-file", "nodes.conf"),
    tuning("cluster-config-save-behavior", "sync"),
    tuning("cluster-databases", "1"),
    tuning("cluster-link-sendbuf-limit", "0"),
    tuning("cluster-manual-failover-timeout", "5000"),
    tuning("cluster-migration-barrier", "1"),
    tuning("cluster-node-timeout", "15000"),
    tuning("cluster-port", "0"),
    tuning("cluster-preferred-endpoint-type", "ip"),
    tuning("cluster-replica-no-failover", "no"),
    tuning("cluster-replica-validity-factor", "10"),
    tuning("cluster-require-full-coverage", "yes"),
    tuning("cluster-slave-no-failover", "no"),
    tuning("cluster-slave-validity-factor", "10"),
    tuning("cluster-slot-migration-handoff-max-lag-bytes", "1048576"),
    tuning("cluster-slot-migration-log-max-len", "1000"),
    tuning("cluster-slot-migration-write-pause-timeout", "10000"),
    tuning("cluster-slot-stats-enabled", "no"),
    tuning("crash-log-enabled", "yes"),
    tuning("crash-memcheck-enabled", "yes"),
    tuning("disable-thp", "yes"),
    tuning("dual-channel-replication-enabled", "no"),
    tuning("dynamic-hz", "yes"),
    tuning("events-per-io-thread", "2"),
    tuning("extended-redis-compatibility", "no"),
    tuning("hash-seed", ""),
    tuning("hide-user-data-from-log", "no"),
    tuning("hz", "10"),
    tuning("ignore-warnings", ""),
    tuning("io-threads", "1"),
    tuning("io-threads-do-reads", "no"),
    tuning("jemalloc-bg-thread", "yes"),
    tuning("key-memory-histograms", "no"),
    tuning("lazyfree-lazy-eviction", "no"),
    tuning("lazyfree-lazy-expire", "no"),
    tuning("lazyfree-lazy-server-del", "no"),
    tuning("lazyfree-lazy-user-del", "no"),
    tuning("lazyfree-lazy-user-flush", "no"),
    tuning("list-max-ziplist-entries", "512"),
    tuning("list-max-ziplist-value", "64"),
    tuning("locale-collate", ""),
    tuning("log-format", "legacy"),
    tuning("log-timestamp-format", "legacy"),
    tuning("lookahead", "16"),
    tuning("lua-replicate-commands", "yes"),
    tuning("max-new-connections-per-cycle", "10"),
    tuning("max-new-tls-connections-per-cycle", "1"),
    tuning("maxmemory-eviction-tenacity", "10"),
    tuning("mptcp", "no"),
    tuning("no-appendfsync-on-rewrite", "no"),
    tuning("oom-score-adj", "no"),
    tuning("oom-score-adj-values", "0 200 800"),
    tuning("prefetch-batch-max-size", "16"),
    tuning("proc-title-template", "{title} {listen-addr} {server-mode}"),
    tuning("propagation-error-behavior", "ignore"),
    tuning("rdb-del-sync-files", "no"),
    tuning("rdb-save-incremental-fsync", "yes"),
    tuning("rdb-version-check", "strict"),
    tuning("rdbchecksum", "yes"),
    tuning("rdbcompression", "yes"),
    tuning("rdma-bind", ""),
    tuning("rdma-completion-vector", "-1"),
    tuning("rdma-rx-size", "1048576"),
    tuning("repl-backlog-ttl", "3600"),
    tuning("repl-disable-tcp-nodelay", "no"),
    tuning("repl-diskless-load", "disabled"),
    tuning("repl-diskless-sync", "yes"),
    tuning("repl-diskless-sync-delay", "5"),
    tuning("repl-diskless-sync-max-replicas", "0"),
    tuning("repl-mptcp", "no"),
    tuning("replica-full-sync-buffer-limit", "0"),
    tuning("replica-lazy-flush", "no").aliases(&["slave-lazy-flush"]),
    tuning("sanitize-dump-payload", "no"),
    tuning("server-cpulist", "").aliases(&["server_cpulist"]),
    tuning("set-proc-title", "yes"),
    tuning("slot-migration-max-failover-repl-bytes", "0"),
    tuning("syslog-facility", "local0"),
    tuning("syslog-ident", "redis"),
    tuning("tls-cluster", "no"),
    tuning("tls-dh-params-file", ""),
    tuning("tls-prefer-server-ciphers", "no"),
    tuning("tls-session-cache-size", "20480"),
    tuning("tls-session-cache-timeout", "300"),
    tuning("tls-session-caching", "yes"),
    tuning("vset-force-single-threaded-execution", "no"),
];
