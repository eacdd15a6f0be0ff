//! Every data command beside the peers, counting only the CPU above the null server's.

mod rows;

use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use minium_testkit::Server;

use crate::comparison::{Comparison, report_failures};
use crate::lab::Lab;
use crate::process::cpu_time;
use crate::replies::exchange;
use crate::table;
use crate::template::Wrap;
use crate::workload::Workload;

/// The data is spread over as many keys as give this many strings or members, or this many bytes.
const ITEMS: u64 = 20_000;
const DATA_BYTES: u64 = 64 << 20;

/// A generous bound on what a request on a new connection costs apart from its command.
const ROUND_TRIP: Duration = Duration::from_micros(300);

/// Differences below this share of the null server's cost are noise.
const RESOLUTION: f64 = 0.05;

/// Each takes a list, and every combination is run.
#[derive(Args)]
pub struct Axes {
    /// Members in each collection
    #[arg(long, value_delimiter = ',', default_value = "100", value_parser = clap::value_parser!(u64).range(1..))]
    size: Vec<u64>,

    /// Bytes in each value
    #[arg(long, value_delimiter = ',', default_value = "16")]
    value: Vec<usize>,

    /// Commands in each pipeline
    #[arg(long, value_delimiter = ',', default_value = "16", value_parser = clap::value_parser!(u16).range(1..))]
    depth: Vec<u16>,

    /// Versions of the protocol
    #[arg(long, value_delimiter = ',', default_value = "2", value_parser = clap::value_parser!(u8).range(2..=3))]
    resp: Vec<u8>,

    /// How keys and members are drawn
    #[arg(long, value_delimiter = ',', default_value = "uniform")]
    keys: Vec<Distribution>,

    /// What the commands run inside
    #[arg(long, value_delimiter = ',', default_value = "plain")]
    wrap: Vec<Wrap>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Distribution {
    Uniform,
    Zipf,
}

impl Axes {
    fn combinations(&self) -> Vec<Workload> {
        fn vary<T: Copy>(
            all: &[Workload],
            values: &[T],
            set: fn(Workload, T) -> Workload,
        ) -> Vec<Workload> {
            all.iter()
                .flat_map(|&one| values.iter().map(move |&value| set(one, value)))
                .collect()
        }
        let all = vary(&[Workload::new("", "")], &self.size, Workload::members);
        let all = vary(&all, &self.value, |one, value_bytes| Workload {
            value_bytes,
            ..one
        });
        let all = vary(&all, &self.depth, |one, depth| one.depth(depth.into()));
        let all = vary(&all, &self.resp, |one, version| Workload {
            resp3: version == 3,
            ..one
        });
        let all = vary(&all, &self.keys, |one, keys| Workload {
            skewed: keys == Distribution::Zipf,
            ..one
        });
        vary(&all, &self.wrap, |one, wrap| Workload { wrap, ..one })
    }
}

pub fn run(lab: &Lab, axes: &Axes) -> Result<()> {
    let servers = lab.start_all(&[])?;
    let mut failures = Vec::new();
    for shape in axes.combinations() {
        let mut results = Vec::new();
        for &(group, setup, templates) in rows::GROUPS {
            for &run in templates.iter().filter(|run| lab.wants(group, run)) {
                match measure(
                    lab,
                    &servers,
                    Workload {
                        setup,
                        run,
                        ..shape
                    },
                ) {
                    Ok((ratio, cells)) => results.push((ratio, [group, run], cells)),
                    Err(error) => failures.push(format!("{run}: {error}")),
                }
            }
        }
        results.sort_by(|a, b| a.0.unwrap_or(f64::MAX).total_cmp(&b.0.unwrap_or(f64::MAX)));

        let mut headings = lab.headings(", ns");
        headings.extend(["Null, ns", "Depth", "Ratio above null"].map(String::from));
        table::head(&title(&shape), &["Group", "Commands"], &headings);
        for (_, [group, run], cells) in &results {
            table::row(&[group, &format!("`{run}`")], cells);
        }
        let ratios: Vec<_> = results.iter().filter_map(|result| result.0).collect();
        let behind = ratios.iter().filter(|&&ratio| ratio < 1.0).count();
        let mean = table::ratio(table::geometric_mean(ratios.iter().copied()));
        println!(
            "\nGeometric mean of {} rows: **{mean}**; {behind} are behind.",
            ratios.len()
        );
    }
    report_failures(&failures)
}

fn title(shape: &Workload) -> String {
    format!(
        "{} members, {} B values, depth {}, RESP{}, {} keys, {}",
        shape.members,
        shape.value_bytes,
        shape.depth,
        if shape.resp3 { 3 } else { 2 },
        if shape.skewed { "Zipf" } else { "uniform" },
        format!("{:?}", shape.wrap).to_lowercase(),
    )
}

/// The ratio of a row, and its cells.
fn measure(
    lab: &Lab,
    servers: &[Server],
    mut workload: Workload,
) -> Result<(Option<f64>, Vec<String>)> {
    if !Workload::has_members(workload.setup) {
        workload.members = 1;
    }
    let items = lab
        .scaled(ITEMS)
        .min(DATA_BYTES / workload.value_bytes.max(1) as u64);
    workload.keys = (items / workload.members).max(2);
    for server in servers {
        server.client().check("FLUSHALL SYNC", "OK");
    }
    for (contender, server) in lab.contenders.iter().zip(servers) {
        match workload.populate(server) {
            // A peer that cannot hold the data lacks the row's command too, and gets no figure.
            Err(_) if contender.is_peer() => {}
            result => result?,
        }
    }
    let workload = fit_to_round(workload, servers, lab.round);
    let comparison = Comparison::run(lab, servers, &workload)?;
    if let Some(failure) = comparison.failure(lab) {
        bail!(failure);
    }

    let (costs, floor) = (
        comparison.costs(),
        comparison.null.map(|null| null.nanoseconds),
    );
    let above_null = |cost: &Option<f64>| Some(((*cost)? - floor?).max(floor? * RESOLUTION));
    let ratio = lab.ratio(&costs.iter().map(above_null).collect::<Vec<_>>());
    let mut cells = table::figures(&costs);
    cells.extend([
        table::figure(floor),
        workload.depth.to_string(),
        table::ratio(ratio),
    ]);
    Ok((ratio, cells))
}

/// Slow commands get fewer connections, and then less depth, so that a round ends in time.
fn fit_to_round(workload: Workload, servers: &[Server], round: Duration) -> Workload {
    let script = workload.depth(1).script_of(1);
    let time_unit = |server: &Server| {
        let (client, start) = (server.client(), cpu_time(server.pid()));
        exchange(
            &client,
            &script.batches[0],
            script.commands_per_batch as u64,
        )
        .ok()?;
        cpu_time(server.pid()).checked_sub(start)
    };
    let quickest_of_two = |server| time_unit(server).min(time_unit(server));
    let slowest = servers
        .iter()
        .filter_map(quickest_of_two)
        .max()
        .unwrap_or_default();
    let each = slowest.saturating_sub(ROUND_TRIP) / script.commands_per_batch as u32;
    let commands = round.div_duration_f64(each) as usize;
    let connections = (commands / workload.depth).clamp(1, workload.connections);
    workload
        .connections(connections)
        .depth(commands.clamp(1, workload.depth))
}
