//! What each thread has done, counted without sharing a cache line.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use minium_keyspace::Counter;
use parking_lot::Mutex;

use crate::Server;
use crate::insight::{Distribution, Histogram};
use crate::table::{Command, TABLE};

/// Scripts can make up error codes, and each one takes room.
const MAX_ERROR_CODES: usize = 128;
const MAX_ERROR_CODE_BYTES: usize = 30;
/// Rates are averages over this many rounds of maintenance.
const RATE_SAMPLES: usize = 16;

#[derive(Default)]
pub(crate) struct CommandStats {
    pub(crate) calls: Counter,
    pub(crate) nanos: Counter,
    /// Refused before it ran.
    pub(crate) rejected: Counter,
    /// Ran, and replied with an error.
    pub(crate) failed: Counter,
    durations: Histogram,
}

impl CommandStats {
    /// Counts `calls` that took `nanos` each.
    #[inline]
    pub(crate) fn record(&self, nanos: u64, calls: u64) {
        self.calls.add(calls);
        self.nanos.add(nanos * calls);
        self.durations.record(nanos, calls);
    }
}

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct ThreadStats {
    /// By command id.
    pub(crate) commands: Box<[CommandStats]>,
    pub(crate) error_replies: Counter,
    pub(crate) error_codes: Mutex<BTreeMap<String, u64>>,
    pub(crate) connections: Counter,
    pub(crate) rejected_connections: Counter,
    pub(crate) input_limit_drops: Counter,
    pub(crate) output_limit_drops: Counter,
    pub(crate) loop_turns: Counter,
    pub(crate) reads: Counter,
    pub(crate) writes: Counter,
    pub(crate) input_bytes: Counter,
    pub(crate) output_bytes: Counter,
    pub(crate) evicted_clients: Counter,
    pub(crate) evicted_scripts: Counter,
    pub(crate) full_syncs: Counter,
    pub(crate) partial_syncs: Counter,
    pub(crate) refused_partial_syncs: Counter,
    /// A level, which is never reset.
    pub(crate) lua_heap_bytes: Counter,
}

impl ThreadStats {
    pub(crate) fn new() -> Self {
        Self {
            commands: (0..TABLE.id_count())
                .map(|_| CommandStats::default())
                .collect(),
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn count_read(&self, bytes: usize) {
        self.reads.add(1);
        self.input_bytes.add(bytes as u64);
    }

    #[inline]
    pub(crate) fn count_write(&self, bytes: usize) {
        self.writes.add(1);
        self.output_bytes.add(bytes as u64);
    }

    pub(crate) fn count_error(&self, message: &[u8]) {
        self.error_replies.add(1);
        let code = error_code(message);
        let mut codes = self.error_codes.lock();
        if let Some(count) = codes.get_mut(&*code) {
            *count += 1;
        } else if codes.len() < MAX_ERROR_CODES || code == "ERR" {
            codes.insert(code.into_owned(), 1);
        } else {
            *codes.entry("ERRORSTATS_OVERFLOW".into()).or_default() += 1;
        }
    }

    pub(crate) fn calls(&self) -> u64 {
        self.commands
            .iter()
            .map(|command| command.calls.get())
            .sum()
    }

    pub(crate) fn reset(&self) {
        let totals = [
            &self.error_replies,
            &self.connections,
            &self.rejected_connections,
            &self.input_limit_drops,
            &self.output_limit_drops,
            &self.loop_turns,
            &self.reads,
            &self.writes,
            &self.input_bytes,
            &self.output_bytes,
            &self.evicted_clients,
            &self.evicted_scripts,
            &self.full_syncs,
            &self.partial_syncs,
            &self.refused_partial_syncs,
        ];
        let commands = self
            .commands
            .iter()
            .flat_map(|c| [&c.calls, &c.nanos, &c.rejected, &c.failed]);
        commands.chain(totals).for_each(Counter::reset);
        self.commands
            .iter()
            .for_each(|command| command.durations.reset());
        self.error_codes.lock().clear();
    }
}

/// The first of an error's several words, made fit for a field's name in `INFO`.
fn error_code(message: &[u8]) -> Cow<'_, str> {
    const RESERVED: [char; 4] = ['#', ':', '\r', '\n'];
    let mut start = message.iter().take(MAX_ERROR_CODE_BYTES + 1);
    let code = match start.position(|&byte| byte == b' ') {
        Some(end @ 1..) => String::from_utf8_lossy(&message[..end]),
        _ => "ERR".into(),
    };
    match code.contains(RESERVED) {
        true => code.replace(RESERVED, "_").into(),
        false => code,
    }
}

/// Recent readings of the commands run, the bytes received and the bytes sent.
#[derive(Default)]
pub(crate) struct Rates(Mutex<VecDeque<(Instant, [u64; 3])>>);

impl Rates {
    pub(crate) fn per_second(&self) -> [f64; 3] {
        let samples = self.0.lock();
        match (samples.front(), samples.back()) {
            (Some((start, first)), Some((end, last))) if start < end => [0, 1, 2].map(|at| {
                last[at].saturating_sub(first[at]) as f64 / (*end - *start).as_secs_f64()
            }),
            _ => [0.0; 3],
        }
    }
}

impl Server {
    /// The sum of a figure over all threads.
    pub(crate) fn total(&self, figure: impl Fn(&ThreadStats) -> u64) -> u64 {
        self.stats.lock().iter().map(|stats| figure(stats)).sum()
    }

    pub(crate) fn durations(&self, command: &Command) -> Distribution {
        Distribution::of(
            self.stats
                .lock()
                .iter()
                .map(|stats| &stats.commands[command.id].durations),
        )
    }

    pub(crate) fn sample_rates(&self) {
        let totals = [
            self.total(ThreadStats::calls),
            self.total(|stats| stats.input_bytes.get()),
            self.total(|stats| stats.output_bytes.get()),
        ];
        let mut samples = self.rates.0.lock();
        samples.push_back((Instant::now(), totals));
        if samples.len() > RATE_SAMPLES {
            samples.pop_front();
        }
    }
}
