//! The growth of a server's proportional set size for each item loaded.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;

use crate::comparison::report_failures;
use crate::lab::{Contender, Lab};
use crate::speed::PROFILES;
use crate::workload::Workload;
use crate::{process, table};

/// Lets a server finish growing its tables, and give back the old ones.
const SETTLING: Duration = Duration::from_millis(1500);
/// The second half is loaded in this many steps, so that some end just past a table's growth.
const STEPS: u32 = 8;
/// Each removes about two thirds of the items at random, and adds them again.
const CHURN_ROUNDS: usize = 2;
const CHURN_DEPTH: usize = 512;

/// The name, the commands that add and remove an item, the keys, the members of each, and the budget.
#[rustfmt::skip]
const SHAPES: &[(&str, &str, &str, u64, u64, f64)] = &[
    ("string, 12 B key, 16 B value", "SET key:{k} {v16}", "DEL key:{k}", 2_000_000, 1, 48.0),
    ("expiring string, 13 B key, 6 B value", "SET code:{k} {v6} EX 3600", "DEL code:{k}", 2_000_000, 1, 48.0),
    ("counter, 14 B key", "INCR count:{k}", "DEL count:{k}", 2_000_000, 1, 38.0),
    ("hash of five fields", PROFILES, "DEL user:{k}", 500_000, 1, 128.0),
    ("field of one big hash, 14 B name, 16 B value", "HSET big field:{m} {v16}", "HDEL big field:{m}", 1, 2_000_000, 44.0),
    ("element of one big list, 16 B", "RPUSH big {v8}{m}", "LPOP big", 1, 4_000_000, 18.5),
    ("member of ten-integer sets", "SADD set:{k} {s}", "SREM set:{k} {s}", 200_000, 10, 8.0),
    ("member of one big set, 13 B", "SADD big user:{m}", "SREM big user:{m}", 1, 2_000_000, 24.0),
    ("member of one big integer set", "SADD big {s}", "SREM big {s}", 1, 2_000_000, 12.0),
    ("member of twenty-member sorted sets, 14 B", "ZADD set:{k} {s} field:{m}", "ZREM set:{k} field:{m}", 100_000, 20, 23.0),
    ("member of one big sorted set, 14 B", "ZADD big {s} field:{m}", "ZREM big field:{m}", 1, 1_000_000, 46.0),
];

/// Bytes for each item. Only Minium has the last two.
#[derive(Clone, Copy, Default)]
struct Costs {
    loaded: Option<f64>,
    worst_while_growing: Option<f64>,
    after_churn: Option<f64>,
}

pub fn run(lab: &Lab) -> Result<()> {
    let more = [
        "Ratio",
        "Minium at its worst size, B",
        "After churn, B",
        "Budget, B",
    ];
    let headings = [lab.headings(", B"), more.map(String::from).into()].concat();
    table::head("Memory for each item", &["Shape"], &headings);

    let mut failures = Vec::new();
    for &(name, add, remove, keys, members, budget) in
        SHAPES.iter().filter(|shape| lab.wants("memory", shape.0))
    {
        let workload = Workload::new(add, remove)
            .keys(keys)
            .members(members)
            .depth(CHURN_DEPTH)
            .scaled(lab.scale);
        let measure = |contender: &Contender| {
            measure(*contender, &workload)
                .map_err(|error| failures.push(format!("{name}: {}: {error}", contender.name())))
                .unwrap_or_default()
        };
        let costs: Vec<_> = lab.contenders.iter().map(measure).collect();
        let loaded: Vec<_> = costs.iter().map(|costs| costs.loaded).collect();
        let own = [costs[0].worst_while_growing, costs[0].after_churn];
        let missed = own.iter().flatten().any(|cost| *cost > budget);

        let mut cells = table::figures(&loaded);
        cells.push(table::ratio(lab.ratio(&loaded)));
        cells.extend(table::figures(&own));
        cells.push(format!("{budget}{}", if missed { " (missed)" } else { "" }));
        table::row(&[name], &cells);
    }
    report_failures(&failures)
}

fn measure(contender: Contender, workload: &Workload) -> Result<Costs> {
    let server = contender.start(&[])?;
    let (before, items) = (
        process::memory(server.pid())?,
        workload.keys * workload.members,
    );
    let load = |share: Range<f64>| {
        workload.populate_share(&server, share.clone())?;
        thread::sleep(SETTLING);
        anyhow::Ok((process::memory(server.pid())? - before) / (items as f64 * share.end))
    };
    if contender.is_peer() {
        return Ok(Costs {
            loaded: Some(load(0.0..1.0)?),
            ..Costs::default()
        });
    }

    let mut growing = vec![load(0.0..0.5)?];
    let share = |step: u32| f64::from(step) / f64::from(2 * STEPS);
    for step in STEPS..2 * STEPS {
        growing.push(load(share(step)..share(step + 1))?);
    }
    let (mut random, mut after_churn) = (Rng::with_seed(1), None);
    for _ in 0..CHURN_ROUNDS {
        workload.play(&server, items, Duration::ZERO, &mut random)?;
        after_churn = Some(load(0.0..1.0)?);
    }
    Ok(Costs {
        loaded: growing.last().copied(),
        worst_while_growing: growing.into_iter().reduce(f64::max),
        after_churn,
    })
}
