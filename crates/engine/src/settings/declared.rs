//! Every setting, with its default.

use std::path::PathBuf;

use minium_collections::stream::Retention;
use minium_log::Fsync;
use minium_net::{ClientAuth, DriverKind, TlsProtocols};

use super::process::{apply_log_level, check_file_limit};
use super::*;
use crate::acl::{DefaultChannels, UserRules, set_default_password};
use crate::client::OutputLimits;
use crate::listeners::{FileMode, reload_tls};
use crate::memory::{ClientMemory, EvictionPolicy, ReplicasNeverEvict};
use crate::persistence::{FileName, SaveRules, apply_fsync};
use crate::pubsub::KeyspaceEvents;
use crate::replication::{Host, PrimaryAddress, check_tls};
use crate::tracking::limit_tracked_keys;

const MB: i64 = 1 << 20;
/// A request's arguments are addressed with 32 bits.
const MAX_REQUEST_BYTES: i64 = u32::MAX as i64;

settings! {
    // Listening

    /// The TCP port. 0 turns TCP off.
    port: Integer<0, 65_535> = "6379", at_startup();
    /// The addresses to listen on. One that starts with `-` may be missing.
    bind: Addresses = "127.0.0.1 -::1", at_startup();
    /// How many connections may wait to be accepted.
    tcp_backlog: Integer<0, { i32::MAX as i64 }> = "511", at_startup();
    /// After how many silent seconds a client is probed, to notice a dead one. 0 never probes.
    tcp_keepalive: Integer<0, 32_767> = "300", at_startup();
    /// The path of a Unix socket to listen on.
    unixsocket: PathBuf = "", at_startup();
    /// The Unix socket's permissions, in octal. 0 leaves them to the umask.
    unixsocketperm: FileMode = "0", at_startup();
    /// The number of workers. 0 means one for each core.
    threads: Threads = "0", at_startup();
    /// `io_uring`, `mio`, or `auto` for io_uring wherever it is allowed.
    io_driver: DriverKind = "auto", at_startup();

    // TLS

    /// The TLS port, on the addresses of `bind`. 0 turns TLS off.
    tls_port: Integer<0, 65_535> = "0", at_startup();
    /// The server's certificate chain, in PEM. Setting any TLS file, even to the same name, reloads them all.
    tls_cert_file: PathBuf = "", on_change(reload_tls);
    /// The certificate's private key, in PEM and not encrypted.
    tls_key_file: PathBuf = "", on_change(reload_tls);
    /// The authorities whose certificates are trusted, in PEM.
    tls_ca_cert_file: PathBuf = "", on_change(reload_tls);
    /// A folder of more trusted authorities.
    tls_ca_cert_dir: PathBuf = "", on_change(reload_tls);
    /// Whether clients must show a certificate: `yes`, `no` or `optional`.
    tls_auth_clients: ClientAuth = "yes", on_change(reload_tls);
    /// The versions of TLS that are allowed.
    tls_protocols: TlsProtocols = "TLSv1.2 TLSv1.3", on_change(reload_tls);

    // The process

    /// The file to log to. Empty means standard output.
    logfile: PathBuf = "", at_startup();
    /// How much is logged: `debug`, `verbose`, `notice`, `warning` or `nothing`.
    loglevel: LogLevel = "notice", on_change(apply_log_level);
    /// The file that holds the process id while the server runs.
    pidfile: PathBuf = "", at_startup();
    /// Whether the server moves to the background.
    daemonize: bool = "no", at_startup();
    /// Whether systemd, if it started the server, is told when the data has loaded: `auto`,
    /// `systemd` or `no`.
    supervised: Supervisor = "auto", at_startup();

    // Console

    /// The port of the web console, `/metrics` and `/health`. 0 turns them off.
    console: Integer<0, 65_535> = "0", at_startup();
    /// The addresses that the console listens on. One that starts with `-` may be missing.
    console_bind: Addresses = "127.0.0.1 -::1", at_startup();
    /// The DNS names that the console answers to, besides `localhost` and IP addresses.
    console_hosts: String = "", at_startup();
    /// Whether the console speaks HTTPS, with the certificates and rules of `tls-port`.
    console_tls: bool = "no", at_startup();

    // Access

    /// Whether other machines are turned away for as long as the default user needs no password.
    protected_mode: bool = "yes";
    /// The default user's password.
    requirepass: String = "", secret(), on_change(set_default_password);
    /// A user's name and ACL rules. May be given many times.
    user: UserRules = "", secret(), at_startup();
    /// A file of users, for `ACL LOAD` and `ACL SAVE`.
    aclfile: PathBuf = "", at_startup();
    /// The channels of a new user: `allchannels`, or `resetchannels` for none.
    acl_pubsub_default: DefaultChannels = "resetchannels";
    /// How many records `ACL LOG` keeps.
    acllog_max_len: Integer<0, { i64::MAX }> = "128";

    // Data

    /// The number of databases.
    databases: Integer<1, 65_536> = "16", at_startup();
    /// The size past which a HyperLogLog turns from sparse to dense.
    hll_sparse_max_bytes: Memory<0, { i64::MAX }> = "3000";
    /// Which keyspace events are published.
    notify_keyspace_events: KeyspaceEvents = "";
    /// The most entries in a block of a stream. Trimming with `~` removes whole blocks. 0 is no limit.
    stream_node_max_entries: Integer<0, { i64::MAX }> = "100";
    /// The most bytes in a block of a stream that holds several entries. 0 or a larger number means 64 KB.
    stream_node_max_bytes: Memory<0, { i64::MAX }> = "4096";
    /// For how many seconds a stream remembers the token of an `XADD ... IDMP`, unless `XCFGSET` says.
    stream_idmp_duration: Integer<1, { Retention::MAX.seconds as i64 }> = "100";
    /// How many of each producer's tokens a stream remembers, unless `XCFGSET` says.
    stream_idmp_maxsize: Integer<1, { Retention::MAX.tokens as i64 }> = "100";

    // Persistence

    /// The data folder. Relative paths in other settings start here.
    dir: PathBuf = ".", at_startup();
    /// Whether every write is logged before it is acknowledged.
    appendonly: bool = "yes";
    /// When the log is synced: before each reply (`always`), `everysec`, or `no`.
    appendfsync: Fsync = "everysec", on_change(apply_fsync);
    /// The log is compacted when it has grown by this share of its snapshot. 0 means never.
    auto_aof_rewrite_percentage: Integer<0, { i32::MAX as i64 }> = "300";
    /// The log is not compacted until it has grown by this much.
    auto_aof_rewrite_min_size: Memory<0, { i64::MAX }> = "64mb";
    /// Pairs of seconds and changes: a snapshot is saved when both of a pair have passed.
    save: SaveRules = "3600 1 300 100 60 10000";
    /// With the log off, whether writes are refused while the save rules cannot be kept.
    stop_writes_on_bgsave_error: bool = "yes";
    /// The name of the dump that `SAVE` and the save rules write.
    dbfilename: FileName = "dump.rdb", at_startup();
    /// The folder of a peer's append-only files, which are imported if they are there.
    appenddirname: FileName = "appendonlydir", at_startup();
    /// The base name of those files.
    appendfilename: FileName = "appendonly.aof", at_startup();

    // Replication

    /// The host and port of the primary to follow. `REPLICAOF` changes it.
    replicaof: Option<PrimaryAddress> = "", at_startup(), aliases(&["slaveof"]);
    /// The password for the primary.
    masterauth: String = "", secret(), aliases(&["primaryauth"]);
    /// The user for the primary, if it is not the default one.
    masteruser: String = "", secret(), aliases(&["primaryuser"]);
    /// Whether the link to the primary uses TLS. One of the trusted authorities must vouch for it.
    tls_replication: bool = "no", on_change(check_tls);
    /// The certificate that is shown to the primary, if it is not the server's own.
    tls_client_cert_file: PathBuf = "", on_change(check_tls);
    /// That certificate's private key.
    tls_client_key_file: PathBuf = "", on_change(check_tls);
    /// Whether a replica answers reads while its link is down.
    replica_serve_stale_data: bool = "yes", aliases(&["slave-serve-stale-data"]);
    /// Sentinel promotes the replica with the lowest number, and never one with 0.
    replica_priority: Integer<0, { i32::MAX as i64 }> = "100", aliases(&["slave-priority"]);
    /// Whether Sentinel tells clients of this replica.
    replica_announced: bool = "yes";
    /// The host at which others reach this replica, if its primary sees another.
    replica_announce_ip: Host = "", aliases(&["slave-announce-ip"]);
    /// The port at which others reach this replica. 0 means its own.
    replica_announce_port: Integer<0, 65_535> = "0", aliases(&["slave-announce-port"]);
    /// How much of the latest stream is kept in memory, once there has been a replica.
    repl_backlog_size: Memory<1, { i64::MAX }> = "10mb";
    /// With the log on, how far a replica may lag. The log's files are kept for it until then.
    repl_spool_size: Memory<1, { i64::MAX }> = "1gb";
    /// After this many silent seconds, either side gives a link up.
    repl_timeout: Integer<1, { i32::MAX as i64 }> = "60";
    /// The seconds between two pings to the replicas.
    repl_ping_replica_period: Integer<1, { i32::MAX as i64 }> = "10", aliases(&["repl-ping-slave-period"]);
    /// Writes are refused while fewer replicas than this are in good contact.
    min_replicas_to_write: Integer<0, { i32::MAX as i64 }> = "0", aliases(&["min-slaves-to-write"]);
    /// A replica is in good contact if it was heard from within this many seconds. 0 turns the rule off.
    min_replicas_max_lag: Integer<0, { i32::MAX as i64 }> = "10", aliases(&["min-slaves-max-lag"]);
    /// For how many seconds a shutdown waits for replicas to catch up.
    shutdown_timeout: Integer<0, { i32::MAX as i64 }> = "10";

    // Memory

    /// The most memory that data may take. Buffers for clients and the log are apart. 0 is no limit.
    maxmemory: Memory<0, { i64::MAX }> = "0";
    /// Which keys are evicted at that limit. With `noeviction`, writes are refused instead.
    maxmemory_policy: EvictionPolicy = "noeviction";
    /// How many keys are looked at for each one evicted.
    maxmemory_samples: Integer<1, 64> = "5";
    /// The most that all clients may hold, in bytes or as a percentage of `maxmemory`. 0 is no limit.
    maxmemory_clients: ClientMemory = "0";
    /// The higher, the more uses it takes to raise a key's count under an LFU policy.
    lfu_log_factor: Integer<0, { i32::MAX as i64 }> = "10";
    /// Those counts fall by one in this many minutes. 0 is never.
    lfu_decay_time: Integer<0, { i32::MAX as i64 }> = "1";
    /// A replica leaves eviction to its primary. Only `yes` is supported.
    replica_ignore_maxmemory: ReplicasNeverEvict = "yes", aliases(&["slave-ignore-maxmemory"]);
    /// Whether data is moved out of sparse pages, so that those can go back to the system.
    activedefrag: bool = "yes";

    // Limits

    /// The longest argument, and the longest string.
    proto_max_bulk_len: Memory<MB, MAX_REQUEST_BYTES> = "512mb";
    /// How much a client may have sent that has not run yet.
    client_query_buffer_limit: Memory<MB, { i64::MAX }> = "1gb";
    /// For each kind of client: the unread bytes that drop it at once, and those that drop it
    /// after some seconds. 0 is no limit.
    client_output_buffer_limit: OutputLimits = "normal 0 0 0 slave 256mb 64mb 60 pubsub 32mb 8mb 60";
    /// The most clients that may be connected at once. The limit on open files may lower it.
    maxclients: Integer<1, { u32::MAX as i64 }> = "10000", on_change(check_file_limit);
    /// A client that is idle for this many seconds is dropped. 0 is never.
    timeout: Integer<0, { i32::MAX as i64 }> = "0";
    /// The most keys that are remembered for client-side caches. 0 is no limit.
    tracking_table_max_keys: Integer<0, { i64::MAX }> = "1000000", on_change(limit_tracked_keys);

    // Scripts

    /// After this many milliseconds a script can be killed, and others get `BUSY`. 0 means never.
    busy_reply_threshold: Integer<0, { i64::MAX }> = "5000", aliases(&["lua-time-limit"]);
    /// The most memory that one Lua state may use.
    script_memory_limit: Memory<MB, { i64::MAX }> = "1gb";

    // Insight

    /// Commands that take more microseconds than this enter the slow log.
    slowlog_log_slower_than: Integer<-1, { i64::MAX }> = "10000", aliases(&["commandlog-execution-slower-than"]);
    /// How many commands the slow log keeps.
    slowlog_max_len: Integer<0, { i64::MAX }> = "128", aliases(&["commandlog-slow-execution-max-len"]);
    /// The most words that are kept of a logged command.
    slowlog_entry_max_argc: Integer<2, { i32::MAX as i64 }> = "32";
    /// The most bytes that are kept of each word.
    slowlog_entry_max_string_len: Memory<1, { i64::MAX }> = "128";
    /// Requests of more bytes than this enter `COMMANDLOG`. -1 logs none.
    commandlog_request_larger_than: Integer<-1, { i64::MAX }> = "1048576";
    /// How many of those it keeps.
    commandlog_large_request_max_len: Integer<0, { i64::MAX }> = "128";
    /// Commands whose reply has more bytes than this enter `COMMANDLOG`. -1 logs none.
    commandlog_reply_larger_than: Integer<-1, { i64::MAX }> = "1048576";
    /// How many of those it keeps.
    commandlog_large_reply_max_len: Integer<0, { i64::MAX }> = "128";
    /// Events that take this many milliseconds are kept for `LATENCY`. 0 keeps none.
    latency_monitor_threshold: Integer<0, { i64::MAX }> = "0";
    /// Whether `INFO` reports each command's latency.
    latency_tracking: bool = "yes";
    /// The percentiles that it reports.
    latency_tracking_info_percentiles: Percentiles = "50 99 99.9";

    // The peers' encodings

    /// Tunes Redis's hashes.
    hash_max_listpack_entries: Integer<0, { i64::MAX }> = "512", no_effect(), aliases(&["hash-max-ziplist-entries"]);
    /// Tunes Redis's hashes.
    hash_max_listpack_value: Memory<0, { i64::MAX }> = "64", no_effect(), aliases(&["hash-max-ziplist-value"]);
    /// Tunes Redis's lists.
    list_max_listpack_size: Integer<{ i32::MIN as i64 }, { i32::MAX as i64 }> = "-2", no_effect(),
        aliases(&["list-max-ziplist-size"]);
    /// Tunes Redis's lists.
    list_compress_depth: Integer<0, { i32::MAX as i64 }> = "0", no_effect();
    /// Tunes Redis's sets.
    set_max_intset_entries: Integer<0, { i64::MAX }> = "512", no_effect();
    /// Tunes Redis's sets.
    set_max_listpack_entries: Integer<0, { i64::MAX }> = "128", no_effect();
    /// Tunes Redis's sets.
    set_max_listpack_value: Integer<0, { i64::MAX }> = "64", no_effect();
    /// Tunes Redis's sorted sets.
    zset_max_listpack_entries: Integer<0, { i64::MAX }> = "128", no_effect(), aliases(&["zset-max-ziplist-entries"]);
    /// Tunes Redis's sorted sets.
    zset_max_listpack_value: Memory<0, { i64::MAX }> = "64", no_effect(), aliases(&["zset-max-ziplist-value"]);
}
