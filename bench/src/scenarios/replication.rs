//! A primary with one replica of its own kind. The replica shares the load generator's core.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use minium_testkit::{PATIENCE, Server, Value};

use super::{Figures, PEAK, Scenario, call, generator, prepare};
use crate::lab::{Contender, Lab};
use crate::process::{self, Cores, cpu_time};
use crate::speed::SET;

/// Without this the peers wait five seconds for more replicas.
const NO_DELAY: &str = "CONFIG SET repl-diskless-sync-delay 0";

const CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "SET with a replica",
        measures: &["primary's CPU a write, ns", "replica's CPU a write, ns"],
        run: streaming,
    },
    Scenario {
        name: "full sync of 5M keys",
        measures: &["time, s", PEAK],
        run: full_sync,
    },
];

/// Starts a replica and waits until it has caught up, calling `watch` meanwhile.
fn attach(
    contender: Contender,
    primary: &Server,
    mut watch: impl FnMut(),
) -> Result<(Server, Duration)> {
    primary.client().call(NO_DELAY);
    let replica = contender.start_on(Cores::Client, &[])?;
    let (mut client, start) = (replica.client(), Instant::now());
    call(
        &mut client,
        &format!("REPLICAOF 127.0.0.1 {}", primary.port()),
    )?;
    while !client
        .text("INFO replication")
        .contains("master_link_status:up")
    {
        ensure!(
            start.elapsed() < 10 * PATIENCE,
            "the replica did not catch up"
        );
        watch();
        thread::sleep(CHECK_INTERVAL);
    }
    Ok((replica, start.elapsed()))
}

fn await_replica(primary: &Server) -> Result<()> {
    let mut client = primary.client();
    call(&mut client, "SET marker 1")?;
    ensure!(
        call(&mut client, "WAIT 1 30000")? == Value::Int(1),
        "the replica fell behind"
    );
    Ok(())
}

fn streaming(lab: &Lab, contender: Contender) -> Figures {
    let workload = SET.scaled(lab.scale);
    let primary = prepare(contender, &[], &workload)?;
    let (replica, _) = attach(contender, &primary, || {})?;
    await_replica(&primary)?;

    let (mut generator, script) = (generator(&primary, &workload)?, workload.script());
    let before = [&primary, &replica].map(|server| (server.pid(), cpu_time(server.pid())));
    let round = generator.run_for(&script, lab.round * lab.rounds as u32)?;
    await_replica(&primary)?;
    Ok(before
        .map(|(pid, before)| round.nanoseconds_each(cpu_time(pid).saturating_sub(before)))
        .to_vec())
}

fn full_sync(lab: &Lab, contender: Contender) -> Figures {
    let workload = SET.keys(5_000_000).scaled(lab.scale);
    let primary = prepare(contender, &[], &workload)?;
    let before = process::memory(primary.pid())?;
    let mut peak = before;
    let watch = || peak = peak.max(process::memory(primary.pid()).unwrap_or(0.0));
    let (replica, time) = attach(contender, &primary, watch)?;
    ensure!(
        replica.client().int("DBSIZE") as u64 == workload.keys,
        "keys were lost"
    );
    Ok(vec![time.as_secs_f64(), peak / before])
}
