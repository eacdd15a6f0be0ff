//! Eviction, and how resident memory follows the data.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use minium_testkit::Server;

use super::{CPU, Figures, Scenario, call, generator, prepare, sample};
use crate::lab::{Contender, Lab};
use crate::process;
use crate::speed::SET;
use crate::workload::Workload;

const MEGABYTE: u64 = 1 << 20;
/// So many that nearly every write is to a new key.
const ENDLESS_KEYS: u64 = 100_000_000;
const DEPTH: usize = 512;

/// Recency is kept in seconds, so all servers get the trace at the same pace.
const HALF_TRACE_TIME: Duration = Duration::from_secs(10);
const CALIBRATIONS: usize = 2;

const VALUE_BYTES: [usize; 7] = [40, 200, 1000, 5000, 1000, 200, 40];
const READINGS_PER_SIZE: u64 = 24;

/// Longer than the peers' allocator keeps free pages.
const RELEASE_TIME: Duration = Duration::from_secs(15);

const MISSES: &[&str] = &["misses, %", "resident, MB"];
const OVER_LIMIT: &[&str] = &["peak memory over maxmemory"];

pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "SET under eviction",
        measures: &[CPU],
        run: evicting_writes,
    },
    Scenario {
        name: "Zipf trace, allkeys-lru",
        measures: MISSES,
        run: |lab, contender| zipf(lab, contender, "allkeys-lru"),
    },
    Scenario {
        name: "Zipf trace, allkeys-lfu",
        measures: MISSES,
        run: |lab, contender| zipf(lab, contender, "allkeys-lfu"),
    },
    Scenario {
        name: "values from 40 B to 5 KB and back, allkeys-lru",
        measures: OVER_LIMIT,
        run: |lab, contender| shifting_sizes(lab, contender, "allkeys-lru"),
    },
    Scenario {
        name: "values from 40 B to 5 KB and back, allkeys-random",
        measures: OVER_LIMIT,
        run: |lab, contender| shifting_sizes(lab, contender, "allkeys-random"),
    },
    Scenario {
        name: "deleting nine keys in ten",
        measures: &["memory after over memory before"],
        run: mass_deletion,
    },
];

fn start_limited(contender: Contender, bytes: u64, policy: &str) -> Result<Server> {
    contender.start(&[
        "--maxmemory",
        &bytes.to_string(),
        "--maxmemory-policy",
        policy,
    ])
}

fn evicting_writes(lab: &Lab, contender: Contender) -> Figures {
    let limit = lab.scaled(32 * MEGABYTE).max(8 * MEGABYTE);
    let server = start_limited(contender, limit, "allkeys-lru")?;
    SET.scaled(lab.scale).populate(&server)?;
    let workload = SET.keys(ENDLESS_KEYS);
    Ok(vec![
        sample(lab, &server, generator(&server, &workload)?, &workload)?.nanoseconds,
    ])
}

/// A cache that is filled on each miss. Each server gets the limit that makes it equally large.
fn zipf(lab: &Lab, contender: Contender, policy: &str) -> Figures {
    let target = lab.scaled(80 * MEGABYTE).max(32 * MEGABYTE);
    let (keys, half_trace) = (target / 8, target / 32);
    let trace = Workload {
        skewed: true,
        ..Workload::new("", "GET key:{k}; SET key:{k} {v100} NX")
            .keys(keys)
            .depth(DEPTH)
    };
    let warm = |limit: u64, length: Duration, random: &mut Rng| {
        let server = start_limited(contender, limit, policy)?;
        trace.play(&server, half_trace, length, random)?;
        anyhow::Ok(server)
    };

    let mut limit = target * 3 / 4;
    for _ in 0..CALIBRATIONS {
        let server = warm(limit, Duration::ZERO, &mut Rng::with_seed(1))?;
        limit = (limit + target).saturating_sub(process::memory(server.pid())? as u64);
    }

    let mut random = Rng::with_seed(1);
    let server = warm(limit, HALF_TRACE_TIME, &mut random)?;
    let mut client = server.client();
    call(&mut client, "CONFIG RESETSTAT")?;
    trace.play(&server, half_trace, HALF_TRACE_TIME, &mut random)?;
    Ok(vec![
        client.info_int("keyspace_misses") as f64 / half_trace as f64 * 100.0,
        process::memory(server.pid())? / MEGABYTE as f64,
    ])
}

fn shifting_sizes(lab: &Lab, contender: Contender, policy: &str) -> Figures {
    let limit = lab.scaled(256 * MEGABYTE).max(16 * MEGABYTE);
    let server = start_limited(contender, limit, policy)?;
    let (mut random, mut peak) = (Rng::with_seed(1), 0.0f64);
    for value_bytes in VALUE_BYTES {
        let writes = Workload {
            value_bytes,
            ..Workload::new("", "SET key:{k} {v}")
                .keys(ENDLESS_KEYS)
                .depth(DEPTH / 4)
        };
        // The values alone would fill the limit.
        let units = limit / value_bytes as u64 / READINGS_PER_SIZE;
        for _ in 0..READINGS_PER_SIZE {
            writes.play(&server, units, Duration::ZERO, &mut random)?;
            peak = peak.max(process::memory(server.pid())?);
        }
    }
    Ok(vec![peak / limit as f64])
}

fn mass_deletion(lab: &Lab, contender: Contender) -> Figures {
    let workload = Workload::new("SET key:{k} {v200}", "DEL key:{k}")
        .keys(1_000_000)
        .depth(DEPTH)
        .scaled(lab.scale);
    let server = prepare(contender, &[], &workload)?;
    let before = process::memory(server.pid())?;
    // This many random draws miss a tenth of the keys.
    let draws = (workload.keys as f64 * 10f64.ln()) as u64;
    workload.play(&server, draws, Duration::ZERO, &mut Rng::with_seed(1))?;
    thread::sleep(RELEASE_TIME);
    Ok(vec![process::memory(server.pid())? / before])
}
