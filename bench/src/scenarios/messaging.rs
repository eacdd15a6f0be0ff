//! Publishing, hand-offs and queues with acknowledgement.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use minium_resp::encode_command;
use minium_testkit::{Client, Value};

use super::{CPU, Figures, Scenario, call, generator, read, sample};
use crate::lab::{Contender, LOGGED, Lab};
use crate::load::{Audience, Generator, connect};
use crate::process::cpu_time;
use crate::workload::Workload;

const CLIENTS: usize = 50;
const DEPTH: usize = 32;
const CROWD: u64 = 10_000;
const JOB_CPU: &str = "server CPU a job, ns";

pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "PUBLISH to 50 subscribers",
        measures: &[CPU],
        run: |lab, contender| publish(lab, contender, DEPTH),
    },
    Scenario {
        name: "PUBLISH to 50 subscribers, unpipelined",
        measures: &[CPU],
        run: |lab, contender| publish(lab, contender, 1),
    },
    Scenario {
        name: "LPUSH to BRPOP",
        measures: &[JOB_CPU],
        run: |lab, contender| hand_off(lab, contender, DEPTH),
    },
    Scenario {
        name: "LPUSH to BRPOP, unpipelined",
        measures: &[JOB_CPU],
        run: |lab, contender| hand_off(lab, contender, 1),
    },
    Scenario {
        name: "push, take and acknowledge, logged",
        measures: &[JOB_CPU],
        run: |lab, contender| acknowledged(lab, contender, 0),
    },
    Scenario {
        name: "push, take and acknowledge, 1M jobs open",
        measures: &[JOB_CPU],
        run: |lab, contender| acknowledged(lab, contender, lab.scaled(1_000_000)),
    },
    Scenario {
        name: "BullMQ job, added and completed, logged",
        measures: &[JOB_CPU],
        run: bullmq,
    },
    Scenario {
        name: "PUBLISH beside 10,000 subscribers",
        measures: &[CPU],
        run: |lab, contender| {
            in_a_crowd(lab, contender, "SUBSCRIBE room:{k}", "PUBLISH news {v64}")
        },
    },
    Scenario {
        name: "PUBLISH beside 10,000 patterns",
        measures: &[CPU],
        run: |lab, contender| {
            in_a_crowd(
                lab,
                contender,
                "PSUBSCRIBE room:{k}:*",
                "PUBLISH news {v64}",
            )
        },
    },
    Scenario {
        name: "LPUSH + RPOP beside 10,000 blocked clients",
        measures: &[CPU],
        run: |lab, contender| {
            in_a_crowd(
                lab,
                contender,
                "BRPOP idle:{k} 0",
                "LPUSH jobs {v64}; RPOP jobs",
            )
        },
    },
];

fn publish(lab: &Lab, contender: Contender, depth: usize) -> Figures {
    let workload = Workload::new("", "PUBLISH news {v64}").depth(depth);
    with_audience(lab, contender, workload, |port| {
        let streams = connect(port, None, CLIENTS, b"SUBSCRIBE news\r\n")?;
        Ok(Audience {
            streams,
            request: b"",
            deliveries_per_command: CLIENTS as u64,
        })
    })
}

fn hand_off(lab: &Lab, contender: Contender, depth: usize) -> Figures {
    let workload = Workload::new("", "LPUSH jobs {v64}").depth(depth);
    with_audience(lab, contender, workload, |port| {
        Ok(Audience {
            streams: connect(port, None, CLIENTS, b"")?,
            request: b"*3\r\n$5\r\nBRPOP\r\n$4\r\njobs\r\n$1\r\n0\r\n",
            deliveries_per_command: 1,
        })
    })
}

fn with_audience(
    lab: &Lab,
    contender: Contender,
    workload: Workload,
    audience: fn(u16) -> Result<Audience>,
) -> Figures {
    let server = contender.start(&[])?;
    let generator = Generator::with_audience(
        connect(server.port(), None, 1, b"")?,
        audience(server.port())?,
    )?;
    Ok(vec![
        sample(lab, &server, generator, &workload)?.nanoseconds,
    ])
}

/// Runs `run` while many clients wait with `wait`, each for something that never comes.
fn in_a_crowd(lab: &Lab, contender: Contender, wait: &str, run: &'static str) -> Figures {
    let server = contender.start(&[])?;
    server.client().call("CONFIG SET maxclients 15000");
    let join = |number| {
        let mut client = server.client();
        client.send(wait.replace("{k}", &format!("{number:08}")));
        client
    };
    let _crowd: Vec<_> = (0..lab.scaled(CROWD)).map(join).collect();
    let workload = Workload::new("", run).connections(4);
    Ok(vec![
        sample(lab, &server, generator(&server, &workload)?, &workload)?.nanoseconds,
    ])
}

/// How a server does a queue with acknowledgements.
struct Queue {
    create: &'static str,
    push: &'static str,
    take: &'static str,
    /// Where the receipt is in the reply to `take`.
    receipt: &'static [usize],
    acknowledge: &'static str,
}

const LEASES: Queue = Queue {
    create: "PING",
    push: "LPUSH jobs a-job-of-24-bytes-in-all",
    take: "QUEUE.TAKE jobs RIGHT 600000",
    receipt: &[0, 0],
    acknowledge: "QUEUE.ACK jobs",
};

const STREAM: Queue = Queue {
    create: "XGROUP CREATE jobs workers $ MKSTREAM",
    push: "XADD jobs * job a-job-of-24-bytes-in-all",
    take: "XREADGROUP GROUP workers worker COUNT 1 STREAMS jobs >",
    receipt: &[0, 1, 0, 0],
    acknowledge: "XACK jobs workers",
};

impl Queue {
    /// Pushes and takes a batch of jobs on each client, and acknowledges them if asked to.
    fn cycle(&self, clients: &mut [Client], acknowledge: bool) -> Result<u64> {
        let mut batch = Vec::new();
        for command in [[self.push; DEPTH], [self.take; DEPTH]].as_flattened() {
            encode_command(&mut batch, words(command));
        }
        clients
            .iter_mut()
            .for_each(|client| client.send_raw(&batch));
        for client in clients.iter_mut() {
            let replies: Vec<_> = (0..2 * DEPTH)
                .map(|_| read(client))
                .collect::<Result<_>>()?;
            batch.clear();
            for taken in replies[DEPTH..].iter().filter(|_| acknowledge) {
                let receipt = self.receipt_in(taken).context("no job was taken")?;
                encode_command(
                    &mut batch,
                    [words(self.acknowledge), vec![&receipt]].concat(),
                );
            }
            client.send_raw(&batch);
        }
        for client in clients.iter_mut().filter(|_| acknowledge) {
            for _ in 0..DEPTH {
                anyhow::ensure!(read(client)? == Value::Int(1), "a job was not acknowledged");
            }
        }
        Ok((clients.len() * DEPTH) as u64)
    }

    fn receipt_in(&self, reply: &Value) -> Option<Vec<u8>> {
        match self
            .receipt
            .iter()
            .try_fold(reply, |value, &index| value.as_slice()?.get(index))?
        {
            Value::Int(number) => Some(number.to_string().into()),
            text => text.as_bytes().map(Vec::from),
        }
    }
}

fn words(command: &str) -> Vec<&[u8]> {
    command.split(' ').map(str::as_bytes).collect()
}

/// Minium's leases against the peers' consumer groups.
fn acknowledged(lab: &Lab, contender: Contender, left_open: u64) -> Figures {
    let queue = if contender.is_peer() { STREAM } else { LEASES };
    let server = contender.start(LOGGED)?;
    let mut clients: Vec<_> = (0..CLIENTS).map(|_| server.client()).collect();
    call(&mut clients[0], queue.create)?;
    let (mut open, mut jobs) = (0, 0);
    while open < left_open {
        open += queue.cycle(&mut clients, false)?;
    }
    let (start, before) = (Instant::now(), cpu_time(server.pid()));
    while start.elapsed() < lab.round * lab.rounds as u32 {
        jobs += queue.cycle(&mut clients, true)?;
    }
    Ok(vec![
        (cpu_time(server.pid()) - before).as_nanos() as f64 / jobs as f64,
    ])
}

/// The real library, on the load generator's core.
fn bullmq(lab: &Lab, contender: Contender) -> Figures {
    let (server, jobs) = (contender.start(LOGGED)?, lab.scaled(50_000));
    let before = cpu_time(server.pid());
    let status = Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/bullmq.js"))
        .args([server.port().to_string(), jobs.to_string()])
        .status()
        .context("cannot run node")?;
    let spent = cpu_time(server.pid()) - before;
    anyhow::ensure!(status.success(), "BullMQ failed; it needs `npm ci`");

    let completed = call(&mut server.client(), "ZCARD bull:jobs:completed")?;
    anyhow::ensure!(completed == Value::Int(jobs as i64), "jobs are missing");
    Ok(vec![spent.as_nanos() as f64 / jobs as f64])
}
