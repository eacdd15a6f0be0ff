//! Measures Minium beside Redis and Valkey, and prints Markdown. Needs Linux and two cores.

#![forbid(unsafe_code)]

mod chart;
mod comparison;
mod lab;
mod load;
mod memory;
mod null;
mod process;
mod replies;
mod scenarios;
mod speed;
mod sweep;
mod table;
mod template;
mod workload;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, panic};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use minium_testkit::Program;

use lab::{Contender, Lab};

/// Measures Minium beside Redis and Valkey. With no subcommand, runs `speed` and `memory`.
///
/// The servers are redis-server and valkey-server on the PATH, and the minium built beside this
/// program. REDIS_SERVER, VALKEY_SERVER and MINIUM_SERVER name others.
#[derive(Parser)]
#[command(version)]
struct Options {
    #[command(subcommand)]
    suite: Option<Suite>,

    /// The servers to run [default: all, but mio only in `speed`]
    #[arg(long, global = true, value_delimiter = ',')]
    only: Vec<Contender>,

    /// Runs only the rows whose "group/name" contains one of these, in any letter case
    #[arg(long, short, global = true, value_delimiter = ',')]
    rows: Vec<String>,

    /// The length of one round [default: 0.4, and 0.06 in `sweep`]
    #[arg(long, short, global = true)]
    seconds: Option<f64>,

    /// Rounds for each server; the median counts
    #[arg(long, global = true, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// Multiplies the amount of data
    #[arg(long, global = true, default_value_t = 1.0)]
    scale: f64,

    /// Writes the ratios of `speed` to this SVG file
    #[arg(long, global = true)]
    chart: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Suite {
    /// Server CPU, throughput and latency of the headline workloads
    Speed,
    /// Bytes an item, for each shape of data
    Memory,
    /// Every data command, worst ratio first
    Sweep(sweep::Axes),
    /// Durability, pauses, messaging, replication, TLS and more
    Scenarios,
}

fn main() -> Result<()> {
    let options = Options::parse();
    build_minium()?;
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        // A release build aborts without dropping the servers.
        process::kill_children();
    }));

    let lab = |seconds: f64, by_default: &[Contender]| {
        let mut contenders = if options.only.is_empty() {
            by_default
        } else {
            &options.only
        }
        .to_vec();
        contenders.sort();
        anyhow::Ok(Lab {
            contenders,
            filters: options.rows.iter().map(|row| row.to_lowercase()).collect(),
            round: Duration::try_from_secs_f64(options.seconds.unwrap_or(seconds))?,
            rounds: options.rounds.into(),
            scale: options.scale,
        })
    };
    use Contender::{Minium, Mio, Redis, Valkey};
    let (all, usual) = (
        lab(0.4, &[Minium, Mio, Redis, Valkey])?,
        lab(0.4, &[Minium, Redis, Valkey])?,
    );
    usual.describe()?;
    process::allow_many_connections()?;

    let chart = options.chart.as_deref();
    match &options.suite {
        None => speed::run(&all, chart).and(memory::run(&usual)),
        Some(Suite::Speed) => speed::run(&all, chart),
        Some(Suite::Memory) => memory::run(&usual),
        Some(Suite::Sweep(axes)) => sweep::run(&lab(0.06, &usual.contenders)?, axes),
        Some(Suite::Scenarios) => scenarios::run(&usual),
    }
}

/// Under `cargo run`, builds the server with the same profile, so that a stale one is never measured.
fn build_minium() -> Result<()> {
    let (Some(cargo), None) = (env::var_os("CARGO"), env::var_os("MINIUM_SERVER")) else {
        return Ok(());
    };
    let server = Program::Minium.path();
    let folder = server.iter().nth_back(1).context("no build folder")?;
    let profile = if folder == "debug" {
        "dev".as_ref()
    } else {
        folder
    };
    let mut build = Command::new(cargo);
    build
        .args(["build", "--package", "minium", "--profile"])
        .arg(profile);
    // Build scripts that watch these would run again, and again at the next plain build.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            build.env_remove(name);
        }
    }
    ensure!(build.status()?.success(), "Minium did not build");
    Ok(())
}
