//! Where the memory is: the `memory` section of `INFO`, and `MEMORY`.

use std::fs;
use std::sync::atomic::Ordering::Relaxed;

use minium_allocator::Usage;
use minium_commands::prelude::*;
use minium_keyspace::{Census, Db};

use crate::Server;
use crate::client::Kind;
use crate::executor::Call;
use crate::info::Report;
use crate::settings::SettingValue;

/// `MEMORY DOCTOR` mentions nothing smaller.
const MIN_NOTABLE_BYTES: usize = 32 << 20;

/// All sizes are in bytes.
struct Figures {
    used: usize,
    peak: usize,
    startup: usize,
    /// These three are outside `used`, and the first includes the other two.
    buffers: usize,
    normal_clients: usize,
    replicas: usize,
    resident: usize,
    allocator: Usage,
    databases: Vec<(Db, Census)>,
}

impl Figures {
    /// Needs the token.
    fn gather(call: &mut Call) -> Self {
        let (server, txn) = (call.executor.server, &mut call.executor.txn);
        let used = server.memory.used_bytes();
        let (mut normal_clients, mut replicas) = (0, 0);
        for handle in server.clients.all() {
            let status = handle.status.lock();
            match status.kind {
                Kind::Replica => replicas += status.memory_bytes(),
                _ => normal_clients += status.memory_bytes(),
            }
        }
        let allocator = minium_allocator::usage();
        Self {
            used,
            peak: server.memory.peak_bytes.load(Relaxed),
            startup: server.memory.startup_bytes.load(Relaxed),
            buffers: minium_allocator::exempt_bytes(),
            normal_clients,
            replicas,
            resident: kernel_figure("/proc/self/status", "VmRSS:").unwrap_or(allocator.resident),
            allocator,
            databases: (0..txn.used_databases())
                .map(|db| (db, txn.census(db)))
                .filter(|(_, census)| census.keys > 0)
                .collect(),
        }
    }

    fn total(&self, figure: impl Fn(&Census) -> usize) -> usize {
        self.databases
            .iter()
            .map(|(_, census)| figure(census))
            .sum()
    }

    fn overhead(&self) -> usize {
        self.startup + self.total(|census| census.table_bytes)
    }

    fn dataset(&self) -> usize {
        self.used.saturating_sub(self.overhead())
    }

    fn since_startup(&self) -> usize {
        self.used.saturating_sub(self.startup)
    }

    /// Each layer of memory over the one within it, with its names in `INFO` and `MEMORY STATS`.
    fn layers(&self) -> [Layer; 4] {
        let Usage {
            allocated,
            active,
            resident,
            ..
        } = self.allocator;
        let layer = |info, stats, outer: usize, inner: usize| Layer {
            info,
            stats,
            ratio: ratio(outer, inner),
            excess: outer as i64 - inner as i64,
        };
        [
            layer(
                "allocator_frag",
                [
                    "allocator-fragmentation.ratio",
                    "allocator-fragmentation.bytes",
                ],
                active,
                allocated,
            ),
            layer(
                "allocator_rss",
                ["allocator-rss.ratio", "allocator-rss.bytes"],
                resident,
                active,
            ),
            layer(
                "rss_overhead",
                ["rss-overhead.ratio", "rss-overhead.bytes"],
                self.resident,
                resident,
            ),
            layer(
                "mem_fragmentation",
                ["fragmentation", "fragmentation.bytes"],
                self.resident,
                self.used + self.buffers,
            ),
        ]
    }
}

struct Layer {
    info: &'static str,
    stats: [&'static str; 2],
    ratio: f64,
    excess: i64,
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Reads a line such as `VmRSS: 1234 kB`. Only Linux has these files.
pub(super) fn kernel_figure(path: &str, label: &str) -> Option<usize> {
    let text = fs::read_to_string(path).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(line.split_whitespace().next()?.parse::<usize>().ok()? * 1024)
}

fn human(bytes: usize) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(5) {
        0 => format!("{bytes}B"),
        power => {
            let unit = ["K", "M", "G", "T", "P"][power as usize - 1];
            format!("{:.2}{unit}", ratio(bytes, 1 << (10 * power)))
        }
    }
}

impl Report {
    pub(crate) fn size(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        self.field(format_args!("{name}_human"), human(bytes));
    }

    fn percentage(&mut self, name: &str, part: usize, whole: usize) {
        self.field(name, format_args!("{:.2}%", ratio(part, whole) * 100.0));
    }
}

pub(crate) fn report_memory(call: &mut Call, report: &mut Report) {
    let (figures, server) = (Figures::gather(call), call.server());
    report.size("used_memory", figures.used);
    report.size("used_memory_rss", figures.resident);
    report.size("used_memory_peak", figures.peak);
    report.percentage("used_memory_peak_perc", figures.used, figures.peak);
    report.field("used_memory_overhead", figures.overhead());
    report.field("used_memory_startup", figures.startup);
    report.field("used_memory_dataset", figures.dataset());
    report.percentage(
        "used_memory_dataset_perc",
        figures.dataset(),
        figures.since_startup(),
    );
    report.field("allocator_allocated", figures.allocator.allocated);
    report.field("allocator_active", figures.allocator.active);
    report.field("allocator_resident", figures.allocator.resident);
    if let Some(bytes) = kernel_figure("/proc/meminfo", "MemTotal:") {
        report.size("total_system_memory", bytes);
    }
    crate::scripting::report_memory(call, report);

    let settings = &call.executor.settings;
    report.size("maxmemory", settings.maxmemory.get());
    report.field("maxmemory_policy", settings.maxmemory_policy.render());
    for Layer {
        info,
        ratio,
        excess,
        ..
    } in figures.layers()
    {
        report.field(format_args!("{info}_ratio"), format_args!("{ratio:.2}"));
        report.field(format_args!("{info}_bytes"), excess);
    }
    // Tools subtract this from `used_memory`, which holds nothing that does not count.
    report.field("mem_not_counted_for_evict", 0);
    report.field("mem_buffers", figures.buffers);
    let backlog = call.executor.mode.backlog.as_ref();
    report.field(
        "mem_replication_backlog",
        backlog.map_or(0, |backlog| backlog.memory_bytes()),
    );
    report.field("mem_clients_slaves", figures.replicas);
    report.field("mem_clients_normal", figures.normal_clients);
    report.field("mem_allocator", "jemalloc");
    report.flag(
        "active_defrag_running",
        server.memory.defragmenter.is_running(),
    );
    let (pending, freed) = server.keyspace.reclaimed();
    report.field("lazyfree_pending_objects", pending);
    report.field("lazyfreed_objects", freed);
}

pub(crate) fn report_stats(server: &Server, report: &mut Report) {
    let defragmented = server.memory.defragmenter.totals();
    report.field(
        "evicted_keys",
        server.keyspace.total(|stats| &stats.evicted_keys),
    );
    report.field(
        "evicted_clients",
        server.total(|stats| stats.evicted_clients.get()),
    );
    report.field("active_defrag_hits", defragmented.hits);
    report.field("active_defrag_misses", defragmented.misses);
    report.field("total_active_defrag_time", defragmented.time.as_millis());
}

/// Reports where the memory is.
#[command(server, name = "memory|stats", arity = 2, token)]
fn stats(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let figures = Figures::gather(call);
    let keys = figures.total(|census| census.keys);
    let counts = [
        ("peak.allocated", figures.peak),
        ("total.allocated", figures.used),
        ("startup.allocated", figures.startup),
        ("buffers", figures.buffers),
        ("clients.slaves", figures.replicas),
        ("clients.normal", figures.normal_clients),
        ("overhead.total", figures.overhead()),
        ("keys.count", keys),
        (
            "keys.bytes-per-key",
            figures.since_startup().checked_div(keys).unwrap_or(0),
        ),
        ("dataset.bytes", figures.dataset()),
        ("allocator.allocated", figures.allocator.allocated),
        ("allocator.active", figures.allocator.active),
        ("allocator.resident", figures.allocator.resident),
    ];
    let shares = [
        (
            "dataset.percentage",
            figures.dataset(),
            figures.since_startup(),
        ),
        ("peak.percentage", figures.used, figures.peak),
    ];
    let layers = figures.layers();

    reply.map(counts.len() + figures.databases.len() + shares.len() + 2 * layers.len());
    for (name, count) in counts {
        reply.field(name).count(count);
    }
    for (db, census) in &figures.databases {
        reply.field(&format!("db.{db}")).map(2);
        reply
            .field("overhead.hashtable.main")
            .count(census.table_bytes);
        // Deadlines are inside their entries.
        reply.field("overhead.hashtable.expires").count(0);
    }
    for (name, part, whole) in shares {
        reply.field(name).double(ratio(part, whole) * 100.0);
    }
    for layer in layers {
        reply.field(layer.stats[0]).double(layer.ratio);
        reply.field(layer.stats[1]).int(layer.excess);
    }
    Ok(())
}

/// Describes any problem with memory, and what to do about it.
#[command(server, name = "memory|doctor", arity = 2, token)]
fn doctor(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let figures = Figures::gather(call);
    let findings = [
        (
            figures.allocator.fragmented(),
            "lies in gaps between values. Defragmentation closes most, if activedefrag is on.",
        ),
        (
            figures.allocator.purgeable(),
            "is free but still resident. It goes back within seconds, or at once with MEMORY PURGE.",
        ),
        (
            figures.normal_clients,
            "is held for clients. CLIENT LIST shows for which, and maxmemory-clients bounds it.",
        ),
        (
            figures.replicas,
            "waits to be sent to replicas. Check their links, and client-output-buffer-limit.",
        ),
    ];
    let mut lines: Vec<_> = findings
        .iter()
        .filter(|(bytes, _)| *bytes > MIN_NOTABLE_BYTES.max(figures.used / 4))
        .map(|(bytes, advice)| format!("{} {advice}", human(*bytes)))
        .collect();
    if call.executor.budget.is_exceeded {
        lines.push(
            "maxmemory is passed and maxmemory-policy finds nothing to evict, so writes are refused."
                .into(),
        );
    }
    if lines.is_empty() {
        lines.push("No memory problem was found.".into());
    }
    reply.text(lines.join("\n"));
    Ok(())
}

/// Gives free pages back to the system now.
#[command(server, name = "memory|purge", arity = 2)]
fn purge(_: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    minium_allocator::purge();
    reply.ok();
    Ok(())
}

/// Returns the allocator's own statistics.
#[command(server, name = "memory|malloc-stats", arity = 2)]
fn malloc_stats(_: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.text(minium_allocator::report());
    Ok(())
}
