//! The longest wait of a client while the server does something big.

use std::time::{Duration, Instant, SystemTime};

use anyhow::ensure;

use super::{Figures, Scenario, WAIT, generator, prepare, read};
use crate::lab::{Contender, Lab};
use crate::replies::exchange;
use crate::speed::SET;
use crate::workload::Workload;

const BYSTANDER: Workload = Workload::new("", "GET other:{k}")
    .keys(10_000)
    .depth(1)
    .connections(1);

/// Long enough for the work that a server goes on with in the background.
const WATCH: Duration = Duration::from_secs(2);

/// The time allowed for giving one key its deadline.
const LEAD_EACH: Duration = Duration::from_micros(3);

pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "growth to 2M keys",
        measures: &[WAIT],
        run: growth,
    },
    Scenario {
        name: "DEL of 5M members",
        measures: &[WAIT],
        run: |lab, contender| {
            during(
                lab,
                contender,
                Workload::new("SADD big user:{m}", "DEL big").members(5_000_000),
            )
        },
    },
    Scenario {
        name: "FLUSHALL ASYNC of 2M keys",
        measures: &[WAIT],
        run: |lab, contender| {
            during(
                lab,
                contender,
                Workload {
                    run: "FLUSHALL ASYNC",
                    ..SET.keys(2_000_000)
                },
            )
        },
    },
    Scenario {
        name: "2M keys expiring at once",
        measures: &[WAIT],
        run: expiry,
    },
];

fn milliseconds(wait: Duration) -> Figures {
    Ok(vec![wait.as_secs_f64() * 1e3])
}

/// The writer is its own bystander: each of its batches is short.
fn growth(lab: &Lab, contender: Contender) -> Figures {
    let server = contender.start(&[])?;
    let script = Workload::new("", "SET key:{u} {v}").script_of(lab.scaled(2_200_000));
    let (client, mut longest) = (server.client(), Duration::ZERO);
    for batch in &script.batches {
        let start = Instant::now();
        exchange(&client, batch, script.commands_per_batch as u64)?;
        longest = longest.max(start.elapsed());
    }
    milliseconds(longest)
}

/// Runs the workload's command once.
fn during(lab: &Lab, contender: Contender, workload: Workload) -> Figures {
    let server = prepare(contender, &[], &workload.scaled(lab.scale))?;
    let (mut operator, mut command) = (server.client(), Some(workload.run));
    let round = generator(&server, &BYSTANDER)?.run_until(&BYSTANDER.script(), |elapsed| {
        if let Some(command) = command.take() {
            operator.send(command);
        }
        elapsed >= WATCH
    })?;
    read(&mut operator)?;
    milliseconds(round.latency(1.0))
}

fn expiry(lab: &Lab, contender: Contender) -> Figures {
    let (server, keys) = (contender.start(&[])?, lab.scaled(2_000_000));
    let deadline = SystemTime::now() + LEAD_EACH * keys as u32 + WATCH / 4;
    let at = deadline.duration_since(SystemTime::UNIX_EPOCH)?.as_millis();
    let setup = format!("SET key:{{k}} {{v}} PXAT {at}").leak();
    Workload::new(setup, "").keys(keys).populate(&server)?;
    let mut control = server.client();
    ensure!(
        control.int("DBSIZE") as u64 == keys,
        "the keys expired while they were loaded"
    );

    let (mut generator, script) = (generator(&server, &BYSTANDER)?, BYSTANDER.script());
    std::thread::sleep(
        deadline
            .duration_since(SystemTime::now() + WATCH / 20)
            .unwrap_or_default(),
    );
    let mut longest = Duration::ZERO;
    while control.int("DBSIZE") > 0 {
        longest = longest.max(generator.run_for(&script, WATCH / 2)?.latency(1.0));
    }
    milliseconds(longest)
}
