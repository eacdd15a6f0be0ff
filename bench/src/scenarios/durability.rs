//! Syncing, snapshots and restarts.

use std::time::{Duration, Instant};

use anyhow::ensure;
use minium_testkit::Client;

use super::{Figures, PEAK, Scenario, WAIT, call, generator, prepare, start_and_sample};
use crate::lab::{Contender, LOGGED, Lab};
use crate::process::{self, Cores, start_on};
use crate::speed::SET;
use crate::workload::Workload;

const STRINGS: Workload = SET.keys(3_000_000);
const BIG_HASH: Workload =
    Workload::new("HSET big field:{m} {v}", "HSET big field:{m} {v}").members(5_000_000);

const CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "appendfsync always, 50 clients",
        measures: &["time a write, µs"],
        run: always,
    },
    Scenario {
        name: "restart with 3M keys",
        measures: &["from the log, s", "from a snapshot, s"],
        run: restart,
    },
    Scenario {
        name: "snapshot of 3M keys under writes",
        measures: &[WAIT, PEAK],
        run: |lab, contender| snapshot(contender, &STRINGS.scaled(lab.scale)),
    },
    Scenario {
        name: "snapshot of a 5M-field hash under writes",
        measures: &[WAIT, PEAK],
        run: |lab, contender| snapshot(contender, &BIG_HASH.scaled(lab.scale)),
    },
];

fn always(lab: &Lab, contender: Contender) -> Figures {
    let flags = ["--appendonly", "yes", "--appendfsync", "always"];
    let sample = start_and_sample(
        lab,
        contender,
        &flags,
        Workload {
            setup: "",
            ..SET.depth(1)
        },
    )?;
    Ok(vec![1e6 / sample.commands_per_second])
}

fn restart(lab: &Lab, contender: Contender) -> Figures {
    let workload = STRINGS.scaled(lab.scale);
    let time = |flags: &[&str], last_command: &str| {
        let mut server = prepare(contender, flags, &workload)?;
        call(&mut server.client(), last_command)?;
        server.kill();
        let start = Instant::now();
        start_on(Cores::Server, || server.restart())?;
        let seconds = start.elapsed().as_secs_f64();
        ensure!(
            server.client().int("DBSIZE") as u64 == workload.keys,
            "keys were lost"
        );
        Ok(seconds)
    };
    Ok(vec![
        time(LOGGED, "PING")?,
        time(&["--save", "3600 1"], "SAVE")?,
    ])
}

/// Takes two snapshots, because reading a process's memory holds up both it and the clients.
fn snapshot(contender: Contender, workload: &Workload) -> Figures {
    let server = prepare(contender, &[], workload)?;
    let (mut generator, script) = (generator(&server, workload)?, workload.script());
    generator.run_for(&script, CHECK_INTERVAL)?;
    let before = process::memory(server.pid())?;
    let mut peak = before;

    let mut under_load = |watch: &mut dyn FnMut()| {
        let (mut control, mut operator) = (server.client(), server.client());
        let mut next_check = CHECK_INTERVAL;
        operator.send("BGSAVE");
        let round = generator.run_until(&script, |elapsed| {
            if elapsed < next_check {
                return false;
            }
            next_check = elapsed + CHECK_INTERVAL;
            watch();
            !is_saving(&mut control)
        });
        super::read(&mut operator).and(round)
    };
    under_load(&mut || peak = peak.max(process::memory(server.pid()).unwrap_or(0.0)))?;
    let longest = under_load(&mut || {})?.latency(1.0);
    Ok(vec![longest.as_secs_f64() * 1e3, peak / before])
}

fn is_saving(client: &mut Client) -> bool {
    client
        .text("INFO persistence")
        .contains("rdb_bgsave_in_progress:1")
}
