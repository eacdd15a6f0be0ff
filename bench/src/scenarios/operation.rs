//! TLS, idleness and a second worker.

use std::thread;
use std::time::Duration;

use minium_net::{TlsClient, TlsSettings, Verification};
use minium_testkit::{Certificates, Port};

use super::{CPU, Figures, Scenario, generator, prepare, sample};
use crate::lab::{Contender, Lab};
use crate::load::{Generator, connect};
use crate::process::{self, Cores};
use crate::speed::GET;
use crate::workload::Workload;

const IDLE_CONNECTIONS: usize = 5_000;

/// Long enough for the peers to shrink the buffers of idle connections.
const IDLE_TIME: Duration = Duration::from_secs(4);

/// Heavy for the server and light for the load generator, which has to share a core.
const HEAVY: Workload = Workload::new(
    "SADD a:{k} m:{m}; SADD b:{k} m:{m}",
    "SINTERCARD 2 a:{k} b:{k}",
)
.members(1000);

const TIMES: &[&str] = &[
    "time a command with one, ns",
    "with two, ns",
    "two over one",
];

pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "GET over TLS",
        measures: &[CPU],
        run: |lab, contender| tls(lab, contender, GET),
    },
    Scenario {
        name: "GET over TLS, unpipelined",
        measures: &[CPU],
        run: |lab, contender| tls(lab, contender, GET.depth(1)),
    },
    Scenario {
        name: "5,000 idle connections",
        measures: &["memory for each, B", "CPU a second, µs"],
        run: idle,
    },
    Scenario {
        name: "two workers, 500 pairs of sets",
        measures: TIMES,
        run: |lab, contender| workers(lab, contender, HEAVY.keys(500)),
    },
    Scenario {
        name: "two workers, one hot key",
        measures: TIMES,
        run: |lab, contender| workers(lab, contender, Workload::new("", "INCR hot").depth(128)),
    },
];

fn tls(lab: &Lab, contender: Contender, workload: Workload) -> Figures {
    let (certificates, port, workload) = (
        Certificates::generate(),
        Port::reserve(),
        workload.scaled(lab.scale),
    );
    let number = port.number().to_string();
    let flags = [
        &certificates.flags()[..],
        &["--tls-port", &number, "--tls-auth-clients", "no"],
    ]
    .concat();
    let server = prepare(contender, &flags, &workload)?;

    let settings = TlsSettings {
        ca_cert_file: Some(certificates.authority.clone().into()),
        ..TlsSettings::default()
    };
    let client = TlsClient::new(&settings, Verification::Host)?;
    let generator = Generator::new(connect(
        port.number(),
        Some(&client),
        workload.connections,
        b"",
    )?)?;
    Ok(vec![
        sample(lab, &server, generator, &workload)?.nanoseconds,
    ])
}

fn idle(lab: &Lab, contender: Contender) -> Figures {
    let server = contender.start(&[])?;
    let before = process::memory(server.pid())?;
    let connections = connect(server.port(), None, IDLE_CONNECTIONS, b"GET key\r\n")?;
    thread::sleep(IDLE_TIME);
    let bytes = (process::memory(server.pid())? - before) / connections.len() as f64;

    let (start, length) = (
        process::cpu_time(server.pid()),
        lab.round * lab.rounds as u32,
    );
    thread::sleep(length);
    let cpu = process::cpu_time(server.pid()).saturating_sub(start);
    Ok(vec![bytes, cpu.div_duration_f64(length) * 1e6])
}

fn workers(lab: &Lab, contender: Contender, workload: Workload) -> Figures {
    if contender.is_peer() {
        return Ok(Vec::new());
    }
    let time = |cores, threads| {
        let server = contender.start_on(cores, &["--threads", threads])?;
        workload.populate(&server)?;
        let sample = sample(lab, &server, generator(&server, &workload)?, &workload)?;
        anyhow::Ok(1e9 / sample.commands_per_second)
    };
    let (one, two) = (time(Cores::Server, "1")?, time(Cores::Both, "2")?);
    Ok(vec![one, two, two / one])
}
