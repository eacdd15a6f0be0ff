//! The headline workloads.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::comparison::{Comparison, Sample, report_failures};
use crate::lab::{LOGGED, Lab};
use crate::workload::Workload as W;
use crate::{chart, table};

pub const GET: W = W::new("SET key:{k} {v64}", "GET key:{k}").keys(1_000_000);
pub const SET: W = W {
    run: "SET key:{k} {v64}",
    ..GET
};
pub const PROFILES: &str =
    "HSET user:{k} name {v11} email {v11} country {v11} created {v11} level {v11}";

const QUEUE: W = W::new("RPUSH queue {v8}{m}", "LPUSH queue {v}; RPOP queue").members(10_000);
const LATEST: &str = "RPUSH latest {v8}{m}";
const BOARD: &str = "ZADD board {n} field:{m}";
const ZINCRBY: W = W::new(BOARD, "ZINCRBY board 1000 field:{m}").members(500_000);
const EVENTS: &str = "XADD events {n}-1 kind click user {m}";
const INTERESTS: &str = "SADD a both:{m} a:{m}; SADD b both:{m} b:{m}";
const LIMITER: &str = "EVAL 'local count = redis.call(\"INCR\", KEYS[1]) \
    if count == 1 then redis.call(\"EXPIRE\", KEYS[1], ARGV[1]) end return count' 1 rate:{k} 60";

struct Group {
    name: &'static str,
    flags: &'static [&'static str],
    rows: &'static [(&'static str, W)],
}

#[rustfmt::skip]
const GROUPS: &[Group] = &[
    Group { name: "strings", flags: &[], rows: &[
        ("GET, 1M keys of 64 B", GET),
        ("SET, 1M keys of 64 B", SET),
        ("SET EX, 500k codes", W::new("SET code:{k} {v6} EX 300", "SET code:{k} {v6} EX 300").keys(500_000)),
        ("DECR, 500k counters", W::new("SET count:{k} 1000000", "DECR count:{k}").keys(500_000)),
        ("MGET of 10", W { run: "MGET key:{K} key:{K} key:{K} key:{K} key:{K} key:{K} key:{K} key:{K} key:{K} key:{K}", ..GET }),
    ] },
    Group { name: "hashes and lists", flags: &[], rows: &[
        ("HSET, 200k five-field hashes", W::new(PROFILES, "HSET user:{k} country {v3}{r}").keys(200_000)),
        ("HGETALL, five fields", W::new(PROFILES, "HGETALL user:{k}").keys(200_000)),
        ("LPUSH + RPOP, 10k queue", QUEUE),
        ("LPUSH + LTRIM 0 99", W::new(LATEST, "LPUSH latest {v}; LTRIM latest 0 99").members(100)),
        ("LRANGE 0 99", W::new(LATEST, "LRANGE latest 0 99").members(100)),
    ] },
    Group { name: "sets and sorted sets", flags: &[], rows: &[
        ("SISMEMBER, 500k members", W::new("SADD seen user:{m}", "SISMEMBER seen user:{h}").members(500_000)),
        ("SINTER of two 100-member sets", W::new(INTERESTS, "SINTER a b").members(50)),
        ("ZINCRBY, 500k members", ZINCRBY),
        ("ZREVRANK, 500k members", W { run: "ZREVRANK board field:{m}", ..ZINCRBY }),
        ("ZREVRANGE 0 49 WITHSCORES", W { run: "ZREVRANGE board 0 49 WITHSCORES", ..ZINCRBY }),
    ] },
    Group { name: "logged", flags: LOGGED, rows: &[
        ("SET", SET),
        ("LPUSH + RPOP", QUEUE),
        ("ZINCRBY", ZINCRBY),
    ] },
    Group { name: "scripts and streams", flags: &[], rows: &[
        ("EVAL of a rate limiter", W::new("", LIMITER).keys(100_000)),
        ("XADD MAXLEN ~ 100000", W::new(EVENTS, "XADD events MAXLEN ~ 100000 * kind click user {m}").members(100_000)),
        ("XRANGE COUNT 10", W::new(EVENTS, "XRANGE events {n} + COUNT 10").members(100_000)),
        ("MULTI + SADD + HINCRBY + EXEC", W::new("", "MULTI; SADD voted:{k} {n}; HINCRBY article:{k} votes 1; EXEC").keys(10_000).members(20)),
    ] },
    Group { name: "unpipelined", flags: &[], rows: &[
        ("GET", GET.depth(1)),
        ("SET", SET.depth(1)),
    ] },
];

pub fn run(lab: &Lab, chart_file: Option<&Path>) -> Result<()> {
    let mut headings = lab.headings(", ns");
    headings.extend(["Null, ns", "Over null", "Ratio"].map(String::from));
    table::head("Server CPU for each command", &["Group", "Row"], &headings);

    let (mut results, mut failures, mut bars) = (Vec::new(), Vec::new(), Vec::new());
    for group in GROUPS {
        let mut ratios = Vec::new();
        for (name, workload) in group
            .rows
            .iter()
            .filter(|(name, _)| lab.wants(group.name, name))
        {
            let (servers, workload) = (lab.start_all(group.flags)?, workload.scaled(lab.scale));
            let populated = servers
                .iter()
                .try_for_each(|server| workload.populate(server));
            let comparison =
                match populated.and_then(|()| Comparison::run(lab, &servers, &workload)) {
                    Ok(comparison) => comparison,
                    Err(error) => {
                        failures.push(format!("{name}: {error}"));
                        continue;
                    }
                };
            failures.extend(
                comparison
                    .failure(lab)
                    .map(|failure| format!("{name}: {failure}")),
            );

            let (costs, floor) = (
                comparison.costs(),
                comparison.null.map(|null| null.nanoseconds),
            );
            let over_null = costs[0].zip(floor).map(|(cost, floor)| cost / floor);
            let mut cells = table::figures(&costs);
            cells.extend([
                table::figure(floor),
                table::ratio(over_null),
                table::ratio(lab.ratio(&costs)),
            ]);
            table::row(&[group.name, name], &cells);
            ratios.extend(lab.ratio(&costs).map(|ratio| (*name, ratio)));
            results.push(([group.name, name], comparison));
        }
        if let mean @ Some(_) = table::geometric_mean(ratios.iter().map(|&(_, ratio)| ratio)) {
            let mut cells = vec![String::new(); headings.len() - 1];
            cells.push(format!("**{}**", table::ratio(mean)));
            table::row(&[group.name, "**geometric mean**"], &cells);
            bars.push((group.name, ratios));
        }
    }

    print_detail(lab, "Thousand commands a second", &results, |sample| {
        format!("{:.0}", sample.commands_per_second / 1000.0)
    });
    print_detail(
        lab,
        "Latency of a batch in µs: p50 / p99 / p99.9",
        &results,
        |sample| {
            sample
                .latencies
                .map(|latency| latency.as_micros().to_string())
                .join(" / ")
        },
    );
    if let Some(path) = chart_file {
        fs::write(path, chart::draw(&bars))?;
    }
    report_failures(&failures)
}

fn print_detail(
    lab: &Lab,
    title: &str,
    results: &[([&str; 2], Comparison)],
    cell: fn(&Sample) -> String,
) {
    table::head(
        title,
        &["Group", "Row"],
        &[lab.headings(""), vec!["Null".into()]].concat(),
    );
    for (labels, comparison) in results {
        let samples = comparison.samples.iter().map(|sample| sample.as_ref().ok());
        let cells = samples
            .chain([comparison.null.as_ref()])
            .map(|sample| sample.map_or("-".into(), cell));
        table::row(labels, &cells.collect::<Vec<_>>());
    }
}
