//! Measurements that need more than a workload. In every one, less is better.

mod console;
mod durability;
mod memory;
mod messaging;
mod operation;
mod pauses;
mod replication;

use anyhow::Result;
use minium_testkit::{Client, Server, Value};

use crate::comparison::{Sample, report_failures};
use crate::lab::{Contender, Lab};
use crate::load::{Generator, connect};
use crate::table;
use crate::workload::Workload;

/// One figure for each of a scenario's measures.
type Figures = Result<Vec<f64>>;

struct Scenario {
    name: &'static str,
    measures: &'static [&'static str],
    /// Returns no figures for a server that the scenario does not apply to.
    run: fn(&Lab, Contender) -> Figures,
}

const GROUPS: &[(&str, &[Scenario])] = &[
    ("durability", durability::SCENARIOS),
    ("pauses", pauses::SCENARIOS),
    ("messaging", messaging::SCENARIOS),
    ("memory", memory::SCENARIOS),
    ("operation", operation::SCENARIOS),
    ("replication", replication::SCENARIOS),
    ("console", console::SCENARIOS),
];

const CPU: &str = "server CPU a command, ns";
const WAIT: &str = "longest wait, ms";
const PEAK: &str = "peak memory over memory before";

pub fn run(lab: &Lab) -> Result<()> {
    let headings = [lab.headings(""), vec!["Ratio".into()]].concat();
    table::head("Scenarios", &["Scenario", "Measure"], &headings);
    let mut failures = Vec::new();
    for (group, scenarios) in GROUPS {
        for scenario in scenarios
            .iter()
            .filter(|scenario| lab.wants(group, scenario.name))
        {
            let measure = |contender: &Contender| {
                (scenario.run)(lab, *contender).unwrap_or_else(|error| {
                    failures.push(format!("{}: {}: {error}", scenario.name, contender.name()));
                    Vec::new()
                })
            };
            let figures: Vec<_> = lab.contenders.iter().map(measure).collect();
            for (index, measure) in scenario.measures.iter().enumerate() {
                let costs: Vec<_> = figures.iter().map(|own| own.get(index).copied()).collect();
                let cells = [
                    table::figures(&costs),
                    vec![table::ratio(lab.ratio(&costs))],
                ]
                .concat();
                table::row(&[scenario.name, measure], &cells);
            }
        }
    }
    report_failures(&failures)
}

/// A server that holds the workload's data.
fn prepare(contender: Contender, flags: &[&str], workload: &Workload) -> Result<Server> {
    let server = contender.start(flags)?;
    workload.populate(&server)?;
    Ok(server)
}

fn generator(server: &Server, workload: &Workload) -> Result<Generator> {
    Generator::new(connect(server.port(), None, workload.connections, b"")?)
}

/// The median of the lab's rounds.
fn sample(
    lab: &Lab,
    server: &Server,
    mut generator: Generator,
    workload: &Workload,
) -> Result<Sample> {
    let script = workload.script();
    // Keeps the cost of accepting and settling the connections out of the first round.
    generator.run_for(&script, lab.round / 8)?;
    let rounds = (0..lab.rounds).map(|_| Sample::take(server, &mut generator, &script, lab.round));
    Ok(Sample::median(rounds.collect::<Result<_>>()?))
}

fn start_and_sample(
    lab: &Lab,
    contender: Contender,
    flags: &[&str],
    workload: Workload,
) -> Result<Sample> {
    let workload = workload.scaled(lab.scale);
    let server = prepare(contender, flags, &workload)?;
    sample(lab, &server, generator(&server, &workload)?, &workload)
}

/// Reads a reply that must not be an error.
fn read(client: &mut Client) -> Result<Value> {
    match client.try_read()? {
        Value::Error(message) => anyhow::bail!("-{}", message.escape_ascii()),
        reply => Ok(reply),
    }
}

fn call(client: &mut Client, command: &str) -> Result<Value> {
    client.send(command);
    read(client)
}
