//! `LATENCY`: spikes above `latency-monitor-threshold`, and each command's histogram.

use std::collections::{BTreeMap, VecDeque};

use minium_commands::prelude::*;
use parking_lot::Mutex;

use crate::Server;
use crate::executor::Call;
use crate::settings::Settings;
use crate::table::{Command, TABLE};

const MAX_SAMPLES: usize = 160;
const GRAPH_WIDTH: u64 = 60;

/// The worst spike of one second.
struct Sample {
    unix_seconds: i64,
    millis: u64,
}

#[derive(Default)]
struct Series {
    samples: VecDeque<Sample>,
    worst_millis: u64,
}

#[derive(Default)]
pub(crate) struct Spikes(Mutex<BTreeMap<&'static str, Series>>);

impl Spikes {
    /// Keeps the duration of an `event` if it reaches the threshold.
    pub(crate) fn report(
        &self,
        server: &Server,
        settings: &Settings,
        event: &'static str,
        millis: u64,
    ) {
        if !(1..=millis).contains(&(settings.latency_monitor_threshold.get() as u64)) {
            return;
        }
        let unix_seconds = server.keyspace.clock().advance() / 1000;
        let mut events = self.0.lock();
        let Series {
            samples,
            worst_millis,
        } = events.entry(event).or_default();
        *worst_millis = millis.max(*worst_millis);
        match samples.back_mut() {
            Some(last) if last.unix_seconds == unix_seconds => {
                last.millis = last.millis.max(millis)
            }
            _ => samples.push_back(Sample {
                unix_seconds,
                millis,
            }),
        }
        if samples.len() > MAX_SAMPLES {
            samples.pop_front();
        }
    }
}

/// Returns the latest and the worst spike of each event.
#[command(
    server,
    name = "latency|latest",
    arity = 2,
    admin,
    noscript,
    loading,
    stale
)]
fn latest(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let events = call.server().insight.spikes.0.lock();
    reply.array(events.len());
    for (event, series) in events.iter() {
        let last = series
            .samples
            .back()
            .expect("a series starts with a sample");
        reply.array(4);
        reply.bulk(event);
        reply.int(last.unix_seconds);
        reply.int(last.millis as i64);
        reply.int(series.worst_millis as i64);
    }
    Ok(())
}

/// Returns the spikes of one event.
#[command(
    server,
    name = "latency|history",
    arity = 3,
    admin,
    noscript,
    loading,
    stale,
    syntax = "event"
)]
fn history(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let events = call.server().insight.spikes.0.lock();
    let samples = events
        .get(&*String::from_utf8_lossy(args.parse()?))
        .map(|series| &series.samples);
    reply.array(samples.map_or(0, VecDeque::len));
    for sample in samples.into_iter().flatten() {
        reply.array(2);
        reply.int(sample.unix_seconds);
        reply.int(sample.millis as i64);
    }
    Ok(())
}

/// Draws the spikes of one event.
#[command(
    server,
    name = "latency|graph",
    arity = 3,
    admin,
    noscript,
    loading,
    stale,
    syntax = "event"
)]
fn graph(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let event = String::from_utf8_lossy(args.parse()?);
    let events = call.server().insight.spikes.0.lock();
    let missing = || Error::message(format_args!("No samples available for event '{event}'"));
    let series = events.get(&*event).ok_or_else(missing)?;

    let now = call.server().keyspace.clock().now() / 1000;
    let mut text = format!("{}\n", summary(&event, series));
    for Sample {
        unix_seconds,
        millis,
    } in &series.samples
    {
        let bar = "#".repeat((millis * GRAPH_WIDTH).div_ceil(series.worst_millis) as usize);
        text += &format!("{:>7} s ago {bar} {millis} ms\n", now - unix_seconds);
    }
    reply.text(text);
    Ok(())
}

/// Sums up the spikes in words.
#[command(
    server,
    name = "latency|doctor",
    arity = 2,
    admin,
    noscript,
    loading,
    stale
)]
fn doctor(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let events = call.server().insight.spikes.0.lock();
    let lines: String = events
        .iter()
        .map(|(event, series)| summary(event, series) + "\n")
        .collect();
    reply.text(match call.executor.settings.latency_monitor_threshold.get() {
        _ if !lines.is_empty() => lines + "SLOWLOG GET names the commands that took longest.\n",
        0 => "Spikes are not recorded. CONFIG SET latency-monitor-threshold <milliseconds> turns that on.\n".into(),
        threshold => format!("Nothing has taken {threshold} ms or longer.\n"),
    });
    Ok(())
}

fn summary(event: &str, series: &Series) -> String {
    let millis = || series.samples.iter().map(|sample| sample.millis);
    let (high, low) = (millis().max().unwrap_or(0), millis().min().unwrap_or(0));
    format!(
        "{event} - high {high} ms, low {low} ms (all time high {} ms)",
        series.worst_millis
    )
}

/// Forgets the spikes of some events, or of all.
#[command(server, name = "latency|reset", arity = -2, admin, noscript, loading, stale, syntax = "[event ...]")]
fn reset(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let named = args.rest();
    let mut events = call.server().insight.spikes.0.lock();
    let before = events.len();
    events.retain(|event, _| named.len() > 0 && named.clone().all(|name| name != event.as_bytes()));
    reply.count(before - events.len());
    Ok(())
}

/// Returns how many calls of each command took up to 1, 2, 4 and so on microseconds.
#[command(server, name = "latency|histogram", arity = -2, admin, noscript, loading, stale, syntax = "[command ...]")]
fn histogram(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let commands: Vec<&Command> = if args.is_empty() {
        TABLE.all().collect()
    } else {
        let named = args.rest().filter_map(|name| TABLE.by_full_name(name));
        named
            .flat_map(|command| std::iter::once(command).chain(&command.subcommands))
            .collect()
    };
    let used: BTreeMap<_, _> = (commands.into_iter())
        .map(|command| (command.spec.name, call.server().durations(command)))
        .filter(|(_, durations)| durations.count() > 0)
        .collect();

    reply.map(used.len());
    for (name, durations) in used {
        let doublings: BTreeMap<_, _> = durations
            .cumulative()
            .map(|(nanos, total)| (nanos.div_ceil(1024).next_power_of_two(), total))
            .collect();
        reply.field(name).map(2);
        reply.field("calls").int(durations.count() as i64);
        reply.field("histogram_usec").map(doublings.len());
        for (micros, total) in doublings {
            reply.int(micros as i64);
            reply.int(total as i64);
        }
    }
    Ok(())
}
