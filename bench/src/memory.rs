//! The growth of a server's proportional set size for each item loaded.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::comparison::report_failures;
use crate::lab::{Contender, Lab};
use crate::speed::PROFILES;
use crate::workload::Workload;
use crate::{process, table};

/// Lets a server finish growing its tables.
const SETTLING: Duration = Duration::from_millis(500);

/// The name, the command that adds an item, the keys, the members of each, and Minium's budget.
#[rustfmt::skip]
const SHAPES: &[(&str, &str, u64, u64, f64)] = &[
    ("string, 12 B key, 16 B value", "SET key:{k} {v16}", 2_000_000, 1, 48.0),
    ("expiring string, 13 B key, 6 B value", "SET code:{k} {v6} EX 3600", 2_000_000, 1, 48.0),
    ("counter, 14 B key", "INCR count:{k}", 2_000_000, 1, 38.0),
    ("hash of five fields", PROFILES, 500_000, 1, 128.0),
    ("field of one big hash, 14 B name, 16 B value", "HSET big field:{m} {v16}", 1, 2_000_000, 44.0),
    ("element of one big list, 16 B", "RPUSH big {v8}{m}", 1, 4_000_000, 18.5),
    ("member of ten-integer sets", "SADD set:{k} {s}", 200_000, 10, 8.0),
    ("member of one big set, 13 B", "SADD big user:{m}", 1, 2_000_000, 24.0),
    ("member of one big integer set", "SADD big {s}", 1, 2_000_000, 12.0),
    ("member of twenty-member sorted sets, 14 B", "ZADD set:{k} {s} field:{m}", 100_000, 20, 23.0),
    ("member of one big sorted set, 14 B", "ZADD big {s} field:{m}", 1, 1_000_000, 46.0),
];

pub fn run(lab: &Lab) -> Result<()> {
    let headings = [
        lab.headings(", B"),
        vec!["Budget, B".into(), "Ratio".into()],
    ]
    .concat();
    table::head("Memory for each item", &["Shape"], &headings);

    let mut failures = Vec::new();
    for &(name, command, keys, members, budget) in
        SHAPES.iter().filter(|shape| lab.wants("memory", shape.0))
    {
        let workload = Workload::new(command, "")
            .keys(keys)
            .members(members)
            .scaled(lab.scale);
        let measure = |contender: &Contender| {
            let bytes = bytes_each(*contender, &workload);
            bytes
                .map_err(|error| failures.push(format!("{name}: {}: {error}", contender.name())))
                .ok()
        };
        let costs: Vec<_> = lab.contenders.iter().map(measure).collect();
        let missed = !lab.contenders[0].is_peer() && costs[0].is_some_and(|cost| cost > budget);
        let mut cells = table::figures(&costs);
        cells.push(format!("{budget}{}", if missed { " (missed)" } else { "" }));
        cells.push(table::ratio(lab.ratio(&costs)));
        table::row(&[name], &cells);
    }
    report_failures(&failures)
}

fn bytes_each(contender: Contender, workload: &Workload) -> Result<f64> {
    let server = contender.start(&[])?;
    let before = process::memory(server.pid())?;
    workload.populate(&server)?;
    thread::sleep(SETTLING);
    Ok((process::memory(server.pid())? - before) / (workload.keys * workload.members) as f64)
}
