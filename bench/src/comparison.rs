//! One workload on every server, in interleaved rounds.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use minium_testkit::Server;

use crate::lab::Lab;
use crate::load::{Generator, Round, connect};
use crate::null::NullServer;
use crate::process::cpu_time;
use crate::workload::{Script, Workload};

/// How far two servers may differ in the number of values that they reply with. It is not zero
/// because they get through different amounts of the script.
const VALUES_TOLERANCE: f64 = 0.2;

#[derive(Clone, Copy)]
pub struct Sample {
    /// Server CPU for each command.
    pub nanoseconds: f64,
    pub commands_per_second: f64,
    /// The median, the 99th and the 99.9th percentile of a batch.
    pub latencies: [Duration; 3],
    values: f64,
    reply_bytes: f64,
}

impl Sample {
    pub fn new(round: &Round, cpu: Duration) -> Self {
        let commands = round.commands as f64;
        Self {
            nanoseconds: round.nanoseconds_each(cpu),
            commands_per_second: commands / round.elapsed.as_secs_f64(),
            latencies: [0.5, 0.99, 0.999].map(|quantile| round.latency(quantile)),
            values: round.values as f64 / commands,
            reply_bytes: round.reply_bytes as f64 / commands,
        }
    }

    pub fn take(
        server: &Server,
        generator: &mut Generator,
        script: &Script,
        length: Duration,
    ) -> Result<Self> {
        let before = cpu_time(server.pid());
        let round = generator.run_for(script, length)?;
        Ok(Self::new(
            &round,
            cpu_time(server.pid()).saturating_sub(before),
        ))
    }

    /// The round with the median CPU.
    pub fn median(mut samples: Vec<Self>) -> Self {
        samples.sort_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds));
        samples[samples.len() / 2]
    }
}

pub struct Comparison {
    /// One for each contender.
    pub samples: Vec<Result<Sample>>,
    pub null: Option<Sample>,
}

impl Comparison {
    /// The servers must hold the workload's data already.
    pub fn run(lab: &Lab, servers: &[Server], workload: &Workload) -> Result<Self> {
        let script = workload.script();
        let greeting: &[u8] = if workload.resp3 { b"HELLO 3\r\n" } else { b"" };
        let warm_up = |server: &Server| {
            let mut generator = Generator::new(connect(
                server.port(),
                None,
                workload.connections,
                greeting,
            )?)?;
            let sample = Sample::take(server, &mut generator, &script, lab.round / 8)?;
            Ok((generator, vec![sample]))
        };
        let mut runs: Vec<Result<_>> = servers.iter().map(warm_up).collect();
        let reply_bytes = runs
            .iter_mut()
            .flatten()
            .filter_map(|(_, samples)| samples.pop())
            .map(|sample| sample.reply_bytes);
        let mut null = reply_bytes
            .reduce(f64::min)
            .map(|bytes| {
                let bytes = (bytes * script.commands_per_batch as f64) as usize;
                NullServer::start(&script, bytes, workload.connections)
            })
            .transpose()?;

        let mut floor = Vec::new();
        for _ in 0..lab.rounds {
            for (run, server) in runs.iter_mut().zip(servers) {
                let Ok((generator, samples)) = run else {
                    continue;
                };
                match Sample::take(server, generator, &script, lab.round) {
                    Ok(sample) => samples.push(sample),
                    Err(error) => *run = Err(error),
                }
            }
            if let Some(null) = &mut null {
                floor.push(null.sample(lab.round)?);
            }
        }
        let mut samples: Vec<_> = runs
            .into_iter()
            .map(|run| Ok(Sample::median(run?.1)))
            .collect();
        reject_disagreement(&mut samples);
        Ok(Self {
            samples,
            null: null.map(|_| Sample::median(floor)),
        })
    }

    pub fn costs(&self) -> Vec<Option<f64>> {
        self.samples
            .iter()
            .map(|sample| sample.as_ref().ok().map(|sample| sample.nanoseconds))
            .collect()
    }

    /// What went wrong on Minium. A peer may simply lack the command.
    pub fn failure(&self, lab: &Lab) -> Option<String> {
        let own = lab
            .contenders
            .iter()
            .zip(&self.samples)
            .filter(|(contender, _)| !contender.is_peer());
        own.into_iter().find_map(|(contender, sample)| {
            Some(format!("{}: {}", contender.name(), sample.as_ref().err()?))
        })
    }
}

/// A server that replies with more or less than the last one does is doing another job.
fn reject_disagreement(samples: &mut [Result<Sample>]) {
    let Some(expected) = samples.iter().flatten().last().map(|sample| sample.values) else {
        return;
    };
    for sample in samples {
        if let Ok(Sample { values, .. }) = *sample
            && (values - expected).abs() > expected * VALUES_TOLERANCE
        {
            *sample = Err(anyhow!(
                "{values:.2} values a reply instead of {expected:.2}"
            ));
        }
    }
}

/// Lists the rows that gave no result, and fails if there are any.
pub fn report_failures(failures: &[String]) -> Result<()> {
    for failure in failures {
        eprintln!("{failure}");
    }
    ensure!(failures.is_empty(), "{} rows failed", failures.len());
    Ok(())
}
